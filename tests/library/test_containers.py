from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import incdbscan
from incdbscan import IncrementalDBSCAN, SlidingWindow

VECTORS = [[0.0, 1.0], [2.0, 3.0]]


@pytest.mark.parametrize(
    "column", [pd.Series(VECTORS), pd.DataFrame({"v": list(np.array(VECTORS))}), pa.chunked_array([VECTORS])]
)
def test_a_column_of_vectors_is_a_matrix(column):
    model = IncrementalDBSCAN()
    model.insert(column)
    assert model.points().tolist() == VECTORS


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (sparse.csr_array(np.eye(2)), "sparse matrix"),
        (pd.Series([[1, 2], None]), "rows 0 and 1 of X are not vectors of one length"),
        (pd.DataFrame({"x": pd.array([1, pd.NA]), "y": [1.5, 2]}), "row 1 of X: a coordinate is NaN"),
    ],
)
def test_what_is_no_matrix_of_numbers_is_named(X, message):
    for call in (
        IncrementalDBSCAN().insert,
        SlidingWindow(IncrementalDBSCAN(), size=5).push,
        incdbscan.suggest,
    ):
        with pytest.raises(ValueError, match=message):
            call(X)


def test_invalid_rows_finds_pandas_na():
    assert list(incdbscan.invalid_rows(pd.DataFrame({"x": [1, pd.NA], "y": [1.5, 2]}))) == [1]


def test_a_zoned_series_is_read_in_utc_and_its_nat_is_named():
    window = SlidingWindow(IncrementalDBSCAN(), duration=timedelta(days=1))
    times = pd.Series(pd.to_datetime(["2024-01-01 12:00", None])).dt.tz_localize("Europe/Paris")
    with pytest.raises(ValueError, match="row 1: the time NaT"):
        window.push(VECTORS, times=times)
    window.push(VECTORS[:1], times=times[:1])
    assert window.now == np.datetime64("2024-01-01T11:00")
