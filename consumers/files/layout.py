"""What the reader needs of a file format."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from consumers.files.sql import Database

MAX_LINE_BYTES = 2_000_000


class Flaws(NamedTuple):
    """Lines that are no rows at all: how many, and the first one's place and cause."""

    lines: int = 0
    place: str = ""
    cause: str = ""


class Layout(Protocol):
    @property
    def columns(self) -> list[str]:
        """The names of the columns; nested ones are joined with dots."""

    @property
    def decimal_comma(self) -> bool | None:
        """Whether `1,234` has a decimal comma if no other number tells. None if the format leaves it open."""

    def load(self, database: Database, columns: Sequence[int], originals: bool = False) -> Flaws:
        """Create the table `cells`, in the file's order, with these columns as `c0`, `c1` and so on.

        Text formats give text, and NULL for an empty cell. The column `flaw` is NULL, or says why the whole
        row is unusable. With `originals`, a format whose rows are JSON objects adds them as `original`.
        """

    def place(self, row: int) -> str:
        """Where the row of `cells` with this `rowid` stands in the file."""
