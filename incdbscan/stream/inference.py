"""What the rows of a whole file tell about each other: the order of day and month, and the decimal mark.

A topic and a `Stream` cannot look ahead, so the result is a `Fields` that states these formats.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from incdbscan.engine.arrays import Mask
from incdbscan.errors import InputError
from incdbscan.stream.columns import find_column, is_text
from incdbscan.stream.kernels.state import NO_TIME
from incdbscan.stream.names import NameIndex, shown
from incdbscan.stream.numbers import comma_votes, read_numbers
from incdbscan.stream.settings import Fields
from incdbscan.stream.times import (
    DATE_ORDERS,
    EPOCH_UNIT_BELOW,
    day_and_month_readings,
    look_like_dates,
    read_common_iso,
    time_fault,
)

SPREADSHEET_DAYS = 30_000, 60_000  # 1982 to 2064
SPREADSHEET_ADVICE = "may be a spreadsheet's day number; save it as a date, or give `time_format` s"


class AmbiguousTimeError(InputError):
    """A column can be read in two ways. `row`, counted over all tables, is the first to show it."""

    def __init__(self, row: int, cell: pa.Array, fault: str | None = None) -> None:
        super().__init__(f"the time {shown(str(cell[0]))} {fault or time_fault(cell, None)}")
        self.row = row


def _column_finder(tables: Sequence[pa.Table], source: str) -> Callable[[str], Iterator[pa.Array]]:
    indexed = [(NameIndex(table.schema.names, source), table) for table in tables]

    def columns(name: str) -> Iterator[pa.Array]:
        for names, table in indexed:
            column = find_column(names, table.column, name)
            yield pa.nulls(len(table)) if column is None else column

    return columns


def numeric_shares(tables: Sequence[pa.Table], names: Sequence[str], decimal: str | None) -> list[float]:
    """For each column, the share of its rows that hold a number."""
    columns, rows = _column_finder(tables, "the table"), sum(map(len, tables))
    decimals = infer_formats(tables, Fields(tuple(names)), decimal).decimals
    return [
        sum(
            np.isfinite(read_numbers(column, mark)).sum()
            for column in columns(name)
            if column.type != pa.bool_()
        )
        / rows
        for name, mark in zip(names, decimals, strict=True)
    ]


def infer_formats(
    tables: Sequence[pa.Table], fields: Fields, decimal: str | None, source: str = "the table"
) -> Fields:
    """Fill in what `fields` leaves open. `decimal` holds if there are commas and no number tells."""
    columns = _column_finder(tables, source)
    if fields.time is not None and fields.time_format is None:
        fields = replace(fields, time_format=_time_format(columns(fields.time)))
    if fields.decimal:
        return fields
    texts = [[column for column in columns(name) if is_text(column.type)] for name in fields.features]
    return replace(fields, decimal=_decimals(texts, decimal))


def _decimals(features: list[list[pa.Array]], default: str | None) -> tuple[str, ...]:
    """Each feature follows most of its cells that read in one way only, or else the other features."""
    if not any(pc.any(pc.match_substring(text, ",")).as_py() for texts in features for text in texts):
        return ()
    votes = [sum(map(comma_votes, texts)) for texts in features]
    if not any(votes):
        return (default,) if default else ()
    decimals = tuple("comma" if (vote or sum(votes)) > 0 else "point" for vote in votes)
    return decimals[:1] if len(set(decimals)) == 1 else decimals


def _time_format(columns: Iterable[pa.Array]) -> str | None:
    firsts: dict[str, tuple[int, pa.Array]] = {}  # for each shape, the row and the cell that first have it
    start = 0
    for column in columns:
        for shape, rows in _time_shapes(column).items():
            if rows.any():
                firsts.setdefault(shape, (start + int(rows.argmax()), column[rows.argmax() :][:1]))
        start += len(column)
    orders, numbers = firsts.keys() & DATE_ORDERS.keys(), firsts.keys() & {"date", "spreadsheet day", "epoch"}
    if "either order" in firsts and len(orders) != 1:
        raise AmbiguousTimeError(*firsts["either order"])
    if numbers == {"date"}:
        raise AmbiguousTimeError(*firsts["date"])
    if numbers == {"spreadsheet day"}:
        raise AmbiguousTimeError(*firsts["spreadsheet day"], SPREADSHEET_ADVICE)
    if "date" in numbers:  # among other numbers, it is one of them
        return "s" if read_numbers(firsts["date"][1])[0] < EPOCH_UNIT_BELOW["s"] else "ms"
    return orders.pop() if len(orders) == 1 else None


def _time_shapes(column: pa.Array) -> dict[str, Mask]:
    if is_text(column.type) and read_common_iso(column) is not None:
        return {}
    numbers = read_numbers(column)
    dates, days = look_like_dates(numbers), (numbers >= SPREADSHEET_DAYS[0]) & (numbers < SPREADSHEET_DAYS[1])
    shapes = {"date": dates, "spreadsheet day": days, "epoch": np.isfinite(numbers) & ~dates & ~days}
    if not is_text(column.type) or np.isfinite(numbers).all():
        return shapes
    day_first, month_first = day_and_month_readings(pc.utf8_trim_whitespace(column))
    by_day, by_month = day_first != NO_TIME, month_first != NO_TIME
    shapes["either order"] = by_day & by_month & (day_first != month_first)
    return shapes | {"day-first": by_day & ~by_month, "month-first": by_month & ~by_day}
