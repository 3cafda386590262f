"""The values of one feature, for `fields`, and why a row has none."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from incdbscan.engine.arrays import Floats, Ints, Mask
from incdbscan.stream import positions
from incdbscan.stream.columns import NOT_TEXT, is_array
from incdbscan.stream.debezium import Finder
from incdbscan.stream.names import shown
from incdbscan.stream.numbers import read_numbers
from incdbscan.stream.settings import Fields

Faults = dict[int, str]  # why a row is no event; the first reason found stays


def read_feature(
    name: str, column: pa.Array, decimal: str | None, deletes: Mask, faults: Faults
) -> tuple[Floats, Ints | None]:
    """All the feature's values and, if it is an array, where each row's start."""
    starts, cells = None, column
    if is_array(column.type):
        lengths, cells = pc.list_value_length(column).fill_null(0).to_numpy(), column.flatten()
        starts = np.concatenate([[0], np.cumsum(lengths)])
        for row in np.flatnonzero((lengths == 0) & ~deletes).tolist():
            faults.setdefault(row, f"the feature {name!r} is missing")
    values = read_numbers(cells, decimal)
    bad = np.flatnonzero(~np.isfinite(values))
    rows = bad if starts is None else np.searchsorted(starts, bad, "right") - 1
    for at, row in zip(bad.tolist(), rows.tolist(), strict=True):
        if not deletes[row] and row not in faults:
            faults[row] = f"the feature {name!r} {_number_fault(cells, at)}"
    return values, starts


def read_position(name: str, column: pa.Array, find: Finder, deletes: Mask, faults: Faults) -> Floats:
    points, kinds = positions.read_positions(column, name, find), find(positions.position_names(name)[0])
    for row in np.flatnonzero(~np.isfinite(points).all(axis=1) & ~deletes).tolist():
        cell, kind = cell_text(column, row), None if kinds is None else kinds[row].as_py()
        fault = positions.position_fault(name, cell and shown(cell), kind)
        faults.setdefault(row, f"the feature {name!r} {fault}")
    points[deletes] = 1.0
    return points


def marked_as_missing(points: Floats, fields: Fields) -> Iterator[tuple[int, str]]:
    """The rows whose numbers are codes, and no measurements."""
    for code in fields.missing:
        with np.errstate(over="ignore"):  # A column of float32 holds the code rounded.
            found = (points == code) | (points == np.float32(code))
        for row in np.flatnonzero(found.any(axis=1)).tolist():
            yield row, f"a feature is {code:.10g}, which `missing` says is no value"
    if fields.geo and points.shape[1] == 2:
        yield from positions.impossible_positions(points)


def _number_fault(column: pa.Array, row: int) -> str:
    cell = cell_text(column, row)
    if not cell:
        return "is missing"
    if "," in cell and np.isfinite(read_numbers(pa.array([cell]), "comma")[0]):
        return (
            f"is {shown(cell)}, which may have a decimal or a thousands comma; give `decimal` point or comma"
        )
    return f"is {shown(cell)}, not a finite number"


def cell_text(column: pa.Array, row: int) -> str:
    """Empty for a value that is missing, as NaN is in pandas."""
    cell = column[row]
    value = cell.value if pa.types.is_temporal(column.type) else cell.as_py()
    return "" if value is None or value != value else str(value).strip().replace(f"{NOT_TEXT} ", "")
