"""What every file format offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from incdbscan import Ints
from incdbscan.stream import Wanted

MAX_LINE_BYTES = 2_000_000
CHUNK_ROWS = 65_536
CHUNK_CELLS = 1 << 21


class Chunk(NamedTuple):
    table: pa.Table
    rows: Ints  # for `Format.place`


class Format(ABC):
    """One reading of a file. `flaws` counts the lines that are no rows at all; the first is described."""

    name: str  # for messages
    columns: list[str]  # nested ones are joined with dots
    partitions: Sequence[str] = ()  # the columns that come from the names of folders
    lists_all_columns = True
    text_only = False  # whether numbers too come as text
    header_advice = ""  # to add when a column is not found
    decimal: str | None = None  # the mark that the format suggests for a number such as 1,234
    sample: Sequence[str] = ()  # cells of the first rows, from all columns
    flaws = 0
    first_flaw = ""

    @property
    def everything(self) -> list[str]:
        """The names to ask for, to get all that a row holds."""
        return self.columns

    @abstractmethod
    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        """The rows in order, with the columns that the names may mean. CSV gives text."""

    def place(self, row: int) -> str:
        return f"row {row + 1}"

    def file_of(self, row: int) -> tuple["Format", int]:
        """The file that holds a row, and the row's number in it."""
        return self, row

    def note_flaws(self, count: int, first: str) -> None:
        self.flaws, self.first_flaw = self.flaws + count, self.first_flaw or first


def chunk_rows(columns: int) -> int:
    return max(1, min(CHUNK_ROWS, CHUNK_CELLS // max(columns, 1)))
