"""The columns of a file that one reading needs, as the file spells them."""

from collections.abc import Sequence

from consumers.errors import InputError
from consumers.formats.layout import OPERATION, Layout, Request
from consumers.formats.names import column_index, matches, shown
from consumers.formats.numbers import Spelling, find_spellings
from consumers.formats.source import Source
from consumers.formats.sql import Database, first_row
from consumers.formats.times import AmbiguousTimeError, time_value


class Cells:
    """The named columns of a file, loaded into the table `cells`, with SQL to read them."""

    def __init__(self, source: Source, layout: Layout, database: Database, request: Request) -> None:
        self.source, self.layout, self.database = source, layout, database
        loaded = list(dict.fromkeys(request.columns))
        self.flaws = layout.load(database, request._replace(columns=loaded))
        self.of_column = {column: f"c{index}" for index, column in enumerate(loaded)}
        self.names = {cell: layout.columns[column] for column, cell in self.of_column.items()}
        table = database.table("cells")
        self.kinds = {cell: kind.id for cell, kind in zip(table.columns, table.types, strict=True)}

    def named(self, name: str) -> str:
        return self.of_column[column_index(name, self.layout.columns, self.source.name)]

    def operation(self) -> str | None:
        found = matches(OPERATION, self.layout.columns)
        return self.of_column[found[0]] if found else None

    def spellings(self, cells: Sequence[str]) -> dict[str, Spelling]:
        """For those of the cells that hold text."""
        text = [cell for cell in cells if self.kinds[cell] == "varchar"]
        return find_spellings(self.database, text, self.layout.decimal_comma)

    def numeric_shares(self) -> dict[str, float]:
        """By column name, the share of its rows that hold a number. Empty if there are no rows."""
        spellings = self.spellings(list(self.names))
        cast = {cell: f"try_cast({cell} AS DOUBLE)" for cell in self.names if self.kinds[cell] != "boolean"}
        values = cast | {cell: spelling.value for cell, spelling in spellings.items()}
        counts = ", ".join(
            f"count_if(isfinite({values.get(cell, 'NULL::DOUBLE')}) IS TRUE)" for cell in self.names
        )
        rows, *numbers = first_row(self.database, f"SELECT count(*), {counts} FROM cells")
        return {name: count / rows for name, count in zip(self.names.values(), numbers, strict=True) if rows}

    def time(self, cell: str) -> str:
        try:
            return time_value(self.database, cell, self.kinds[cell], self.source.time_format)
        except AmbiguousTimeError as error:
            raise InputError(self.describe(error.row, cell, str(error))) from None

    def describe(self, row: int, cell: str, problem: str) -> str:
        text, flaw = first_row(self.database, f"SELECT {cell}::VARCHAR, flaw FROM cells WHERE rowid = {row}")
        place = f"{self.layout.place(row)} of {self.source.name}"
        if flaw:
            return f"{place}: {flaw}"
        text = (text or "").strip()
        if text.startswith("[") and text.endswith("]"):
            problem = f"is an array; in JSON or Parquet, name its elements, from {self.names[cell]}.0"
        cause = f"{shown(text)} {problem}" if text else "the value is missing"
        return f"{place}, column {shown(self.names[cell])}: {cause}"
