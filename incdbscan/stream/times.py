"""Reads a column of times as microseconds since 1970, in UTC. Each cell is judged alone."""

import functools
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from incdbscan.engine.arrays import Ints, Mask
from incdbscan.errors import InputError
from incdbscan.stream.columns import is_text
from incdbscan.stream.kernels.state import NO_TIME
from incdbscan.stream.numbers import PLAIN, fits, read_numbers
from incdbscan.stream.spans import MICROSECOND
from incdbscan.stream.texts import TEXT

EPOCH, NAIVE_EPOCH = datetime(1970, 1, 1, tzinfo=UTC), datetime(1970, 1, 1)
FIRST_TIME, LAST_TIME = -62_135_596_800_000_000, 253_402_300_799_999_999  # the years 1 to 9999
NANOSECONDS_IN = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
# The size of an epoch time gives its unit: 10**11 is the year 5138 in seconds, and 1973 in milliseconds.
EPOCH_UNIT_BELOW = {"s": 10**11, "ms": 10**14, "us": 10**17, "ns": 9 * 10**18}
DATE_ORDERS = {"day-first": "%d{0}%m{0}%Y", "month-first": "%m{0}%d{0}%Y"}

COMMON_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:[0-5]\d)?)?", re.ASCII)
# DuckDB's cast alone would take 03/04/20 for the year 3, and BST for Bangladesh.
YEAR_FIRST = r"\d{4}[-/]\d\d?[-/]\d\d?([T ]\d\d?:[\d:.]+(Z|[-+][\d:]+| UTC| GMT| \w+/[\w/-]+)?)?"
FULL_YEAR = r"(.*([^.\d]|\d\.\d\d?\.))?\d{4}.*"  # `%Y` alone takes 20 for the year 20
CLOCK_DIGITS = r"0\d{3}(\d\d)?"  # no count starts with a zero
UNMISTAKABLE = {
    r"\d\d?\.\d\d?\.\d{4}": "%d.%m.%Y",
    r"\d{4}-": "%Y-%m-%d",
    r"\d{4}/": "%Y/%m/%d",
    r"\d{4}\.": "%Y.%m.%d",
    r"\d\d? +\w+ +\d{4}": "%d %b %Y",
    r"\d\d?-[a-zA-Z]+-\d{4}": "%d-%b-%Y",
    r"\w+ +\d\d?, +\d{4}": "%b %d, %Y",
}
CLOCKS = [" %H:%M:%S", " %H:%M", "", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p"]
ZONED_CLOCKS = [" %H:%M:%S %z", " %H:%M:%S.%f %z", " %H:%M:%S%z"]
CLOCK_ADVICE = "may be a time of day; give `time_format` '%H%M', '%H%M%S' or s"

_database_lock = threading.Lock()


def check_time_format(time_format: str) -> None:
    if time_format in NANOSECONDS_IN or time_format in DATE_ORDERS:
        return
    import duckdb

    with suppress(duckdb.Error):
        if "%" in time_format:
            _strptime(pa.array([""]), [time_format])
            return
    words = ", ".join([*NANOSECONDS_IN, *DATE_ORDERS])
    raise InputError(
        f"`time_format` {time_format!r} is neither a pattern such as '%d/%m/%Y %H:%M' nor one of {words}"
    )


def read_times(column: pa.Array, time_format: str | None) -> Ints:
    """NO_TIME for a cell that is empty, is no time, or can be read in two ways."""
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("s"))
    if pa.types.is_timestamp(column.type):
        return _from_epoch(column.cast(pa.int64()), column.type.unit)
    numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    if numeric and "%" not in (time_format or ""):
        return _from_epoch(column, time_format)
    if numeric or pa.types.is_decimal(column.type):
        column = pc.replace_substring_regex(pa.array(list(map(str, column.to_pylist()))), r"\.0$", "")
    if not is_text(column.type):
        return np.full(len(column), NO_TIME)
    times = None if "%" in (time_format or "") else read_common_iso(column)
    times = _from_text(pc.utf8_trim_whitespace(column), time_format) if times is None else times
    return np.where((times >= FIRST_TIME) & (times <= LAST_TIME), times, NO_TIME)


def read_one_time(value: object) -> int:
    """The commonest times, as `read_times` reads them with no format. NO_TIME for all others."""
    if type(value) is str and COMMON_ISO.fullmatch(value):
        return _from_iso(value)
    if type(value) is datetime:
        return microseconds(value)
    if isinstance(value, int | float) and type(value) is not bool and 10**9 <= value < 10**13:
        seconds = value < EPOCH_UNIT_BELOW["s"]
        return NO_TIME if not seconds and value < 10**12 else round(value * (10**6 if seconds else 10**3))
    return NO_TIME


def read_common_iso(text: pa.Array) -> Ints | None:
    """A column of ISO 8601 that has zones throughout or not at all, as nearly all have. Else None."""
    first = next(filter(None, text[:8].to_pylist()), "")
    if (common := COMMON_ISO.fullmatch(first)) is not None:
        with suppress(pa.ArrowInvalid):
            return _integers(text.cast(pa.timestamp("us", "UTC" if common[4] else None)))
    return None


def look_like_dates(numbers: Any) -> Mask:
    """Such as 20200314, also with four or six more digits for the time of day."""
    found = np.zeros(len(numbers), np.bool_)
    for clock in (1, 10**4, 10**6):
        rows = np.flatnonzero((numbers >= 19_000_000 * clock) & (numbers < 21_000_000 * clock))
        month, day = np.divmod(numbers[rows] // clock % 10_000, 100)
        found[rows] = (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31) & (numbers[rows] % 1 == 0)
    return found


def day_and_month_readings(text: pa.Array) -> tuple[Ints, Ints]:
    """Dates such as 03/04/2020, read with the day first and with the month first."""
    day_first, month_first = np.full((2, len(text)), NO_TIME)
    for separator in "/-":
        shape = rf"\d\d?{separator}\d\d?{separator}\d{{4}}.*"
        for times, date in zip((day_first, month_first), DATE_ORDERS.values(), strict=True):
            _fill(times, text, shape, functools.partial(_with_any_clock, date=date.format(separator)))
    return day_first, month_first


def _integers(column: pa.Array) -> Ints:
    values: Ints = column.cast(pa.int64()).fill_null(NO_TIME).to_numpy()
    return values


def _from_epoch(column: pa.Array, unit: str | None) -> Ints:
    """With no unit, each number's size gives one. Integers stay exact, and fractions are rounded."""
    sizes, times = np.abs(floats := read_numbers(column)), np.full(len(column), NO_TIME)
    whole = (
        column.cast(pa.int64(), safe=False).fill_null(0).to_numpy()
        if pa.types.is_integer(column.type)
        else None
    )
    limits = EPOCH_UNIT_BELOW
    if unit in NANOSECONDS_IN:
        limits = {unit: min(2 * LAST_TIME * 1000 // NANOSECONDS_IN[unit], 2**63 - 1024)}
    else:
        sizes[look_like_dates(floats)] = np.nan
    for name, limit in limits.items():
        rows, nanoseconds = np.flatnonzero(sizes < limit), NANOSECONDS_IN[name]
        if whole is None:
            times[rows] = np.rint(floats[rows] * (nanoseconds / 1000))
        else:
            times[rows] = whole[rows] // 1000 if name == "ns" else whole[rows] * (nanoseconds // 1000)
        sizes[rows] = np.nan
    return np.where((times >= FIRST_TIME) & (times <= LAST_TIME), times, NO_TIME)


def _from_text(text: pa.Array, time_format: str | None) -> Ints:
    """Beside any format, ISO 8601 is understood, since `produce` writes it."""
    times, iso = np.full(len(text), NO_TIME), r"\d{4}-.*|\d{8}T.*"
    if time_format and "%" in time_format:
        cells = pc.replace_substring_regex(text, "Z$", "+00:00") if time_format.endswith("%z") else text
        _fill(
            times,
            cells,
            FULL_YEAR if "%Y" in time_format else ".*",
            lambda some: _strptime(some, [time_format]),
        )
        iso = r".*T.*Z" if "%Y-%d" in time_format else iso
    else:
        if time_format not in NANOSECONDS_IN:
            text = pc.if_else(fits(text, CLOCK_DIGITS), None, text)
        _fill(
            times,
            text,
            r"-?([1-8]\d{18}|\d{1,18})",
            lambda some: _from_epoch(some.cast(pa.int64()), time_format),
        )
        _fill(times, text, PLAIN, lambda some: _from_epoch(pa.array(read_numbers(some)), time_format))
        _fill(times, text, YEAR_FIRST, lambda some: _query(some, "try_cast(cell AS TIMESTAMPTZ)"))
        for shape, date in UNMISTAKABLE.items():
            _fill(times, text, f"{shape}.*", functools.partial(_with_any_clock, date=date))
        _fill(times, text, r"\d\d?[-/].*", functools.partial(_in_date_order, time_format=time_format))
    _fill(times, text, iso, lambda some: np.array(list(map(_from_iso, some.to_pylist()))))
    return times


def _fill(times: Ints, text: pa.Array, shape: str, read: Callable[[pa.Array], Ints]) -> None:
    """Read the cells of this shape that have no time yet."""
    rows = np.flatnonzero(times == NO_TIME)
    if len(rows) and len(rows := rows[fits(text.take(rows), shape)]):
        times[rows] = read(text.take(rows))


def _in_date_order(text: pa.Array, time_format: str | None) -> Ints:
    day_first, month_first = day_and_month_readings(text)
    if time_format in DATE_ORDERS:
        return day_first if time_format == "day-first" else month_first
    unmistakable = (day_first == month_first) | (np.minimum(day_first, month_first) == NO_TIME)
    return np.where(unmistakable, np.maximum(day_first, month_first), NO_TIME)


def _with_any_clock(text: pa.Array, date: str) -> Ints:
    # Given both kinds of pattern in one list, DuckDB applies a row's offset to the rows below that have none.
    times = _strptime(text, [date + clock for clock in CLOCKS])
    _fill(times, text, r".*:.*[-+].*", lambda some: _strptime(some, [date + clock for clock in ZONED_CLOCKS]))
    return times


def _strptime(text: pa.Array, patterns: list[str]) -> Ints:
    listed = ", ".join("'" + pattern.replace("'", "''") + "'" for pattern in patterns)
    return _query(text, f"try_strptime(cell, [{listed}])")


def _query(text: pa.Array, time: str) -> Ints:
    with _database_lock:
        found = _database().from_arrow(pa.table({"cell": text.cast(TEXT)})).project(f"epoch_us({time})")
        return _integers(found.to_arrow_table().column(0)).copy()


@functools.cache
def _database() -> Any:
    import duckdb

    database = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    database.execute("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'; SET enable_progress_bar = false")
    return database


def _from_iso(text: str) -> int:
    try:
        return microseconds(datetime.fromisoformat(text))
    except ValueError:
        return NO_TIME


def microseconds(moment: datetime) -> int:
    time = (moment - (EPOCH if moment.tzinfo else NAIVE_EPOCH)) // MICROSECOND
    return time if FIRST_TIME <= time <= LAST_TIME else NO_TIME


def time_fault(cell: pa.Array, time_format: str | None) -> str:
    """Why a column's one cell gave no time."""
    if time_format and time_format not in DATE_ORDERS:
        return f"does not fit `time_format` {time_format!r}"
    if look_like_dates(number := read_numbers(cell))[0]:
        pattern = "%Y%m%d%H%M%S"[: len(str(int(number[0]))) - 2]
        return f"may be a date or an epoch time; give `time_format` '{pattern}', s or ms"
    if is_text(cell.type) and fits(cell, CLOCK_DIGITS)[0]:
        return CLOCK_ADVICE
    if (
        is_text(cell.type)
        and fits(cell, r"\s*(0?[1-9]|1[012])[-/](0?[1-9]|1[012])[-/]\d{4}.*")[0]
        and not time_format
    ):
        return "may have the day or the month first; give `time_format` day-first or month-first"
    return "is not a time in ISO 8601 or another plain form; give `time_format`, such as '%d/%m/%y %H:%M'"
