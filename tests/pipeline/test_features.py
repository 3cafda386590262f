import numpy as np
import pytest

from consumers.pipeline import Pipeline, Settings
from consumers.pipeline.features import fit_divisors, lagged
from tests.pipeline.streams import feed, parsed, to_batch


def test_a_zero_range_falls_back_to_the_deviation_and_a_constant_to_one():
    points = np.column_stack([np.arange(9.0), [0] * 8 + [9], np.full(9, 0.1)])
    assert fit_divisors(points, "robust") == pytest.approx([4, np.sqrt(8), 1])
    assert fit_divisors(points, "standard") == pytest.approx([np.sqrt(60 / 9), np.sqrt(8), 1])


def test_lags_stand_oldest_first():
    assert lagged(np.arange(6.0).reshape(3, 2), 2).tolist() == [[0, 1, 2, 3], [2, 3, 4, 5]]
    assert lagged(np.zeros((1, 2)), 2).shape == (0, 4)


def test_events_are_held_until_the_scale_is_fitted():
    pipeline = Pipeline(Settings(("x",), 1, scale="standard", scale_events=2))
    assert feed(pipeline, [{"x": [0]}]) == []
    assert (pipeline.stats.held, pipeline.divisors()) == (1, None)
    assert [record["id"] for record in feed(pipeline, [{"x": [6]}, {"x": [1000]}])] == ["0", "1", "2"]
    assert (pipeline.stats.held, pipeline.divisors()) == (0, (3.0,))


def test_a_replay_that_ends_sooner_fits_on_what_it_has():
    pipeline = Pipeline(Settings(("x",), 1, scale="standard"))
    feed(pipeline, [{"x": [0]}, {"x": [4]}])
    assert len(parsed(pipeline.finish())) == 2
    assert pipeline.divisors() == (2.0,)


@pytest.mark.parametrize(
    ("metric", "wild", "size"), [("euclidean", 1e149, "large"), ("cosine", 5e-324, "small")]
)
def test_a_value_that_a_fit_could_put_out_of_range_is_refused_and_spoils_no_divisor(metric, wild, size):
    settings = Settings(("x",), 1, metric=metric, scale="robust")
    pipeline = Pipeline(settings)
    outcome = pipeline.process(to_batch([{"x": [x]} for x in (0.01, 0.02, wild, 0.03)], settings))
    assert [(rejection.row, f"too {size}" in rejection.reason) for rejection in outcome.rejected] == [
        (2, True)
    ]
    assert len(pipeline.finish().steps) == 3
    assert pipeline.divisors() == pytest.approx((0.01,))


def test_a_range_too_small_to_divide_by_counts_as_zero():
    points = np.append(np.arange(8) * 1e-200, 9)[:, None]
    assert fit_divisors(points, "robust") == pytest.approx([np.sqrt(8)])
