"""SQL that reads numbers as people write them: 1,234.5 and 1.234,5 and 1 234,5."""

from collections.abc import Sequence
from typing import NamedTuple

from consumers.formats.sql import Database, first_row, literal

SPACES = "'’ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"(\d*|[1-9]\d{{0,2}}([{thousands}{SPACES}]\d{{3}})+)"
    return literal(rf" *[-+−]?{whole}([{decimal}]\d*)?([eE][-+]?\d+)? *")


WITH_POINT = _pattern(".", ",")
WITH_COMMA = _pattern(",", ".")


class Spelling(NamedTuple):
    """How one column of text writes its numbers. `decimal_comma` is None if nothing tells."""

    column: str
    decimal_comma: bool | None

    @property
    def value(self) -> str:
        """NULL for a cell that is no number in this spelling."""
        if self.decimal_comma:
            return self._respelt(WITH_COMMA, thousands=".")
        plain = f"try_cast({self.column} AS DOUBLE)"
        if self.decimal_comma is None:
            return plain
        return f"coalesce({plain}, {self._respelt(WITH_POINT, thousands=',')})"

    @property
    def ambiguous(self) -> str:
        """True for a cell such as `1,234` in a column that does not tell what its comma means."""
        if self.decimal_comma is not None:
            return "false"
        return f"contains({self.column}, ',') AND regexp_full_match({self.column}, {WITH_COMMA})"

    def _respelt(self, pattern: str, thousands: str) -> str:
        digits = f"translate({self.column}, {literal('−' + thousands + SPACES)}, '-')"
        return f"""CASE WHEN regexp_full_match({self.column}, {pattern})
                   THEN try_cast(replace({digits}, ',', '.') AS DOUBLE) END"""


def find_spellings(database: Database, columns: Sequence[str], default: bool | None) -> dict[str, Spelling]:
    """Each column follows most of its cells that can be read in one way only.

    One without such cells follows the other columns, and then the file format's default.
    """
    commas = " OR ".join(f"contains({column}, ',')" for column in columns)
    if not columns or not first_row(database, f"SELECT 1 FROM cells WHERE {commas} LIMIT 1"):
        return {column: Spelling(column, False) for column in columns}
    votes = first_row(database, f"SELECT {', '.join(map(_votes_for_comma, columns))} FROM cells")
    leanings = [vote or sum(votes) for vote in votes]
    return {
        column: Spelling(column, leaning > 0 if leaning else default)
        for column, leaning in zip(columns, leanings, strict=True)
    }


def _votes_for_comma(column: str) -> str:
    return f"""count_if(regexp_full_match({column}, {WITH_COMMA}) IS TRUE)
             - count_if(regexp_full_match({column}, {WITH_POINT}) IS TRUE)"""
