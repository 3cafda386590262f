import numpy as np
import pytest

from incdbscan.stream import Settings, Stream
from incdbscan.stream.scaling import fit_divisors
from tests.stream.streams import feed, parsed


def test_a_zero_range_falls_back_to_the_deviation_and_a_constant_to_one():
    points = np.column_stack([np.arange(9.0), [0] * 8 + [9], np.full(9, 0.1)])
    assert fit_divisors(points, "robust") == pytest.approx([4, np.sqrt(8), 1])
    assert fit_divisors(points, "standard") == pytest.approx([np.sqrt(60 / 9), np.sqrt(8), 1])


@pytest.mark.parametrize("method", ["standard", "robust"])
@pytest.mark.parametrize("width", [1, 3])
def test_a_keys_divisors_do_not_depend_on_the_keys_that_are_fitted_with_it(method, width):
    stack = np.random.default_rng(0).normal(size=(7, 999, width))
    np.testing.assert_array_equal(fit_divisors(stack, method), [fit_divisors(each, method) for each in stack])


def test_lags_stand_oldest_first():
    stream = Stream(features="x,y", eps=1, lags=2)
    feed(stream, [{"x": [0, 1]}, {"x": [2, 3]}, {"x": [4, 5]}])
    assert stream.points()["point"].to_pylist() == [[0, 1, 2, 3], [2, 3, 4, 5]]


def test_events_are_held_until_the_scale_is_fitted():
    stream = Stream(Settings(("x",), 1, scale="standard", scale_events=2))
    assert feed(stream, [{"x": [0]}]) == []
    assert (stream.stats.held, stream.divisors()) == (1, None)
    assert [record["id"] for record in feed(stream, [{"x": [6]}, {"x": [1000]}])] == ["0", "1", "2"]
    assert (stream.stats.held, stream.divisors()) == (0, (3.0,))


def test_a_replay_that_ends_sooner_fits_on_what_it_has():
    stream = Stream(Settings(("x",), 1, scale="standard"))
    feed(stream, [{"x": [0]}, {"x": [4]}])
    assert len(parsed(stream.finish())) == 2
    assert stream.divisors() == (2.0,)


@pytest.mark.parametrize(
    ("metric", "wild", "size"), [("euclidean", 1e149, "large"), ("cosine", 5e-324, "small")]
)
def test_a_value_that_a_fit_could_put_out_of_range_is_refused_and_spoils_no_divisor(metric, wild, size):
    settings = Settings(("x",), 1, metric=metric, scale="robust")
    stream = Stream(settings)
    [refusal] = stream.process([{"x": x} for x in (0.01, 0.02, wild, 0.03)]).refused
    assert (refusal.row, f"too {size}" in refusal.reason) == (2, True)
    assert len(stream.finish().steps) == 3
    assert stream.divisors() == pytest.approx((0.01,))


def test_a_range_too_small_to_divide_by_counts_as_zero():
    points = np.append(np.arange(8) * 1e-200, 9)[:, None]
    assert fit_divisors(points, "robust") == pytest.approx([np.sqrt(8)])
