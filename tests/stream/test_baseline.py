import pickle

import numpy as np
import pytest

from incdbscan import IncrementalDBSCAN, InputError, SlidingWindow, Stream
from tests.stream.streams import as_rows, feed


def saved(events, **options):
    stream = Stream(features="x,y", eps=0.3, min_samples=4, **options)
    feed(stream, events)
    return stream.to_bytes()


def frozen(model, **given):
    return Stream(baseline=model, **given)


@pytest.mark.parametrize("key", [None, "k"])
def test_events_are_scored_against_the_saved_points_in_the_saved_scale(key):
    random = np.random.default_rng(0)
    normal, fresh = random.normal(0, [1, 100], (300, 2)), random.normal(0, [2, 200], (100, 2))
    model = saved([{"x": point} for point in normal], scale="standard")
    records = feed(frozen(model, key=key), [{"x": point, "key": "any"} for point in fresh])

    def distances(points):
        return np.linalg.norm((points[:, None] - normal) / normal.std(axis=0), axis=-1) / 0.3

    cores = (distances(normal) <= 1).sum(axis=1) >= 4
    noise = np.flatnonzero(distances(fresh)[:, cores].min(axis=1) > 1)
    alerts = [record for record in records if record["kind"] == "noise"]
    assert 0 < len(noise) < len(fresh)
    assert [alert["step"] for alert in alerts] == noise.tolist()
    assert [alert["score"] for alert in alerts] == pytest.approx(np.sort(distances(fresh))[noise, 3])


def test_a_burst_never_becomes_normal_even_after_a_restore():
    stream = frozen(saved([{"x": [0, 0]}] * 4))
    feed(stream, [{"x": [9, 9]}] * 10)
    stream = pickle.loads(pickle.dumps(stream))
    assert [record["kind"] for record in feed(stream, [{"x": [9, 9]}] * 10)] == ["noise"] * 10


def test_each_key_is_judged_by_its_own_points():
    model = saved([{"x": [0, 0], "key": "a"}, {"x": [5, 5], "key": "b"}] * 4, key="k", scale="robust")
    stream = frozen(model)
    records = stream.process(as_rows([{"x": [5, 5], "key": key} for key in "bac"], stream.settings))
    assert [record["key"] for record in records if record["kind"] == "noise"] == ["a"]
    assert [refusal.reason for refusal in records.refused] == [
        "the `baseline` model has no points for the key 'c'"
    ]


def test_options_that_contradict_the_model_are_refused():
    model = saved([{"x": [0, 0]}])
    assert frozen(model, eps=0.3, window=10).settings.window is None
    with pytest.raises(InputError, match="`metric` euclidean, not manhattan"):
        frozen(model, metric="manhattan")


@pytest.mark.parametrize("as_stream", [True, False])
def test_another_eps_equals_a_baseline_that_was_made_with_it(as_stream):
    normal, fresh = np.random.default_rng(0).normal(0, [[[1]], [[2]]], (2, 200, 2))
    found = []
    for eps, min_samples in [(0.3, 4), (0.6, 7)]:
        stream = Stream(features="x,y", eps=eps, min_samples=min_samples)
        feed(stream, [{"x": point} for point in normal])
        model = (stream if as_stream else stream.model()).to_bytes()
        found.append(feed(frozen(model, features="x,y", eps=0.6, min_samples=7), [{"x": x} for x in fresh]))
    assert found[0] == found[1] != []


def test_a_page_says_what_the_baseline_expected_and_a_share_goes_by_its_range():
    model = saved([{"x": [x, 10]} for x in (0, 0, 0, 0, 50)], scale=(2, 0.1))
    [page] = feed(frozen(model, page_floor="10%", emit="pages"), [{"x": [0, 10.1]}, {"x": [0, 10.7]}])
    assert (page["score"], page["why"]) == (
        pytest.approx(7 / 2.5),
        [{"feature": "y", "value": 10.7, "expected": 10}],
    )


@pytest.mark.parametrize("windowed", [False, True])
@pytest.mark.parametrize(
    ("features", "rows"),
    [("x,y", [{"x": 0, "y": 1}, {"x": 0, "y": 3}]), ("v", [{"v": [0, 1]}, {"v": [0, 3]}])],
)
def test_a_saved_model_or_window_is_a_baseline(tmp_path, windowed, features, rows):
    model = IncrementalDBSCAN(1, 3)
    model.insert([[0, 0]], weights=[3])
    (SlidingWindow(model, 10) if windowed else model).save(tmp_path / "model")
    *_, alert = Stream(baseline=tmp_path / "model", features=features).process(rows)
    assert alert == alert | {"step": 1, "kind": "noise", "id": "1", "score": 3}
    assert [(why["value"], why["expected"]) for why in alert["why"]] == [(3, 0)]
    with pytest.raises(InputError, match="has 2 dimensions"):
        Stream(baseline=tmp_path / "model", features="a,b,c")


def test_a_delete_is_an_empty_step_and_nothing_accumulates():
    stream = frozen(saved([{"x": [0, 0]}] * 4), id="id")
    for _ in range(50):
        records = stream.process([{"id": "a", "op": "delete"}, {"id": "a", "x": 9, "y": 9}])
    assert [(record["step"], record["id"]) for record in records] == [(99, "a")]
    assert stream._stepper.driver.engine.point_table.pool.used == 1
    assert len(stream.points()) == 0
