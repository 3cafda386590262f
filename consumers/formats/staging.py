"""Turns any input into a binary file, or into UTF-8 text with one kind of line end.

DuckDB checks a CSV file strictly only if all its lines end alike, reads a pipe only once, and does not
verify a gzip stream. A copy in a scratch folder settles all three.
"""

import bz2
import codecs
import errno
import gzip
import io
import lzma
import shutil
import sys
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from consumers.errors import RunError
from consumers.formats.signatures import BINARY, HEAD_BYTES, ZIP, refuse_other_formats
from consumers.formats.source import SHAPEFILE_PARTS, Source, is_data
from incdbscan import InputError

Opener = Callable[[], Any]  # gives a binary stream

PACKINGS: dict[bytes, tuple[str, Callable[[Path], Any]]] = {
    b"\x1f\x8b": ("gzip", gzip.open),
    b"\x28\xb5\x2f\xfd": ("Zstandard", lambda path: pa.input_stream(path, "zstd")),
    b"\xfd7zXZ": ("xz", lzma.open),
    **{b"BZh%d1AY" % level: ("bzip2", bz2.open) for level in range(1, 10)},
}
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)
CHUNK = 1 << 20
# Past this size, a file may unpack to at most so many times its own. Real data reaches about 20.
ALWAYS_UNPACKED_BYTES, MAX_UNPACKED_RATIO = 100_000_000, 200


def stage(source: Source, folder: Path) -> Path:
    """A regular file with the content of one file, which decides its format. `folder` is empty."""
    packing = None
    try:
        path = _regular_file(source.path, folder / "piped")
        with path.open("rb") as raw:
            start = raw.read(8)
        limit = max(ALWAYS_UNPACKED_BYTES, MAX_UNPACKED_RATIO * path.stat().st_size)
        if start.startswith(ZIP):
            packing = "zip"
            with zipfile.ZipFile(path) as archive:
                return _unzip(archive, source, folder, limit) or path
        if start.startswith(BINARY):
            return path
        packing, opener = next(
            (found for magic, found in PACKINGS.items() if start.startswith(magic)), (None, _open_bytes)
        )
        return _unpack(partial(opener, path), source, folder / "staged", limit)
    except DAMAGE as error:
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise RunError(f"no room for a copy of {source.name} in {folder}; set TMPDIR") from error
        if packing:
            raise InputError(f"{source.name} is a damaged or cut {packing} file: {error}") from error
        raise InputError(f"cannot read {source.name}: {getattr(error, 'strerror', error)}") from error


def _open_bytes(path: Path) -> Any:
    return path.open("rb")


def _regular_file(name: str, copy: Path) -> Path:
    if name != "-" and Path(name).is_file():
        return Path(name).absolute()
    with copy.open("wb") as target:
        if name == "-":
            shutil.copyfileobj(sys.stdin.buffer, target, CHUNK)
        else:
            with Path(name).open("rb") as pipe:
                shutil.copyfileobj(pipe, target, CHUNK)
    return copy


def _unzip(archive: zipfile.ZipFile, source: Source, folder: Path, limit: int) -> Path | None:
    """Its one file, or its one shapefile. None for a workbook, which is read as it is."""
    members = [member for member in archive.infolist() if not member.is_dir()]
    if sum(member.file_size for member in members) > limit:
        raise _too_large(source, limit)
    try:
        if not WORKBOOK_PARTS.isdisjoint(archive.namelist()):
            if damaged := archive.testzip():  # which also shows that the sizes above are true
                raise zipfile.BadZipFile(f"{damaged} fails its check")
            return None
        names = [member.filename for member in members if is_data(Path(member.filename))]
        names = [name for name in names if name.lower().endswith(".shp")] or names
        if len(names) != 1:
            raise InputError(f"{source.name} holds {len(names):,} files; unpack it, and name those to read")
        for member in members:
            part = Path(member.filename)
            if part.suffix.lower() in SHAPEFILE_PARTS and part.with_suffix("") == Path(names[0]).with_suffix(
                ""
            ):
                (folder / f"staged{part.suffix.lower()}").write_bytes(archive.read(member))
        return _unpack(partial(archive.open, names[0]), source, folder / "staged", limit)
    except RuntimeError as error:  # a password, or a rare kind of compression
        raise InputError(f"cannot unpack {source.name}: {error}") from error


def _unpack(opener: Opener, source: Source, copy: Path, limit: int) -> Path:
    with opener() as content:
        start = content.read(HEAD_BYTES)
    refuse_other_formats(start, source.name)
    if start.startswith(ZIP):
        raise InputError(f"{source.name} holds a workbook or another archive; unpack it first")
    with opener() as content, copy.open("wb") as target:
        chunks = iter(partial(content.read, CHUNK), b"")
        if not start.startswith(BINARY):
            # A byte that is no text does no harm in a column that nobody reads, and is refused in the others.
            text = io.TextIOWrapper(content, _encoding(start, source), errors="replace")
            chunks = map(str.encode, iter(partial(text.read, CHUNK), ""))
        for chunk in chunks:
            if target.write(chunk) and target.tell() > limit:
                raise _too_large(source, limit)
    return copy


def _encoding(start: bytes, source: Source) -> str:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8-sig" if start.startswith(codecs.BOM_UTF8) else source.encoding or "utf-8"


def _too_large(source: Source, limit: int) -> InputError:
    return InputError(
        f"{source.name} unpacks to over {limit:,} bytes, and over {MAX_UNPACKED_RATIO} times its size; "
        "if you trust it, unpack it yourself"
    )
