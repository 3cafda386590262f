import pickle
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest

from incdbscan import IncrementalDBSCAN, Interrupted, SlidingWindow, Stream
from incdbscan.engine.kernels.state import EXTERNAL, LIST, TREE
from incdbscan.engine.storage import Storage
from incdbscan.stream import ALERT_KINDS, Events, Settings
from incdbscan.stream.shapes import CAUSES
from incdbscan.stream.stream import REPLAY_RECORDS
from tests.stream.oracle import expected
from tests.stream.streams import as_rows, assert_same_records, feed, parsed, random_events, read

PLAIN = Settings(("x", "y"), eps=0.7, min_samples=3, warm_up=10, episode_gap=4, page_budget=15)
SUMMARISED = (*PLAIN.emit, "summaries")
EVERY_REASON = ("outlier", "surge", "new_cluster")
TIMED = replace(
    PLAIN,
    time="t",
    window=timedelta(seconds=40),
    warm_up=timedelta(seconds=15),
    episode_gap=timedelta(seconds=6),
    idle="never",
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
    "everything": replace(
        TIMED,
        key="k",
        id="id",
        lags=2,
        scale="standard",
        scale_events=15,
        eps=1.1,
        keep=("a",),
        emit=SUMMARISED,
    ),
    "kept fields": replace(PLAIN, window=30, id="id", keep=("a", "b"), page_on=EVERY_REASON, page_floor=1.5),
    "summaries": replace(
        PLAIN, window=40, id="id", keep=("a",), emit=SUMMARISED, summary_every=7, min_size=5
    ),
    "summaries without a window": replace(
        PLAIN, features=("x", "y", "z", "w"), eps=1, emit=SUMMARISED, summary_every=50
    ),
    "young clusters": replace(
        TIMED,
        key="k",
        eps=0.4,
        min_samples=2,
        emit=SUMMARISED,
        min_age=timedelta(seconds=8),
        page_on=EVERY_REASON,
        page_budget=timedelta(seconds=30),
    ),
}
every_case = pytest.mark.parametrize("settings", CASES.values(), ids=CASES)


def run(events, settings, size):
    """The stream, its records, and the rows that it refused."""
    stream, rows = Stream(settings), as_rows(events, settings)
    starts = range(0, len(rows), size)
    parts = [
        stream.process(rows[start : start + size]) if size > 1 else stream.process_one(rows[start])
        for start in starts
    ]
    pairs = zip([*starts, len(rows)], parts := [*parts, stream.finish()], strict=True)
    return stream, parts, sorted(start + each.row for start, part in pairs for each in part.refused)


@every_case
@pytest.mark.parametrize("seed", range(2))
def test_any_batch_size_gives_the_oracles_records(settings, seed):
    events = random_events(settings, seed)
    records, refused = expected(events, settings)
    for size in (1 + seed, 37, len(events)):
        _, parts, found = run(events, settings, size)
        assert_same_records(parsed(*parts), records)
        assert [record for part in parts for record in part] == parsed(*parts)
        assert found == refused


@every_case
def test_a_call_that_is_cut_into_portions_gives_the_same_records(settings, monkeypatch):
    events = random_events(settings, seed=5)
    _, whole, refused = run(events, settings, len(events))
    monkeypatch.setattr("incdbscan.stream.processing.PORTION_EVENTS", 7)
    _, cut, found = run(events, settings, len(events))
    assert (parsed(*cut), found) == (parsed(*whole), refused)


def test_the_random_streams_reach_every_kind_of_record():
    settings = CASES["time window with deletes"]
    records, _ = expected(random_events(settings, 0), settings)
    kinds = {record.get("kind") or record["cause"] for record in records}
    assert kinds >= {*ALERT_KINDS, *CAUSES, "born", "died"}


@every_case
def test_a_snapshot_and_a_journal_of_accepted_events_change_nothing(settings):
    events = random_events(settings, seed=7)
    undisturbed, parts, _ = run(events, settings, len(events))
    stream, recovered = Stream(settings), []
    for start in range(0, len(events), 23):
        batch, snapshot = read(events[start : start + 23], settings), stream.to_bytes()
        recovered.append(stream.process(batch))
        journal = recovered[-1].accepted.to_bytes()
        doubted, stream = stream.withdraw_doubted(), Stream.from_bytes(snapshot)
        stream.withdraw_doubted()
        assert not stream.process(Events.from_bytes(journal), situation="journal").refused
        if doubted:
            assert not len(stream.process(doubted).steps)
    assert parsed(*recovered, stream.finish()) == parsed(*parts)
    assert stream.stats == undisturbed.stats
    assert stream.points() == undisturbed.points()
    assert stream.clusters() == undisturbed.clusters()


@every_case
def test_the_records_add_up_to_the_points_the_clusters_and_the_stats(settings):
    stream, parts, _ = run(random_events(settings, seed=3), settings, 50)
    points = [record for record in parsed(*parts) if record["type"] == "point"]
    state = {(point.get("key"), point["id"]): (point["label"], point["role"]) for point in points}
    live = {name: value for name, value in state.items() if value[1] != "absent"}
    assert {
        (row.get("key"), row["id"]): (row["label"], row["role"]) for row in stream.points().to_pylist()
    } == live
    sizes = Counter((key, label) for (key, _), (label, _) in live.items() if label >= 0)
    assert {(row.get("key"), row["label"]): row["size"] for row in stream.clusters().to_pylist()} == sizes
    noise = Counter(role for _, role in live.values())["noise"]
    assert (stream.stats.points, stream.stats.noise, stream.stats.clusters) == (len(live), noise, len(sizes))


@every_case
def test_an_empty_batch_gives_no_records(settings):
    stream = Stream(settings)
    records = stream.process([])
    assert (
        len(records)
        == records.to_arrow().num_rows
        == len(records.to_json_lines())
        == len(stream.finish())
        == 0
    )
    assert (
        len(stream.points()) == len(stream.clusters()) == pickle.loads(pickle.dumps(stream)).stats.steps == 0
    )


@pytest.mark.parametrize("dimensions", [2, 9, 40])
def test_interleaved_keys_equal_a_window_each_whatever_index_they_reach(dimensions):
    """The keys range from a few points to enough for packed trees and, in 40-D, a matrix product."""
    random = np.random.default_rng(dimensions)
    keys = random.choice(12, 14_000, p=np.r_[0.45, 0.4, 0.1, 0.04, [0.00125] * 8])
    points = random.normal(size=(len(keys), dimensions)) * {2: 14, 9: 0.6, 40: 0.138}[dimensions]
    stream = Stream(features="v", eps=1, min_samples=4, window=2500, key="k")
    table = pa.table({"k": keys, "v": pa.FixedSizeListArray.from_arrays(points.ravel(), dimensions)})
    records = pa.concat_tables(
        stream.process(batch).to_arrow() for batch in table.to_batches(3000)
    ).to_pandas()
    for key in range(12):
        window = SlidingWindow(IncrementalDBSCAN(1, 4, index="rtree"), 2500)
        changes, own = window.push(points[keys == key]), records.query(f"key == '{key}' and type == 'point'")
        assert own.id.astype(int).tolist() == changes.ids.tolist()
        assert own.label.tolist() == changes.new_labels.tolist()
        for column in ("points", "labels", "roles"):
            np.testing.assert_array_equal(
                getattr(stream.model(key), column)(), getattr(window.model, column)()
            )
    assert stream.stats.clusters > 1
    assert set(stream._stepper.driver.keys["source"]) >= ({LIST, EXTERNAL} if dimensions == 40 else {TREE})


def test_a_key_with_few_but_large_groups_gets_a_tree():
    """In a list, each point of one heap would be compared with all of the other."""
    stream = Stream(features="x", eps=1)
    stream.process(pa.table({"x": np.repeat([0, 2], 100)}))
    assert stream._stepper.driver.keys["source"][0] == TREE


def test_portions_shrink_where_each_event_relabels_many_points():
    settings = Settings(("x",), 1, 1, id="id")
    sides = [{"id": f"p{number}", "x": [number % 2 * 2]} for number in range(200)]
    bridge = [{"id": "bridge", "x": [1 if number % 2 else 9]} for number in range(12_000)]
    _, *later = parts = list(Stream(settings).replay([read(sides + bridge, settings)]))
    assert np.concatenate([part.steps["position"] for part in parts]).tolist() == list(range(12_200))
    assert 0.9 < max(map(len, later)) / REPLAY_RECORDS < 1.1


def test_an_emptied_key_reuses_no_label():
    stream = Stream(replace(PLAIN, min_samples=1, id="id", key="k"))
    insert, delete = {"key": "a", "id": "p", "x": [0, 0]}, {"key": "a", "id": "p", "delete": True}
    feed(stream, [insert, delete])
    assert len(stream.model("a")) == 0
    assert [(record["step"], record["label"]) for record in feed(stream, [insert])] == [(2, 1), (2, 1)]


def test_a_refused_event_leaves_no_trace_of_its_key():
    stream = Stream(replace(PLAIN, id="id", key="k", scale="standard"))
    before = stream.to_bytes()
    feed(stream, [{"key": "a", "id": "p", "delete": True}])
    assert stream.to_bytes() == before


def test_memory_is_flat_while_ids_come_and_go():
    stream, sizes = Stream(features="x", eps=1, id="id", key="k", window=100), []
    for turn in range(30):
        ids = [f"{turn}-{'long' * (row % 20)}-{row}" for row in range(2000)]
        stream.process(pa.table({"id": ids, "k": np.arange(2000) % 5, "x": np.arange(2000) % 97}))
        sizes.append(stream._stepper.storage.nbytes + stream._stepper.driver.storage.nbytes)
    assert sizes[-1] == sizes[9]


def test_steps_carry_every_score_and_point_on_request():
    rows = [{"x": x, "y": 0} for x in (0, 0.35, None, 0.7, 7.7)]
    records = Stream(PLAIN).process(rows, keep=["scores", "points"])
    assert records.steps["position"].tolist() == [0, 1, 3, 4]
    assert records.steps["score"] == pytest.approx([np.inf, np.inf, 1, 10.5])
    assert records.points[:, 0].tolist() == [0, 0.35, 0.7, 7.7]


@pytest.mark.parametrize(
    ("window", "first_alert"),
    [(None, 1000), (20, 20), (timedelta(seconds=30), 30)],
    ids=["none", "count", "time"],
)
def test_the_warm_up_lasts_until_the_window_first_fills(window, first_alert):
    stream = Stream(features="x", eps=0.5, window=window, time="t", emit="alerts")
    assert (
        next(iter(stream.process([{"x": number, "t": number} for number in range(1001)])))["step"]
        == first_alert
    )


def test_clusters_are_described_in_the_events_own_units():
    stream = Stream(features="x,v", eps=2, min_samples=2, scale=[10, 1], key="k")
    stream.process(
        [{"k": "a", "x": 10, "v": [1, 2]}, {"k": "a", "x": 20, "v": [1, 3]}, {"k": "b", "x": 0, "v": [0, 0]}]
    )
    centroid, bounds = {"x": 15, "v.0": 1, "v.1": 2.5}, {"x": [10, 20], "v.0": [1, 1], "v.1": [2, 3]}
    expected = {"key": "a", "label": 0, "size": 2, "cores": 2, "centroid": centroid, "bounds": bounds}
    expected |= {"since": 1, "recent": 1, "example": {"id": "0"}, "age": 0}
    assert stream.clusters().to_pylist() == [expected]


def test_a_model_is_a_copy():
    stream = Stream(features="x", eps=1, min_samples=2, id="id")
    assert len(stream.model()) == 0
    stream.process([{"id": "a", "x": 0}, {"id": "b", "x": 1}])
    model = stream.model()
    assert (model.ids.tolist(), model.predict([[0.5]]).tolist()) == (["a", "b"], [0])
    model.delete(["a"])
    assert stream.stats.clusters == 1
    with pytest.raises(KeyError, match="'c'"):
        Stream(features="x", eps=1, key="k").model("c")


def test_threads_may_share_a_stream():
    stream = Stream(features="x", eps=1, key="k", window=50)

    def send(key):
        return [record for x in range(300) for record in stream.process_one({"k": key, "x": x % 17})]

    with ThreadPoolExecutor(4) as pool:
        first, *others = (
            [record | {"key": None} for record in records] for records in pool.map(send, range(4))
        )
    assert others == [first] * 3


def test_ctrl_c_stops_between_portions_and_keeps_their_records(monkeypatch):
    rows = pa.table({"x": np.random.default_rng(0).random(20_000) * 900})
    stream, undisturbed = (Stream(features="x", eps=1, window=999) for _ in range(2))
    grow = Storage.grow
    with monkeypatch.context() as patch:
        patch.setattr(Storage, "grow", lambda storage: (signal.raise_signal(signal.SIGINT), grow(storage)))
        with pytest.raises(Interrupted) as caught:
            stream.process(rows)
    done = len(caught.value.changes.steps)
    assert 0 < done < len(rows)
    assert parsed(caught.value.changes, stream.process(rows[done:])) == parsed(undisturbed.process(rows))
