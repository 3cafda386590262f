"""SQL that reads a column of times as microseconds since 1970, in UTC."""

import itertools

import duckdb

from consumers.errors import InputError
from consumers.formats.sql import Database, first_row, literal
from consumers.pipeline.spans import EPOCH_UNIT_BELOW

MICROSECONDS_IN = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
YEARS_1_TO_9999 = "BETWEEN -62135596800000000 AND 253402300799999999"

# A cast alone would take 03/04/20 for the year 3, and BST for Bangladesh.
YEAR_FIRST = r"\d{4}[-/]\d\d?[-/]\d\d?([T ]\d\d?:[\d:.]+(Z|[-+][\d:]+| UTC| GMT| \w+/[\w/-]+)?)?"
DATE_AS_NUMBER = r"(19|20)\d\d(0[1-9]|1[012])[0-3]\d(\d{4}|\d{6})?"
SPREADSHEET_DAY = r"[345]\d{4}([.,]\d*)?"  # 1982 to 2064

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
    cells = f"(SELECT rowid AS row, {text} AS text FROM cells WHERE {text} IS NOT NULL)"
    others = f"(FROM {cells} WHERE text NOT LIKE '____-%')"
    _refuse_dates_as_numbers(database, others)
    dates = _date_order(database, others) + UNMISTAKABLE
    size = f"abs(try_cast({column} AS DOUBLE))"
    epochs = (
        f"WHEN {size} < {limit} THEN {_epoch(column, unit)}" for unit, limit in EPOCH_UNIT_BELOW.items()
    )
    return f"""CASE WHEN regexp_full_match({text}, '{YEAR_FIRST}')
                    THEN epoch_us(try_cast({text} AS TIMESTAMPTZ))
                    {" ".join(epochs)}
                    WHEN {_has_full_year(text)} THEN {_parsed(database, cells, text, dates)} END"""


def _refuse_dates_as_numbers(database: Database, cells: str) -> None:
    """A column in which every number looks like a date may well hold no epoch times."""
    first = first_row(database, f"FROM {cells} LIMIT 1")
    if not first:
        return
    row, text = first
    pattern = "%Y%m%d%H%M%S"[: len(text) - 2]
    doubts = {
        DATE_AS_NUMBER: f"may be a date or an epoch time; give --time-format '{pattern}', s or ms",
        SPREADSHEET_DAY: "may be a spreadsheet's day number; save it as a date, or give --time-format s",
    }
    for shape, advice in doubts.items():
        if not first_row(database, f"FROM {cells} WHERE NOT regexp_full_match(text, '{shape}') LIMIT 1"):
            raise AmbiguousTimeError(row, advice)


def _date_order(database: Database, cells: str) -> list[str]:
    """Day first or month first, if the numbers above 12 all stand in the same place."""
    day_first, month_first, doubtful = first_row(
        database,
        rf"""SELECT bool_or(a > 12), bool_or(b > 12), min(row) FILTER (a != b AND a <= 12 AND b <= 12)
             FROM (SELECT row, try_cast(parts.a AS INT) AS a, try_cast(parts.b AS INT) AS b
                   FROM (SELECT row, regexp_extract(text, '^(\d+)[-/](\d+)[-/]\d{{4}}', ['a', 'b']) AS parts
                         FROM {cells} WHERE text LIKE '%/%' OR text LIKE '%-%-%'))""",
    )
    if doubtful is not None and day_first == month_first:
        raise AmbiguousTimeError(
            doubtful, "may have the day or the month first; give --time-format, such as '%d/%m/%Y %H:%M:%S'"
        )
    return MONTH_FIRST if month_first and not day_first else DAY_FIRST


def _parsed(database: Database, cells: str, text: str, dates: list[str]) -> str:
    """The pattern of the first cell is tried first, since each failed try costs as much as a success."""
    # Given both kinds of pattern in one list, DuckDB applies a row's offset to the rows below that have none.
    plain = [date + clock for date in dates for clock in CLOCKS] + ["%Y%m%dT%H%M%SZ", "%Y%m%dT%H%M%S"]
    zoned = [date + clock for date in dates for clock in ZONED_CLOCKS] + ["%Y%m%dT%H%M%S%z"]
    tries = ", ".join(f"try_strptime(text, '{pattern}') IS NOT NULL" for pattern in plain + zoned)
    fits = first_row(database, f"SELECT {tries} FROM (FROM {cells} LIMIT 1)")
    usual = list(itertools.compress(plain + zoned, fits))[:1]
    values = (f"epoch_us(try_strptime({text}, {patterns}))" for patterns in (usual, plain, zoned) if patterns)
    return f"coalesce({', '.join(values)})"


def _has_full_year(text: str) -> str:
    """`%Y` alone takes 20 for the year 20."""
    return rf"regexp_matches({text}, '(^|[^.\d]|\d\.\d\d?\.)\d{{4}}')"
