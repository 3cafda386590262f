from collections import Counter
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from consumers.pipeline import ALERT_KINDS, CAUSES, Events, Pipeline, Settings, paced
from consumers.pipeline.pacing import CHANGES_A_PORTION
from tests.pipeline.oracle import expected
from tests.pipeline.streams import assert_same_records, batches, feed, parsed, random_events, to_batch

PLAIN = Settings(("x", "y"), eps=0.7, min_samples=3, warm_up=10, episode_gap=4)
TIMED = replace(
    PLAIN,
    time="t",
    window=timedelta(seconds=40),
    warm_up=timedelta(seconds=15),
    episode_gap=timedelta(seconds=6),
)
CASES = {
    "keep all": PLAIN,
    "count window": replace(PLAIN, window=25, min_score=1.6),
    "moves and deletes": replace(PLAIN, window=15, id="id", time="t"),
    "time window": TIMED,
    "time window with deletes": replace(TIMED, id="id"),
    "keys": replace(TIMED, key="k"),
    "keys that empty": replace(TIMED, key="k", id="id", min_samples=1),
    "keys with deletes": replace(PLAIN, key="k", id="id", window=12, min_samples=2, warm_up=0),
    "divisors": replace(PLAIN, window=25, scale=(2.0, 0.5)),
    "standard": replace(TIMED, id="id", scale="standard", scale_events=60, eps=0.4),
    "robust by key": replace(TIMED, key="k", id="id", scale="robust", scale_events=20, eps=0.4),
    "lags": replace(TIMED, features=("x",), lags=3, eps=1.2),
    "everything": replace(TIMED, key="k", id="id", lags=2, scale="standard", scale_events=15, eps=1.1),
}
every_case = pytest.mark.parametrize("settings", CASES.values(), ids=CASES)


def run(events, settings, size):
    pipeline = Pipeline(settings)
    outcomes = [pipeline.process(batch) for batch in batches(events, settings, size)]
    return pipeline, [*outcomes, pipeline.finish()]


@every_case
@pytest.mark.parametrize("seed", range(2))
def test_any_batch_size_gives_the_oracles_records(settings, seed):
    events = random_events(settings, seed)
    records, refused = expected(events, settings)
    for size in (1 + seed, 37, len(events)):
        _, outcomes = run(events, settings, size)
        assert_same_records(parsed(*outcomes), records)
        assert [rejection.position for outcome in outcomes for rejection in outcome.rejected] == refused
        assert np.flatnonzero(~np.concatenate([outcome.accepted for outcome in outcomes])).tolist() == refused


def test_the_random_streams_reach_every_kind_of_record():
    settings = CASES["time window with deletes"]
    records, _ = expected(random_events(settings, 0), settings)
    assert {record.get("kind") or record["cause"] for record in records} >= {
        *ALERT_KINDS,
        *CAUSES,
        "born",
        "died",
    }


@every_case
def test_a_snapshot_and_a_journal_of_accepted_events_change_nothing(settings):
    events = random_events(settings, seed=7)
    undisturbed, outcomes = run(events, settings, len(events))
    pipeline, recovered = Pipeline(settings), []
    for batch in batches(events, settings, 23):
        snapshot = pipeline.snapshot()
        recovered.append(pipeline.process(batch))
        journal = batch.take(recovered[-1].accepted).to_bytes()
        pipeline = Pipeline.restore(snapshot, settings)
        assert not pipeline.process(Events.from_bytes(journal)).rejected
    assert parsed(*recovered, pipeline.finish()) == parsed(*outcomes)
    assert pipeline.stats == undisturbed.stats
    assert pipeline.final() == undisturbed.final()


@every_case
def test_the_records_add_up_to_the_final_state_and_the_stats(settings):
    pipeline, outcomes = run(random_events(settings, seed=3), settings, 50)
    points = [record for record in parsed(*outcomes) if record["type"] == "point"]
    state = {(point.get("key"), point["id"]): (point["label"], point["role"]) for point in points}
    live = {name: value for name, value in state.items() if value[1] != "absent"}
    final = pipeline.final().to_pylist()
    assert {(row.get("key"), row["id"]): (row["label"], row["role"]) for row in final} == live
    assert pipeline.stats.points == len(live)
    assert pipeline.stats.noise == Counter(role for _, role in live.values())["noise"]
    assert pipeline.stats.clusters == len(
        {(row.get("key"), row["label"]) for row in final if row["label"] >= 0}
    )


@every_case
def test_an_empty_batch_gives_no_records(settings):
    outcome = Pipeline(settings).process(Events.none(settings.fields))
    assert len(outcome.records) == outcome.records.table().num_rows == len(outcome.records.json_lines()) == 0


def test_portions_shrink_where_each_event_relabels_many_points():
    settings = Settings(("x",), 1, 1, id="id")
    sides = [{"id": f"p{number}", "x": [number % 2 * 2]} for number in range(200)]
    bridge = [{"id": "bridge", "x": [1 if number % 2 else 9]} for number in range(12_000)]
    _, *later = outcomes = list(paced(Pipeline(settings), [to_batch(sides + bridge, settings)]))
    assert np.concatenate([outcome.steps.positions for outcome in outcomes]).tolist() == list(range(12_200))
    assert 0.9 < max(len(outcome.records.points) for outcome in later) / CHANGES_A_PORTION < 1.1


def test_an_emptied_key_keeps_no_model_and_reuses_no_label():
    pipeline = Pipeline(replace(PLAIN, min_samples=1, id="id", key="k"))
    insert, delete = {"key": "a", "id": "p", "x": [0, 0]}, {"key": "a", "id": "p", "delete": True}
    feed(pipeline, [insert, delete])
    assert pipeline.clusterings()["a"].model is None
    assert [(record["step"], record["label"]) for record in feed(pipeline, [insert])] == [(2, 1), (2, 1)]


def test_a_refused_event_leaves_no_trace_of_its_key():
    pipeline = Pipeline(replace(PLAIN, id="id", key="k", scale="standard"))
    before = pipeline.snapshot()
    feed(pipeline, [{"key": "a", "id": "p", "delete": True}])
    assert pipeline.snapshot() == before


def test_steps_carry_every_score_on_request():
    events = [{"x": [x, 0]} for x in (0, 0.35, 0.7, 7.7)]
    steps = Pipeline(PLAIN, score_all=True).process(to_batch(events, PLAIN, first=10)).steps
    assert steps.positions.tolist() == [10, 11, 12, 13]
    assert steps.scores == pytest.approx([np.inf, np.inf, 1, 10.5])


@pytest.mark.parametrize(
    ("window", "first_alert"),
    [(None, 1000), (20, 20), (timedelta(seconds=30), 30)],
    ids=["none", "count", "time"],
)
def test_the_warm_up_lasts_until_the_window_first_fills(window, first_alert):
    settings = Settings(("x",), eps=0.5, window=window, time="t", emit=("alerts",))
    events = [{"x": [number], "time": np.datetime64(number, "s")} for number in range(1001)]
    assert feed(Pipeline(settings), events)[0]["step"] == first_alert
