"""What each column of a file holds, for choosing features."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from incdbscan.engine.arrays import Floats
from incdbscan.stream.columns import Wanted, column_finder, is_array
from incdbscan.stream.debezium import Finder
from incdbscan.stream.inference import infer_formats
from incdbscan.stream.numbers import read_numbers
from incdbscan.stream.positions import read_positions
from incdbscan.stream.settings import Fields

Kind = Literal["number", "array", "position", "repeated", "other"]

USABLE: tuple[Kind, ...] = ("number", "array", "position")
SAMPLE_ROWS = 2_000  # of each table, which show that a column is of no use


class Content(NamedTuple):
    kind: Kind = "number"
    share: float = 1.0  # of the rows that hold one
    size: float = 0.0  # the typical magnitude of a number, or length of an array


def column_contents(
    tables: Sequence[pa.Table], names: Sequence[str], decimal: str | None
) -> dict[str, Content]:
    """`decimal` is as for `infer_formats`."""
    samples = [table.take(np.arange(0, len(table), len(table) // SAMPLE_ROWS + 1)) for table in tables]
    marks = infer_formats(samples, Fields(tuple(names)), decimal).decimals
    some, every = (
        [column_finder(table, Wanted(()), "the table") for table in each] for each in (samples, tables)
    )

    def content(name: str, mark: str | None) -> Content:
        counts = {kind: len(_sizes(kind, some, name, mark)) for kind in USABLE}
        kind = max(counts, key=counts.__getitem__)
        if not counts[kind]:
            return Content("other", 0.0)
        sizes = _sizes(kind, every, name, mark)
        return Content(kind, len(sizes) / sum(map(len, tables)), float(np.median(sizes)))

    return dict(zip(names, map(content, names, marks), strict=True))


def _sizes(kind: Kind, finders: Sequence[Finder], name: str, mark: str | None) -> Floats:
    """One for each cell of this kind."""
    found = [np.empty(0)]
    for find in finders:
        if (column := find(name)) is None or column.type == pa.bool_():
            continue
        if kind == "number":
            found.append(np.abs(read_numbers(column, mark)))
        elif kind == "position":
            latitudes, longitudes = np.abs(read_positions(column, name, find)).T
            found.append(latitudes[(latitudes <= 90) & (longitudes <= 360)])
        elif is_array(column.type):
            firsts = pc.list_slice(column, 0, 1, return_fixed_size_list=True).values
            found.append(read_numbers(pc.list_value_length(column))[np.isfinite(read_numbers(firsts, mark))])
    sizes = np.concatenate(found)
    return sizes[np.isfinite(sizes)]
