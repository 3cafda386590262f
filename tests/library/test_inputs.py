"""What the library accepts, and how it refuses the rest."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from incdbscan import Change, IncrementalDBSCAN, Role, SlidingWindow

GRID = np.random.default_rng(0).integers(0, 14, (80, 2))


def read_only(X):
    X = X.astype(float)
    X.flags.writeable = False
    return X


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.uint8),
        lambda X: X.astype(np.int16),
        lambda X: X.astype(np.float32),
        lambda X: X.astype(">f8"),
        lambda X: X > 6,
        lambda X: np.asfortranarray(X, float),
        lambda X: np.repeat(X, 2, axis=1).astype(float)[:, ::2],
        read_only,
        pd.DataFrame,
        pl.DataFrame,
    ],
)
def test_any_array_is_read_as_float64(convert, index):
    given, plain = (IncrementalDBSCAN(1, 3, index=index) for _ in range(2))
    assert list(given.insert(convert(GRID))) == list(plain.insert(np.array(convert(GRID), float).tolist()))
    np.testing.assert_array_equal(given.predict(convert(GRID)), plain.labels())


def test_the_callers_arrays_are_not_shared(index):
    model, X, ids = IncrementalDBSCAN(1, 3, index=index), GRID.astype(float), np.arange(80)
    changes = model.insert(X, ids)
    before = model.to_bytes()
    for array in (
        X,
        ids,
        changes.ids,
        changes.new_labels,
        model.points(),
        model.labels(),
        model.ids,
        model.roles(),
    ):
        array[:] = 9
    assert model.to_bytes() == before
    assert changes.inserted.tolist() == list(range(80))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "geo"])
def test_empty_batches_and_empty_models(metric, index):
    model = IncrementalDBSCAN(metric=metric, index=index)
    for _ in range(2):
        assert len(model.insert([])) == len(model.delete([])) == len(SlidingWindow(model, 3).push([])) == 0
        assert (
            len(model.labels()) == len(model.points()) == len(model.neighbour_counts()) == len(model.ids) == 0
        )
        assert (
            len(model.predict([]))
            == len(model.outlier_scores(np.empty((0, 2))))
            == len(model.clusters())
            == 0
        )
        assert (model.predict([[1, 1]]), model.outlier_scores([[1, 1]])) == (-1, np.inf)
        model.delete(model.insert([[1, 2]]).inserted)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"X": [[0, 0], [1, np.nan]]}, ValueError, "row 1 .* NaN"),
        ({"X": [[np.inf, 0]]}, ValueError, "row 0 .* infinite"),
        ({"X": [[1e200, 0]]}, ValueError, "row 0 .* beyond"),
        ({"X": [[0, 0, 0]]}, ValueError, "3 columns.* have 2"),
        ({"X": [0, 0]}, ValueError, "must be 2-D"),
        ({"X": [[0, 0], [1]]}, ValueError, "2-D array of real numbers"),
        ({"X": [["1", "2"]]}, ValueError, "real numbers"),
        ({"X": [[1j, 2]]}, ValueError, "real numbers"),
        ({"X": np.ma.masked_equal([[1, 2]], 2)}, ValueError, "masked"),
        ({"X": [[0, 0]], "ids": [1, 2]}, ValueError, "ids has length 2"),
        ({"X": [[0, 0]], "ids": ["a"]}, ValueError, "ids are integers"),
        ({"X": [[0, 0]] * 2, "ids": [1, "a"]}, ValueError, "all integers or all strings"),
        ({"X": [[0, 0]], "ids": [1.5]}, ValueError, "float"),
        ({"X": [[0, 0]], "ids": np.array([2**63], np.uint64)}, ValueError, "int64"),
        ({"X": [[0, 0]], "ids": "a"}, ValueError, "sequence"),
        ({"X": [[0, 0]], "ids": [500], "weights": [0]}, ValueError, "row 0: weights"),
        ({"X": [[0, 0]], "weights": [1.5]}, ValueError, "positive integers"),
        ({"X": [[0, 0]], "weights": [1, 1]}, ValueError, "weights has length 2"),
        ({"X": [[0, 0]], "delete": [3, 999]}, KeyError, "unknown id 999"),
        ({"X": [[0, 0]], "delete": ["3"]}, KeyError, "ids are integers"),
    ],
)
def test_a_refused_update_changes_nothing(arguments, error, message, index):
    model = IncrementalDBSCAN(1, 3, index=index)
    model.insert(GRID)
    before = model.to_bytes()
    with pytest.raises(error, match=message):
        model.update(**{"delete": [0]} | arguments)
    assert model.to_bytes() == before


@pytest.mark.parametrize(
    ("metric", "point", "message"),
    [
        ("cosine", [0, 0], "zero vector"),
        ("geo", [-122, 37], "swapped"),
        ("geo", [1, 2, 3], "latitude, longitude"),
        ("haversine", [37, -122], "'geo'"),
    ],
)
def test_points_that_a_metric_cannot_use(metric, point, message):
    model = IncrementalDBSCAN(metric=metric)
    with pytest.raises(ValueError, match=message):
        model.insert_one(point, "a")
    assert model.to_bytes() == IncrementalDBSCAN(metric=metric).to_bytes()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"eps": 0}, "positive"),
        ({"eps": np.nan}, "positive"),
        ({"eps": "1"}, "positive"),
        ({"min_samples": 0}, "whole number from 1"),
        ({"min_samples": 2.5}, "whole number from 1"),
        ({"metric": "hamming"}, "choose euclidean, manhattan"),
        ({"metric": "minkowski", "p": 0.5}, "from 1"),
        ({"p": 3}, "minkowski"),
        ({"index": "grid"}, "choose auto, rtree"),
        ({"metric": max, "index": "rtree"}, "auto or brute"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        IncrementalDBSCAN(**settings)


def test_ids_are_kept_as_written():
    names = ["007", "7", "NA", "", "9223372036854775808", "a\0", "a", "\ud800"]
    model = IncrementalDBSCAN()
    model.insert(np.zeros((len(names), 1)), names)
    assert IncrementalDBSCAN.from_bytes(model.to_bytes()).ids.tolist() == names
    assert ("NA" in model, "b" in model, 7 in model, None in model) == (True, False, False, False)


def test_automatic_ids_start_above_the_highest_ever():
    model = IncrementalDBSCAN()
    model.insert([[0], [0]], [-(2**63), 41])
    model.delete([41, 5], missing_ok=True)
    assert model.insert_one([0]).inserted.tolist() == [42]
    model.insert_one([0], 2**63 - 1)
    with pytest.raises(ValueError, match="no int64 ids are left"):
        model.insert_one([0])


def test_changes_as_tuples_and_as_a_frame():
    model = IncrementalDBSCAN(1, 2)
    model.insert_one([0], "a")
    changes = model.insert_one([1], "b")
    assert next(iter(changes)) == Change(0, "a", -1, 0, Role.NOISE, Role.CORE)
    assert list(changes.to_frame().itertuples(index=False)) == list(changes)
    assert repr(changes) == "Changes(rows=2, cluster_events=1, inserted=1, late=0)"
    assert "2 points, 1 clusters, 0 noise" in repr(SlidingWindow(model, 5))


@pytest.mark.parametrize(
    "times",
    [
        np.array(["2024-01-01T00", "2024-01-01T01", "2024-01-01T00"], "datetime64[h]"),
        [datetime.datetime(2024, 1, 1, hour) for hour in (0, 1, 0)],
        pd.Series(
            pd.to_datetime(["2024-01-01 01:00", "2024-01-01 02:00", "2024-01-01 01:00"]).tz_localize("CET")
        ),
    ],
)
def test_dates_as_times(times):
    window = SlidingWindow(IncrementalDBSCAN(), duration=datetime.timedelta(hours=1))
    assert window.push([[0]] * 3, times=times).late.tolist() == [2]
    assert (window.model.ids.tolist(), window.now) == ([1], np.datetime64("2024-01-01T01"))


def test_nanosecond_counts_are_not_rounded():
    window, start = SlidingWindow(IncrementalDBSCAN(), duration=2), 1_700_000_000_000_000_000
    window.push([[0]] * 3, times=[start, start + 1, start + 2])
    assert window.model.ids.tolist() == [1, 2]


def test_points_without_a_time_take_the_windows():
    model = IncrementalDBSCAN()
    model.insert([[0]])
    window = SlidingWindow(model, duration=10)
    window.push([[0], [0]], times=[100, 105])
    model.insert([[0]])
    assert window.advance(110).ids.tolist() == [0, 1]
    assert window.advance(115.5).ids.tolist() == [2, 3]


@pytest.mark.parametrize(
    ("duration", "times", "message"),
    [
        (5, None, "needs times"),
        (5, [np.nan], "NaN"),
        (5, [1, 2], "length 2"),
        (5, [np.datetime64("2024")], "duration is a number"),
        (np.timedelta64(5, "s"), [1], "must be datetimes"),
        (np.timedelta64(5, "s"), [np.datetime64("NaT", "s")], "NaT"),
        (np.timedelta64(5, "s"), [np.datetime64("1500")], "between 1678"),
    ],
)
def test_bad_times(duration, times, message):
    window = SlidingWindow(IncrementalDBSCAN(), duration=duration)
    with pytest.raises(ValueError, match=message):
        window.push([[0]], times=times)
    assert (len(window.model), window.now) == (0, None)


@pytest.mark.parametrize("extent", [{"size": 0}, {"size": 1.5}, {"duration": 0}, {"size": 1, "duration": 1}])
def test_bad_windows(extent):
    with pytest.raises(ValueError, match=r"size|duration"):
        SlidingWindow(IncrementalDBSCAN(), **extent)
