"""The files to read, as the user named them."""

import glob
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from incdbscan import InputError

FILE_OPTIONS = ("skip_bad_rows", "encoding", "no_header", "sheet")
SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg", ".sbn", ".sbx", ".qix", ".qpj", ".shp.xml")


@dataclass(frozen=True)
class Source:
    """A path may be a folder or a pattern, and `-` is standard input."""

    path: str
    skip_bad_rows: bool = False
    encoding: str | None = None
    no_header: bool = False
    sheet: str | None = None  # or layer
    more_paths: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        more = f" and {len(self.more_paths):,} more" if self.more_paths else ""
        return ("standard input" if self.path == "-" else self.path) + more

    @property
    def options(self) -> dict[str, Any]:
        """Those that are set, as a config file names them."""
        return {name: value for name in FILE_OPTIONS if (value := getattr(self, name))}

    def files(self) -> list[str]:
        return expand([self.path, *self.more_paths])

    def choose_sheet(self, filled: list[str], noun: str) -> str:
        """Among the sheets or layers that hold something."""
        if self.sheet in filled or (self.sheet is None and len(filled) == 1):
            return self.sheet or filled[0]
        if not filled:
            raise InputError(f"{self.name} has no rows")
        listed = ", ".join(map(repr, filled))
        raise InputError(f"{self.name} has data in the {noun}s {listed}; name one with --{noun}")


def expand(paths: Iterable[str]) -> list[str]:
    """Each file once: in the order named, and within a folder or a pattern by name, with 2 before 10."""
    files: dict[str | Path, str] = {}
    for path in paths:
        if path == "-" or (Path(path).exists() and not Path(path).is_dir()):
            found = [path]
        else:
            matches = [path] if Path(path).is_dir() else glob.glob(path, recursive=True)  # noqa: PTH207
            found = sorted(
                (str(file) for match in matches for file in _data_files(Path(match))), key=_natural
            )
        if not found:
            raise InputError(f"{path} {'holds no files' if Path(path).exists() else 'does not exist'}")
        for file in found:
            files.setdefault(file if file == "-" else Path(file).resolve(), file)
    return list(files.values())


def is_data(path: Path) -> bool:
    """Not hidden, no mark such as `_SUCCESS`, no workbook's lock, and no lesser part of a shapefile."""
    hidden = path.name.startswith((".", "_", "~$")) and "=" not in path.name
    return not hidden and not path.name.lower().endswith(SHAPEFILE_PARTS)


def _data_files(path: Path) -> Iterator[Path]:
    inside = (
        file for file in path.rglob("*") if all(is_data(Path(part)) for part in file.relative_to(path).parts)
    )
    return (file for file in (inside if path.is_dir() else filter(is_data, [path])) if file.is_file())


def _natural(name: str) -> list[str | int]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name))]
