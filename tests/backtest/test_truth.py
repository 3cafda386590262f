import json

import numpy as np
import pyarrow as pa
import pytest

from consumers.backtest.truth import TruthColumn, read_periods, truth_from_periods
from incdbscan import InputError
from incdbscan.stream import Events
from incdbscan.stream.texts import Texts

PAIR = ["2024-01-01 10:00:00", "2024-01-02T00:00:00Z"]


def column_of(*batches):
    column = TruthColumn("bad", lambda position: f"line {position}")
    for cells, keys in batches:
        rows, extra = np.arange(len(cells)), {"bad": pa.array(cells, pa.string())}
        column.add(
            Events(np.zeros((len(cells), 1)), rows, keys=keys and Texts.of(pa.array(list(keys))), extra=extra)
        )
    return column.truth()


def test_marks_are_read_as_people_write_them():
    truth = column_of((["1", "0", "1.0", "0,0", " TRUE", "No", "yes", None], None))
    assert truth.anomalous.tolist() == [True, False] * 4


def test_an_incident_is_a_run_of_one_key_across_batches():
    truth = column_of((list("0110"), "baba"), (list("1111"), "bcab"))
    assert truth.incident.tolist() == [-1, 0, 1, -1, 1, 2, 3, 1]
    assert truth.starts.tolist() == [1, 2, 5, 6]


@pytest.mark.parametrize(
    ("cells", "message"), [(["1", "-1"], "line 1.*'-1' marks neither"), (["0"], "no event")]
)
def test_unusable_marks_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        column_of((cells, None))


def test_periods_include_their_ends_and_merge_where_they_overlap():
    periods = np.array([[8, 8], [1, 5], [2, 3], [4, 6], [50, 60]], "datetime64[s]")
    truth = truth_from_periods(periods, np.arange(10).astype("datetime64[s]"))
    assert truth.incident.tolist() == [-1, 0, 0, 0, 0, 0, 0, -1, 1, -1]
    with pytest.raises(InputError, match="no event falls in an incident"):
        truth_from_periods(periods, np.array([100], "datetime64[s]"))


@pytest.mark.parametrize(
    ("content", "time_format"),
    [
        (f"Start;End;why\n{';'.join(PAIR)};flood\n", None),
        (f"start,end\n{','.join(PAIR)}\n", "ms"),
        ("start,end\n01/01/24 10,02/01/24 00\n", "%d/%m/%y %H"),
        (json.dumps([PAIR]), None),
        (json.dumps([{"start": PAIR[0], "end": PAIR[1]}]), None),
        (json.dumps({"real/taxi.csv": [PAIR], "real/other.csv": []}), None),
    ],
)
def test_periods_are_read_from_tables_and_json(tmp_path, content, time_format):
    (path := tmp_path / "periods").write_text(content)
    expected = np.array([["2024-01-01T10", "2024-01-02"]], "datetime64[us]")
    np.testing.assert_array_equal(read_periods(path, "data/taxi.csv.gz", time_format), expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps([PAIR[::-1]]), "ends before"),
        (json.dumps({"other.csv": [PAIR]}), "0 lists of periods for 'taxi'"),
        (json.dumps([["soon", "later"]]), "'soon' is not a time"),
        ("from,to\n1,2\n", "no column 'start'"),
    ],
)
def test_unusable_periods_are_refused(tmp_path, content, message):
    (path := tmp_path / "periods").write_text(content)
    with pytest.raises(InputError, match=message) as error:
        read_periods(path, "taxi.csv", None)
    assert str(path) in str(error.value)
