import sys
from datetime import date, time

import numpy as np
import pytest
import xlsxwriter

from incdbscan import InputError
from incdbscan.stream import Fields
from tests.formats.reading import read

ROWS = [["x", "y"], [1.5, 2], [3, 4]]


def workbook(folder, **sheets):
    with xlsxwriter.Workbook(folder / "book.xlsx", {"default_date_format": "d/m/yy h:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 1, row)
    return folder / "book.xlsx"


def test_cells_below_a_title_keep_their_values(tmp_path):
    rows = [
        ["Readings"],
        [],
        ["id", "Date", "Time", "x", "y"],
        ["007", date(2021, 4, 3), time(23, 58), 0.1234567890123456, 998],
        [12345678901234, date(2021, 4, 4), time(0, 0), 1e-12, 1.125],
    ]
    events = read(
        workbook(tmp_path, empty=[], notes=[["Read me"]], data=rows),
        Fields(("x", "y"), id="id", time="Date,Time"),
    )
    assert events.points.tolist() == [[0.1234567890123456, 998], [1e-12, 1.125]]
    assert events.ids.to_arrow().to_pylist() == ["007", "12345678901234"]
    assert events.times.tolist() == np.array(["2021-04-03T23:58", "2021-04-04"], "datetime64[us]").tolist()


def test_a_bad_row_has_the_number_that_the_sheet_shows(tmp_path):
    with pytest.raises(InputError, match=r"row 6 of .*book.xlsx: the feature 'y' is 'n/a'"):
        read(workbook(tmp_path, data=[[], ["two\nlines"], *ROWS, [5, "n/a"]]))


def test_one_of_several_sheets_must_be_named(tmp_path):
    path = workbook(tmp_path, May=ROWS[:2], June=ROWS)
    for sheet in (None, "July"):
        with pytest.raises(InputError, match="sheets 'May', 'June'; name one with --sheet"):
            read(path, sheet=sheet)
    assert read(path, sheet="June").points.tolist() == ROWS[1:]


def test_a_stray_cell_in_the_far_corner_is_named(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "x"), sheet.write("XFD99999", "stray")
    with pytest.raises(InputError, match="reaches to XFD99999"):
        read(tmp_path / "book.xlsx")


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    with pytest.raises(InputError, match=r"needs fastexcel.*\[excel\]"):
        read(workbook(tmp_path, data=ROWS))
