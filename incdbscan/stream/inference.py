"""What the rows of a whole file tell about each other: the order of day and month, and the decimal mark.

A topic and a `Stream` cannot look ahead, so the result is a `Fields` that states these formats.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from incdbscan.engine.arrays import Floats, Mask
from incdbscan.errors import InputError
from incdbscan.stream.columns import Wanted, column_finder, is_text
from incdbscan.stream.kernels.state import NO_TIME
from incdbscan.stream.names import shown
from incdbscan.stream.numbers import comma_votes, fits, read_numbers
from incdbscan.stream.settings import Fields
from incdbscan.stream.texts import TEXT
from incdbscan.stream.times import (
    CLOCK_ADVICE,
    CLOCK_DIGITS,
    DATE_ORDERS,
    EPOCH_UNIT_BELOW,
    day_and_month_readings,
    look_like_dates,
    read_common_iso,
    time_fault,
)

SPREADSHEET_DAYS = 30_000, 60_000  # 1982 to 2064
END_OF_DAY = 240_000  # as digits
FEWEST_CLOCK_READINGS, MOST_CLOCK_READINGS = 12, 1000
FIRST_CELLS = 100
NUMBER_ADVICE = {
    "date": None,  # as for one such cell
    "month": "may be a year and a month; give `time_format` '%Y%m' or s",
    "year": "may be a year; give `time_format` '%Y' or s",
    "spreadsheet day": "may be a spreadsheet's day number; save it as a date, or give `time_format` s",
    "clock": CLOCK_ADVICE,
}


class AmbiguousTimeError(InputError):
    """A column can be read in two ways. `row`, counted over all tables, is the first to show it."""

    def __init__(self, row: int, cell: pa.Array, fault: str | None = None) -> None:
        super().__init__(f"the time {shown(str(cell[0]))} {fault or time_fault(cell, None)}")
        self.row = row


def _column_finder(tables: Sequence[pa.Table], source: str) -> Callable[[str], Iterator[pa.Array]]:
    finders = [(column_finder(table, Wanted(()), source), table) for table in tables]

    def columns(name: str) -> Iterator[pa.Array]:
        for find, table in finders:
            column = find(name)
            yield pa.nulls(len(table)) if column is None else column

    return columns


def infer_formats(
    tables: Sequence[pa.Table],
    fields: Fields,
    decimal: str | None,
    source: str = "the table",
    sample: Sequence[str] = (),
) -> Fields:
    """Fill in what `fields` leaves open. `decimal` holds if there are commas and no number tells.

    With a `sample` of the file's cells from any column, a point that may part thousands is an error.
    """
    columns = _column_finder(tables, source)
    if fields.time is not None and fields.time_format is None:
        fields = replace(fields, time_format=_time_format(columns(fields.time)))
    if fields.decimal:
        return fields
    texts = {name: [column for column in columns(name) if is_text(column.type)] for name in fields.features}
    return replace(fields, decimal=_decimals(texts, decimal, sample))


def _decimals(
    features: dict[str, list[pa.Array]], default: str | None, sample: Sequence[str]
) -> tuple[str, ...]:
    """Each feature follows most of its cells that read in one way only, or else the other features."""
    has_comma = any(
        pc.any(pc.match_substring(text, ",")).as_py() for texts in features.values() for text in texts
    )
    votes = [sum(map(comma_votes, texts)) if has_comma else 0 for texts in features.values()]
    if any(votes):
        decimals = tuple("comma" if (vote or sum(votes)) > 0 else "point" for vote in votes)
        return decimals[:1] if len(set(decimals)) == 1 else decimals
    if has_comma:
        return (default,) if default else ()
    commas_nearby = comma_votes(pa.array([cell for cell in sample if "," in cell], TEXT)) > 0
    for name, texts in features.items() if sample else ():
        if (cell := _grouped_by_points(texts, commas_nearby)) is not None:
            raise InputError(
                f"the feature {name!r} has {shown(cell)}, whose point may part thousands; "
                "give `decimal` comma if it does, else point"
            )
    return ()


def _grouped_by_points(texts: list[pa.Array], commas_nearby: bool) -> str | None:
    """A cell such as 1.000, if none has a plain fraction, and hundreds or other columns cast doubt on it."""
    cell, hundreds = None, False
    for text in texts:
        if fits(text[:FIRST_CELLS], r".*\.(\d?\d?|\d{4,})").any():  # as nearly all columns of fractions have
            return None
        dotted = text.filter(pc.match_substring(text, "."))
        if comma_votes(dotted) < 0:
            return None
        cell = cell or next(iter(dotted.filter(fits(dotted, r"-?\d+(\.\d{3})+"))[:1].to_pylist()), None)
        hundreds |= bool(fits(text, r"-?[1-9]\d\d").any())
    return cell if hundreds or commas_nearby else None


def _time_format(columns: Iterable[pa.Array]) -> str | None:
    firsts: dict[str, tuple[int, pa.Array]] = {}  # for each shape, the row and the cell that first have it
    start, small = 0, np.empty(0)
    for column in columns:
        if not is_text(column.type) or read_common_iso(column) is None:
            numbers = read_numbers(column)
            small = np.union1d(small, numbers[numbers < END_OF_DAY])[:MOST_CLOCK_READINGS]
            for shape, rows in (_number_shapes(numbers) | _text_shapes(column, numbers)).items():
                if rows.any():
                    firsts.setdefault(shape, (start + int(rows.argmax()), column[rows.argmax() :][:1]))
        start += len(column)
    orders, units = firsts.keys() & DATE_ORDERS.keys(), [unit for unit in EPOCH_UNIT_BELOW if unit in firsts]
    if "either order" in firsts and len(orders) != 1:
        raise AmbiguousTimeError(*firsts["either order"])
    if "padded" in firsts:
        raise AmbiguousTimeError(*firsts["padded"])
    if len(units) > 1:
        readings = f"reads as {units[0]} since 1970, and other rows as {units[-1]}"
        raise AmbiguousTimeError(*firsts[units[0]], f"{readings}; give `time_format` {units[-1]}")
    for shape, advice in NUMBER_ADVICE.items():
        if units and f"no {shape}" not in firsts and (shape != "clock" or _skips_as_a_clock(small)):
            raise AmbiguousTimeError(*firsts[units[0]], advice)
    if "date" in firsts:  # among other numbers, it is one of them
        return units[0]
    return orders.pop() if len(orders) == 1 else None


def _number_shapes(numbers: Floats) -> dict[str, Mask]:
    """A column may be of a shape in NUMBER_ADVICE unless some number in it is not."""
    finite, whole = np.isfinite(numbers), np.nan_to_num(numbers, posinf=0, neginf=0)
    shapes = {
        "date": look_like_dates(numbers),
        "month": _is_year(whole // 100) & (whole % 100 >= 1) & (whole % 100 <= 12),
        "year": _is_year(whole),
        "clock": (whole >= 0) & (whole < END_OF_DAY) & (whole % 100 < 60) & (whole % 10_000 < 6000),
    }
    shapes = {shape: rows & (whole % 1 == 0) for shape, rows in shapes.items()}
    shapes["spreadsheet day"] = (numbers >= SPREADSHEET_DAYS[0]) & (numbers < SPREADSHEET_DAYS[1])
    units = np.searchsorted(np.array(list(EPOCH_UNIT_BELOW.values()), np.float64), np.abs(numbers), "right")
    found = {unit: units == at for at, unit in enumerate(EPOCH_UNIT_BELOW)}
    return (
        found | {"date": shapes["date"]} | {f"no {shape}": finite & ~rows for shape, rows in shapes.items()}
    )


def _is_year(numbers: Floats) -> Mask:
    return (numbers >= 1900) & (numbers < 2100)


def _skips_as_a_clock(readings: Floats) -> bool:
    """A count of seconds would not keep jumping from 59 or less to the next hundred."""
    steps = np.diff(readings)
    return bool(len(steps) >= FEWEST_CLOCK_READINGS and np.ptp(readings // 100) > 1 and np.ptp(steps) > 0)


def _text_shapes(column: pa.Array, numbers: Floats) -> dict[str, Mask]:
    if not is_text(column.type):
        return {}
    shapes = {"padded": fits(column, CLOCK_DIGITS)} if (numbers < END_OF_DAY).any() else {}
    if np.isfinite(numbers).all():
        return shapes
    day_first, month_first = day_and_month_readings(pc.utf8_trim_whitespace(column))
    by_day, by_month = day_first != NO_TIME, month_first != NO_TIME
    either = by_day & by_month & (day_first != month_first)
    return shapes | {
        "either order": either,
        "day-first": by_day & ~by_month,
        "month-first": by_month & ~by_day,
    }
