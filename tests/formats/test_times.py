import numpy as np
import pytest

from incdbscan import InputError
from incdbscan.stream import Fields
from tests.formats.reading import read, write

TIMED = Fields(("x",), time="t")
MOMENT = np.datetime64("2020-03-14T15:09:00")


def times_of(folder, cells, **options):
    return read(write(folder, "t;x\n" + "".join(f"{cell};1\n" for cell in cells)), TIMED, **options).times


def test_every_plain_spelling_gives_the_same_instant(tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "America/New_York")
    cells = [
        *("2020-03-14 15:09", "2020-03-14T15:09:00.000Z", "2020-03-14T20:39:00+05:30", "2020/03/14 15:09:00"),
        *("2020-03-14T16:09:00+0100", "2020-03-14 16:09:00 +01:00", "2020-03-14 15:09:00 UTC"),
        *("2020-03-14 16:09:00 Europe/Berlin", "20200314T150900Z", "2020-03-14 3:09 PM"),
        *("14.03.2020 15:09", "3/14/2020 3:09:00 PM", "14 Mar 2020 15:09"),
        *("1584198540", "1584198540.0"),
    ]
    mixed = np.random.default_rng(0).choice(cells, 1000)  # one row's zone must not reach the next row
    assert set(times_of(tmp_path, mixed).tolist()) == {MOMENT.item()}
    for cell in ("1584198540000", "1584198540000000", "1584198540000000999"):
        assert times_of(tmp_path, [cell])[0] == MOMENT


@pytest.mark.parametrize(("other", "expected"), [("13/04/2020", "2020-04-03"), ("04/13/2020", "2020-03-04")])
def test_the_whole_column_settles_day_and_month(tmp_path, other, expected):
    assert times_of(tmp_path, ["03/04/2020", other])[0] == np.datetime64(expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["03/04/2020", "05/04/2020"],
        ["03/04/2020", "13/04/2020", "04/13/2020"],
        ["03/04/20"],
        ["20-03-04 10:00:00.1234"],
        ["20200304", "20200305"],
        ["2020-03-04 10:00:00 BST"],
        ["epoch"],
        ["43904.6", "43905"],
        ["2020-02-30"],
    ],
)
def test_a_doubtful_time_asks_for_the_format(tmp_path, cells):
    with pytest.raises(InputError, match=r"line 2 .* the time .*`time_format`"):
        times_of(tmp_path, cells)


@pytest.mark.parametrize(
    ("cell", "time_format", "expected"),
    [
        ("03/04/20", "%m/%d/%y", "2020-03-04"),
        ("20200304", "%Y%m%d", "2020-03-04"),
        ("03/04/2020 +0100", "%d/%m/%Y %z", "2020-04-02T23:00"),
        ("1500", "ms", "1970-01-01T00:00:01.5"),
    ],
)
def test_a_given_format_is_followed(tmp_path, cell, time_format, expected):
    assert times_of(tmp_path, [cell], time_format=time_format)[0] == np.datetime64(expected)


@pytest.mark.parametrize(
    ("cell", "time_format", "message"),
    [
        ("03/04/20", "%d/%m/%Y", "does not fit"),
        ("1584198540000", "s", "does not fit"),
        ("1", "%Q", "neither a pattern"),
        ("1", "dd/mm/yyyy", "neither a pattern"),
    ],
)
def test_a_wrong_format_is_refused(tmp_path, cell, time_format, message):
    with pytest.raises(InputError, match=message):
        times_of(tmp_path, [cell], time_format=time_format)


def test_rows_are_put_in_time_order_stably(tmp_path):
    seconds = np.random.default_rng(0).integers(0, 50, 150_000)
    path = write(tmp_path, "t,x\n" + "".join(f"{second},{row}\n" for row, second in enumerate(seconds)))
    np.testing.assert_array_equal(read(path, TIMED).points[:, 0], np.argsort(seconds, kind="stable"))


def test_a_delete_without_a_time_follows_the_rows_above_it(tmp_path):
    path = write(tmp_path, "op,id,t,x\n,a,5,1\n,b,1,1\nDelete,a,,\n,c,9,1\n")
    events = read(path, Fields(("x",), id="id", time="t"))
    assert events.ids.to_arrow().to_pylist() == ["b", "a", "a", "c"]
    assert events.deletes.tolist() == np.isnat(events.times).tolist() == [False, False, True, False]
