"""Files that could be read wrongly without a word. Each gives the right events, or names the option."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from incdbscan import InputError, Stream
from incdbscan.stream import Fields
from tests.formats.reading import read, write

TIMED = Fields(("x",), time="t")


def times_file(folder, cells):
    return write(folder, "t,x\n" + "".join(f"{cell},1\n" for cell in cells))


@pytest.mark.parametrize("title", ["", "Readings\n", "Year,2021,\n"])
def test_a_row_that_could_be_data_is_not_passed_over_for_a_better_header(tmp_path, title):
    path = write(tmp_path, title + ",0,1\na,5,7\nb,6,7\nd,1,0\ne,3,4\n")
    assert read(path, Fields(("0", "1"))).points.tolist() == [[5, 7], [6, 7], [1, 0], [3, 4]]


def test_rows_above_a_repeated_header_are_not_lost(tmp_path):
    with pytest.raises(InputError, match="no header"):
        read(write(tmp_path, "1.5,2\n3,4\nx,y\n5,6\n7,8\n9,9\n"))


def test_an_exact_name_wins_in_every_format(tmp_path):
    pq.write_table(pa.table({"t": [1], "T": [2]}), tmp_path / "in.parquet")
    for path in (
        tmp_path / "in.parquet",
        write(tmp_path, "t,T\n1,2\n"),
        write(tmp_path, '{"t":1,"T":2}', "j"),
    ):
        assert [read(path, Fields((name,))).points.item() for name in "tT"] == [1, 2]


@pytest.mark.parametrize(
    ("cells", "time_format", "first"),
    [
        ([202201, 202202, 202212], "%Y%m", "2022-01-01"),
        ([1998, 1999, 2003], "%Y", "1998-01-01"),
        (["0015", "0930", "2310"], "%H%M", "1900-01-01T00:15"),
        (["093000", "120000"], "%H%M%S", "1900-01-01T09:30"),
        (
            [hour * 100 + minute for hour in range(10, 15) for minute in (0, 20, 40)],
            "%H%M",
            "1900-01-01T10:00",
        ),
        (["20220305_1015", "20220306_1015"], "%Y%m%d_%H%M", "2022-03-05T10:15"),
        ([946684799000, 86400000, 1700000000000], "ms", "1970-01-02"),
    ],
)
def test_digits_that_read_as_dates_clock_times_or_mixed_units_ask_for_a_format(
    tmp_path, cells, time_format, first
):
    path = times_file(tmp_path, cells)
    with pytest.raises(InputError, match="give `time_format`"):
        read(path, TIMED, skip_bad_rows=True)
    assert read(path, TIMED, time_format=time_format).times[0] == np.datetime64(first)


@pytest.mark.parametrize(
    "cells", [[0, 0.5, 1], range(60), range(0, 3000, 50), range(0, 250_000, 7), range(1900, 2200)]
)
def test_plain_counts_of_seconds_need_no_format(tmp_path, cells):
    assert (read(times_file(tmp_path, cells), TIMED).times.view(np.int64) / 1e6).tolist() == list(cells)


def test_a_stream_refuses_a_clock_time_too():
    (refusal,) = Stream(features="x", eps=1, time="t").process([{"x": 1, "t": "0930"}]).refused
    assert "time of day" in refusal.reason


@pytest.mark.parametrize(
    "content", ["x;price\n998;1,5\n1.000;1,5\n", "x;price\n2.998;1,5\n1.000;2\n", "x\n998\n1.000\n"]
)
def test_a_point_that_may_part_thousands_asks_which_it_is(tmp_path, content):
    path = write(tmp_path, content)
    with pytest.raises(InputError, match="may part thousands; give `decimal`"):
        read(path, Fields(("x",)))
    assert [read(path, Fields(("x",)), decimal=(mark,)).points[1, 0] for mark in ("comma", "point")] == [
        1000,
        1,
    ]


@pytest.mark.parametrize(
    "content", ["x\n2.125\n1.000\n", "x;price\n0.125;1,5\n1.000;2\n", "x\n998\n1.000\n2.5\n"]
)
def test_a_point_that_nothing_casts_doubt_on_is_a_decimal_point(tmp_path, content):
    assert read(write(tmp_path, content), Fields(("x",))).points[1, 0] == 1


def test_ids_that_are_nan_are_bad_rows(tmp_path):
    path = write(tmp_path, '{"id": "a", "x": 0}\n{"id": NaN, "x": 10}\n{"id": NaN, "x": 20}\n')
    with pytest.raises(InputError, match=r"line 2 .* missing or empty \(2 bad rows"):
        read(path, Fields(("x",), id="id"))


def test_an_operation_counts_wherever_it_first_appears(tmp_path):
    path = write(tmp_path, '{"id": "a", "x": 0}\n' * 1500 + '{"id": "a", "x": 0, "Op": "delete"}\n')
    assert np.flatnonzero(read(path, Fields(("x",), id="id")).deletes).tolist() == [1500]
