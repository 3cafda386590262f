"""One reading of a file: its cells cast, checked and put in order, all before the first row is used."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from consumers.errors import InputError
from consumers.formats.cells import Cells
from consumers.formats.source import SKIP_ADVICE
from consumers.formats.sql import explained, first_row

BATCH_ROWS = 65_536
BATCH_CELLS = 1 << 21


class Check(NamedTuple):
    """A row fails when the SQL `condition` holds; `problem` then says what is wrong with its `column`."""

    condition: str
    column: str
    problem: str


class Rows:
    """The usable rows of `cells`. `values` maps the name of each result to its SQL."""

    def __init__(self, cells: Cells, values: dict[str, str], checks: Sequence[Check]) -> None:
        self._cells, self._values = cells, values
        checks = [Check("flaw IS NOT NULL", "flaw", ""), *checks]
        results = ", ".join(f"{value} AS {name}" for name, value in values.items())
        failed = " ".join(f"WHEN {check.condition} THEN {index}" for index, check in enumerate(checks))
        cells.database.execute(f"""
            CREATE TABLE rows AS SELECT position, {", ".join(values)}, CASE {failed} END AS failed
            FROM (SELECT rowid AS position, *, {results} FROM cells)""")
        self.count, failures = first_row(
            cells.database, "SELECT count(*) - count(failed), count(failed) FROM rows"
        )
        self.skipped = failures + cells.flaws.lines
        self._refuse_if_unusable(checks)
        cells.database.execute("DROP TABLE cells")

    def batches(self) -> Iterator[pa.RecordBatch]:
        """In order of the value `time` if there is one, and otherwise as in the file."""
        size = min(BATCH_ROWS, BATCH_CELLS // len(self._values))
        with explained(self._cells.source.name):
            query = f"SELECT * EXCLUDE (failed) FROM rows WHERE failed IS NULL {self._order()}"
            yield from self._cells.database.sql(query).to_arrow_reader(size)

    def _order(self) -> str:
        if "time" not in self._values:
            return ""
        if first_row(self._cells.database, "FROM rows WHERE time IS NULL AND failed IS NULL LIMIT 1"):
            # A delete without a time comes after every row above it.
            return "ORDER BY coalesce(time, max(time) OVER (ORDER BY position)) NULLS FIRST, position"
        return "ORDER BY time, position"

    def _refuse_if_unusable(self, checks: Sequence[Check]) -> None:
        source = self._cells.source
        if self.skipped and not self.count:
            raise InputError(f"{self._first_problem(checks)} (no row can be used)")
        if self.skipped and not source.skip_bad_rows:
            more = f" ({self.skipped:,} bad rows in all)" if self.skipped > 1 else ""
            raise InputError(self._first_problem(checks) + more + SKIP_ADVICE)
        if not self.count:
            raise InputError(f"{source.name} has no rows")

    def _first_problem(self, checks: Sequence[Check]) -> str:
        cells = self._cells
        if cells.flaws.lines:
            return f"{cells.flaws.place} of {cells.source.name}: {cells.flaws.cause}"
        row, failed = first_row(
            cells.database,
            "SELECT min(position), arg_min(failed, position) FROM rows WHERE failed IS NOT NULL",
        )
        return cells.describe(row, checks[failed].column, checks[failed].problem)
