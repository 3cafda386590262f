"""Turns any input into a binary file, or into UTF-8 text with one kind of line end.

DuckDB checks a CSV file strictly only if all its lines end alike, reads a pipe only once, and does not
verify a gzip stream. A copy in a scratch folder settles all three.
"""

import codecs
import errno
import gzip
import shutil
import sys
import zlib
from pathlib import Path
from typing import IO

from consumers.errors import RunError
from consumers.formats.binary import NUMPY, PARQUET
from consumers.formats.source import Source
from incdbscan import InputError

GZIP = b"\x1f\x8b"
UNREADABLE = {
    b"PK\x03\x04": "a spreadsheet or a zip archive",
    b"\xd0\xcf\x11\xe0": "a spreadsheet",
    b"ARROW1": "an Arrow file",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
}
CHUNK = 1 << 20


def stage(source: Source, scratch: Path) -> Path:
    """A regular file with the source's content. Its content decides its format, not its name."""
    try:
        path = _regular_file(source.path, scratch / "piped")
        with path.open("rb") as raw:
            zipped = raw.read(len(GZIP)) == GZIP
        return _unpack(path, zipped, source.name, scratch / "staged")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{source.name} is a damaged or cut gzip file: {error}") from error
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise RunError(f"no room for a copy of {source.name} in {scratch.parent}; set TMPDIR") from error
        raise InputError(f"cannot read {source.name}: {error.strerror}") from error


def _regular_file(name: str, copy: Path) -> Path:
    if name == "-":
        return _copy(sys.stdin.buffer, copy)
    path = Path(name).absolute()
    if path.is_file():
        return path
    with path.open("rb") as pipe:
        return _copy(pipe, copy)


def _unpack(path: Path, zipped: bool, name: str, copy: Path) -> Path:
    opener = gzip.open if zipped else open
    with opener(path, "rb") as content:
        start = content.read(8)
        if start.startswith((PARQUET, NUMPY)):
            content.seek(0)
            return _copy(content, copy) if zipped else path
    for magic, kind in UNREADABLE.items():
        if start.startswith(magic):
            raise InputError(f"{name} is {kind}; save it as CSV, JSON Lines or Parquet")
    encoding = "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    # A byte that is not UTF-8 does no harm in a column that nobody reads. Its mark is refused in the others.
    with (
        opener(path, "rt", encoding=encoding, errors="replace") as text,
        copy.open("w", encoding="utf-8", newline="\n") as target,
    ):
        shutil.copyfileobj(text, target, CHUNK)
    return copy


def _copy(stream: IO[bytes] | gzip.GzipFile, copy: Path) -> Path:
    with copy.open("wb") as target:
        shutil.copyfileobj(stream, target, CHUNK)
    return copy
