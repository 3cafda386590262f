"""What the reader needs of a file format."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from consumers.formats.sql import Database

MAX_LINE_BYTES = 2_000_000
OPERATION = "op"  # the column in which `delete` marks a delete


class Flaws(NamedTuple):
    """Lines that are no rows at all: how many, and the first one's place and cause."""

    lines: int = 0
    place: str = ""
    cause: str = ""


class Request(NamedTuple):
    """The columns to load, and what a format should know of them."""

    columns: Sequence[int]
    verbatim: Sequence[int] = ()  # those in which a number must keep its spelling, since it is a name
    numbers: Sequence[int] = ()  # those that will only be cast, and so may keep the spaces around them
    originals: bool = False  # where rows are JSON objects, add each one whole as the column `original`


class Layout(Protocol):
    @property
    def columns(self) -> list[str]:
        """The names of the columns; nested ones are joined with dots."""

    @property
    def decimal_comma(self) -> bool | None:
        """Whether `1,234` has a decimal comma if no other number tells. None if the format leaves it open."""

    def load(self, database: Database, request: Request) -> Flaws:
        """Create the table `cells`, in the file's order, with the requested columns as `c0`, `c1` and so on.

        Text formats give text, and NULL for an empty cell. The column `flaw` is NULL, or says why the whole
        row is unusable.
        """

    def place(self, row: int) -> str:
        """Where the row of `cells` with this `rowid` stands in the file."""
