"""The columns of a file that one reading needs, as the file spells them."""

from collections.abc import Sequence

from consumers.errors import InputError
from consumers.files.layout import Flaws, Layout
from consumers.files.names import column_index, shown
from consumers.files.numbers import Spelling, find_spellings
from consumers.files.source import Source
from consumers.files.sql import Database, first_row
from consumers.files.times import AmbiguousTimeError, time_value


class Cells:
    """The named columns of a file, loaded into the table `cells`, with SQL to read them."""

    def __init__(
        self,
        source: Source,
        layout: Layout,
        database: Database,
        columns: Sequence[int],
        originals: bool = False,
    ) -> None:
        self.source, self.layout, self.database = source, layout, database
        loaded = list(dict.fromkeys(columns))
        self.flaws: Flaws = layout.load(database, loaded, originals)
        self.of_column = {column: f"c{index}" for index, column in enumerate(loaded)}
        self.names = {cell: layout.columns[column] for column, cell in self.of_column.items()}
        table = database.table("cells")
        self.kinds = {cell: kind.id for cell, kind in zip(table.columns, table.types, strict=True)}

    def named(self, name: str) -> str:
        return self.of_column[column_index(name, self.layout.columns, self.source.name)]

    def spellings(self, cells: Sequence[str]) -> dict[str, Spelling]:
        """A column that the file itself types is simply cast."""
        text = [cell for cell in cells if self.kinds[cell] == "varchar"]
        return find_spellings(self.database, text, self.layout.decimal_comma)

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
        cause = f"{shown(text)} {problem}" if text else "the value is missing"
        return f"{place}, column {shown(self.names[cell])}: {cause}"
