"""A sheet of a workbook. It is read as the CSV file that it would be saved as, with its titles and totals."""

import csv
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from consumers.errors import import_extra
from consumers.formats.delimited import Delimited
from consumers.formats.source import Source
from incdbscan import InputError
from incdbscan.stream import read_numbers

NO_DATE = r"^1899-12-31 "  # before a time of day
EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
MAX_CELLS = 100_000_000


class Workbook(Delimited):
    def __init__(self, path: Path, source: Source, wanted: Sequence[str], scratch: Path) -> None:
        copy = scratch / "sheet.csv"
        if not copy.exists():
            rows = zip(*(column.to_pylist() for column in _read_sheet(path, source)), strict=True)
            with copy.open("w", encoding="utf-8", newline="") as file:
                # A line break within a cell would put the lines out of step with the sheet's rows.
                cells = ([" ".join((cell or "").splitlines()) for cell in row] for row in rows)
                csv.writer(file, lineterminator="\n").writerows(cells)
        super().__init__(copy, source, wanted, scratch, separators=",")
        self.sample = ()  # The point of a number is never one between thousands.

    def place(self, row: int) -> str:
        return super().place(row).replace("line", "row")


def _read_sheet(path: Path, source: Source) -> list[pa.Array]:
    fastexcel = import_extra("fastexcel", "excel")
    if zipfile.is_zipfile(path):
        _refuse_vast_sheets(path, source.name)

    def load(name: str, kind: str) -> Any:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)

    try:
        book = fastexcel.read_excel(path.read_bytes())
        names = [name for name in book.sheet_names if name == source.sheet] or book.sheet_names
        sheets = {name: load(name, "float") for name in names}
        numbers = {
            name: sheet.to_arrow().columns
            for name, sheet in sheets.items()
            if sheet.width and (sheet.visible == "visible" or name == source.sheet)
        }
        # A sheet without a number holds notes.
        filled = [name for name in numbers if any(len(each) > each.null_count for each in numbers[name])]
        name = source.choose_sheet(filled or list(numbers), "sheet")
        return list(map(_cells, load(name, "string").to_arrow().columns, numbers[name]))
    except fastexcel.FastExcelError as error:
        raise InputError(f"cannot read {source.name}: {str(error).splitlines()[0]}") from error


def _refuse_vast_sheets(path: Path, name: str) -> None:
    """fastexcel holds empty cells too, so one stray cell in a far corner would abort the process."""
    with zipfile.ZipFile(path) as archive:
        for member in (each for each in archive.namelist() if each.startswith("xl/worksheets/")):
            with archive.open(member) as sheet:
                extent = EXTENT.search(sheet.read(4096))
            letters, rows = extent.groups() if extent else (b"", b"0")
            width = sum((letter - ord("A") + 1) * 26**at for at, letter in enumerate(reversed(letters)))
            if width * int(rows) > MAX_CELLS:
                corner = (letters + rows).decode()
                raise InputError(f"a sheet of {name} reaches to {corner}, which is over {MAX_CELLS:,} cells")


def _cells(texts: pa.Array, numbers: pa.Array) -> pa.Array:
    """fastexcel's text has nine decimals at most, so numbers that this rounds are spelt again."""
    spelt, exact = read_numbers(texts), read_numbers(numbers)
    rounded = np.isfinite(spelt) & np.isfinite(exact) & (spelt != exact)
    return pc.if_else(rounded, numbers.cast(texts.type), pc.replace_substring_regex(texts, NO_DATE, ""))
