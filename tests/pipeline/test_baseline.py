import numpy as np
import pytest

from consumers.errors import InputError
from consumers.pipeline import Pipeline, Settings
from consumers.pipeline.baseline import baseline_options
from tests.pipeline.streams import feed, to_batch


def saved(events, **options):
    pipeline = Pipeline(Settings(("x", "y"), 0.3, 4, **options))
    feed(pipeline, events)
    pipeline.finish()
    return pipeline.snapshot()


def frozen(model, **given):
    return Pipeline(Settings(**baseline_options(model, given)))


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
    pipeline = frozen(saved([{"x": [0, 0]}] * 4))
    feed(pipeline, [{"x": [9, 9]}] * 10)
    pipeline = Pipeline.restore(pipeline.snapshot(), pipeline.settings)
    assert [record["kind"] for record in feed(pipeline, [{"x": [9, 9]}] * 10)] == ["noise"] * 10


def test_each_key_is_judged_by_its_own_points():
    model = saved([{"x": [0, 0], "key": "a"}, {"x": [5, 5], "key": "b"}] * 4, key="k", scale="robust")
    pipeline = frozen(model)
    outcome = pipeline.process(to_batch([{"x": [5, 5], "key": key} for key in "bac"], pipeline.settings))
    assert outcome.steps.positions[outcome.records.alerts["noise"].at].tolist() == [1]
    assert [rejection.reason for rejection in outcome.rejected] == [
        "the --baseline model has no points for the key 'c'"
    ]


def test_options_that_contradict_the_model_are_refused():
    model = saved([{"x": [0, 0]}])
    assert frozen(model, eps=0.3, window=10).settings.window is None
    with pytest.raises(InputError, match=r"--eps 0\.3, not 1\.0"):
        frozen(model, eps=1.0)
