"""SQL that reads a column of times as microseconds since 1970, in UTC."""

import duckdb

from consumers.errors import InputError
from consumers.files.sql import Database, first_row, literal

MICROSECONDS_IN = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
# 1e11 is the year 5138 in seconds and 1973 in milliseconds, so the size of a real epoch time gives its unit.
UNIT_BELOW = {"s": 1e11, "ms": 1e14, "us": 1e17, "ns": 9e18}
YEARS_1_TO_9999 = "BETWEEN -62135596800000000 AND 253402300799999999"

# A cast alone would take 03/04/20 for the year 3, and BST for Bangladesh.
YEAR_FIRST = r"\d{4}[-/]\d\d?[-/]\d\d?([T ]\d\d?:[\d:.]+(Z|[-+][\d:]+| UTC| GMT| \w+/[\w/-]+)?)?"
DATE_AS_NUMBER = r"(19|20)\d\d(0[1-9]|1[012])[0-3]\d(\d{4}|\d{6})?"

CLOCKS = [" %H:%M:%S", " %H:%M", "", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p"]
ZONED_CLOCKS = [" %H:%M:%S %z", " %H:%M:%S.%f %z", " %H:%M:%S%z"]
UNMISTAKABLE = ["%d.%m.%Y", "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y"]
DAY_FIRST = ["%d/%m/%Y", "%d-%m-%Y"]
MONTH_FIRST = ["%m/%d/%Y", "%m-%d-%Y"]


class AmbiguousTimeError(InputError):
    """The column can be read in two ways. `row` is the first to show it."""

    def __init__(self, row: int, advice: str) -> None:
        super().__init__(advice)
        self.row = row


def time_value(database: Database, column: str, kind: str, time_format: str | None) -> str:
    """NULL for a cell that is no time. `kind` is the column's DuckDB type."""
    text = f"{column}::VARCHAR"
    if kind.startswith(("timestamp", "date")):
        return f"epoch_us({column})"
    if time_format in MICROSECONDS_IN:
        value = _epoch(column, time_format)
        return f"CASE WHEN {value} {YEARS_1_TO_9999} THEN {value} END"
    return _patterned(database, text, time_format) if time_format else _unaided(database, column, text)


def _epoch(column: str, unit: str) -> str:
    if unit == "ns":  # too many digits for a double
        return f"try_cast({column} AS BIGINT) // 1000"
    return f"try_cast(try_cast({column} AS DOUBLE) * {MICROSECONDS_IN[unit]} AS BIGINT)"


def _patterned(database: Database, text: str, pattern: str) -> str:
    value = f"epoch_us(try_strptime({text}, {literal(pattern)}))"
    problem = InputError(
        f"--time-format {pattern!r} is neither a pattern such as '%d/%m/%Y %H:%M' nor one of s, ms, us, ns"
    )
    if "%" not in pattern:
        raise problem
    try:
        database.execute(f"SELECT {value} FROM cells LIMIT 0")
    except duckdb.Error as error:
        raise problem from error
    return f"CASE WHEN {_has_full_year(text)} THEN {value} END" if "%Y" in pattern else value


def _unaided(database: Database, column: str, text: str) -> str:
    """ISO 8601, epoch times, and other dates where the column as a whole leaves no doubt."""
    others = f"(SELECT rowid AS row, {text} AS text FROM cells WHERE {text} NOT LIKE '____-%')"
    _refuse_dates_as_numbers(database, others)
    dates = _date_order(database, others) + UNMISTAKABLE
    size = f"abs(try_cast({column} AS DOUBLE))"
    epochs = " ".join(
        f"WHEN {size} < {limit} THEN {_epoch(column, unit)}" for unit, limit in UNIT_BELOW.items()
    )
    return f"""CASE WHEN regexp_full_match({text}, '{YEAR_FIRST}')
               THEN epoch_us(try_cast({text} AS TIMESTAMPTZ)) {epochs} ELSE {_parsed(text, dates)} END"""


def _refuse_dates_as_numbers(database: Database, cells: str) -> None:
    if first_row(database, f"FROM {cells} WHERE NOT regexp_full_match(text, '{DATE_AS_NUMBER}') LIMIT 1"):
        return
    if first := first_row(database, f"FROM {cells} LIMIT 1"):
        row, text = first
        pattern = "%Y%m%d%H%M%S"[: len(text) - 2]
        raise AmbiguousTimeError(
            row, f"may be a date or an epoch time; give --time-format '{pattern}', s or ms"
        )


def _date_order(database: Database, cells: str) -> list[str]:
    """Day first or month first, whichever reads every cell that the other reads, and more."""
    only_day, only_month, doubtful = first_row(
        database,
        f"""SELECT count_if(by_day NOTNULL AND by_month ISNULL), count_if(by_month NOTNULL AND by_day ISNULL),
                min(row) FILTER (by_day != by_month)
            FROM (SELECT row, {_parsed("text", DAY_FIRST)} AS by_day,
                      {_parsed("text", MONTH_FIRST)} AS by_month
                  FROM {cells} WHERE text LIKE '%/%' OR text LIKE '%-%-%')""",
    )
    if doubtful is not None and bool(only_day) == bool(only_month):
        raise AmbiguousTimeError(
            doubtful, "may have the day or the month first; give --time-format, such as '%d/%m/%Y %H:%M:%S'"
        )
    return MONTH_FIRST if (only_month or 0) > (only_day or 0) else DAY_FIRST


def _parsed(text: str, dates: list[str]) -> str:
    # Given both kinds of pattern in one list, DuckDB applies a row's offset to the rows below that have none.
    plain = [date + clock for date in dates for clock in CLOCKS] + ["%Y%m%dT%H%M%SZ", "%Y%m%dT%H%M%S"]
    zoned = [date + clock for date in dates for clock in ZONED_CLOCKS] + ["%Y%m%dT%H%M%S%z"]
    return f"""CASE WHEN {_has_full_year(text)} THEN
               coalesce(epoch_us(try_strptime({text}, {plain})), epoch_us(try_strptime({text}, {zoned})))
               END"""


def _has_full_year(text: str) -> str:
    """`%Y` alone takes 20 for the year 20."""
    return rf"regexp_matches({text}, '(^|[^.\d]|\d\.\d\d?\.)\d{{4}}')"
