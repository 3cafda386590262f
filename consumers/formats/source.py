"""A file to read, as the user named it."""

from dataclasses import dataclass

SKIP_ADVICE = "; --skip-bad-rows leaves such rows out"


@dataclass(frozen=True)
class Source:
    """The path `-` is standard input. `time_format` is a strptime pattern, or s, ms, us or ns."""

    path: str
    time_format: str | None = None
    skip_bad_rows: bool = False

    @property
    def name(self) -> str:
        return "standard input" if self.path == "-" else self.path
