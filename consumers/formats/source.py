"""A file to read, as the user named it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Source:
    """The path `-` is standard input."""

    path: str
    skip_bad_rows: bool = False

    @property
    def name(self) -> str:
        return "standard input" if self.path == "-" else self.path
