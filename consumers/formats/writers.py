"""Writes records and tables as JSON Lines, CSV, TSV or Parquet. A file is replaced only on success."""

import functools
import gzip
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

import msgspec
import pyarrow as pa
import pyarrow.parquet

from consumers.formats.delimited_writer import delimited_writer
from incdbscan import InputError, Records, draft_of

FORMATS = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
}
SEPARATORS = {"csv": ",", "tsv": "\t"}
BATCH_ROWS = 65_536

AnyPath = str | Path
WriteTable = Callable[[pa.Table], object]


@contextmanager
def open_records(path: AnyPath | None) -> Iterator[Callable[[Records], None]]:
    """A function that writes records. The extension gives the format; no path or `-` is standard output."""
    schemas: list[pa.Schema] = []  # the last one; it depends on the events, since a feature may be an array
    with _opened(path) as (stream, write_rows):

        def write(records: Records) -> None:
            schemas[:] = [records.schema] if write_rows else []
            for piece in records.pieces() if len(records) else ():
                write_rows(piece.to_arrow()) if write_rows else stream.write(piece.to_json_lines())
            _start_syncing(stream)

        yield write
        if write_rows and schemas:
            write_rows(schemas[0].empty_table())  # a file with no records has its columns too


def _start_syncing(stream: IO[bytes]) -> None:
    """Linux then writes to the disk in the background, which shortens the wait at the end."""
    with suppress(AttributeError, OSError):  # another system, or no file
        os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def write_table(path: AnyPath | None, table: pa.Table) -> None:
    with _opened(path) as (stream, write_rows):
        if write_rows is not None:
            write_rows(table)
            return
        for batch in table.to_batches(BATCH_ROWS):
            stream.write(msgspec.json.Encoder().encode_lines(batch.to_pylist()))


def check_writable(path: AnyPath) -> None:
    target = Path(path)
    if str(path) == "-" or is_stream(target):
        return
    folder = target.resolve().parent
    if target.is_dir() or not folder.is_dir():
        problem = "it is a folder" if target.is_dir() else f"there is no folder {folder}"
        raise InputError(f"cannot write {path}: {problem}")
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write {path}: no permission for {folder}")


def replacing(path: AnyPath) -> AbstractContextManager[Path]:
    """A path to write to, which takes the place of `path` if the block succeeds."""
    check_writable(path)
    return nullcontext(Path(path)) if is_stream(Path(path)) else draft_of(path)


def is_stream(path: Path) -> bool:
    """Pipes and devices such as /dev/null are written to, never replaced."""
    return path.parent == Path("/dev") or path.is_fifo() or path.is_char_device()


def is_geojson(path: AnyPath) -> bool:
    return str(path).lower().endswith(".geojson")


def table_format(path: AnyPath) -> str:
    suffix = Path(str(path).lower().removesuffix(".gz")).suffix
    if suffix in FORMATS:
        return FORMATS[suffix]
    if str(path) == "-" or is_stream(Path(path)):
        return "jsonl"
    raise InputError(f"cannot tell the format of {path}; end its name in .jsonl, .csv, .tsv or .parquet")


@contextmanager
def _opened(path: AnyPath | None) -> Iterator[tuple[IO[bytes], WriteTable | None]]:
    """The stream, and a function that writes tables to it unless the format is JSON Lines."""
    if path is None or str(path) == "-":
        yield sys.stdout.buffer, None
        sys.stdout.buffer.flush()
        return
    kind = table_format(path)
    with ExitStack() as stack:
        stream: Any = stack.enter_context(stack.enter_context(replacing(path)).open("wb"))
        if str(path).lower().endswith(".gz"):
            # No name or time in the header, so that two runs give the same bytes.
            stream = stack.enter_context(gzip.GzipFile("", "wb", compresslevel=1, fileobj=stream, mtime=0))

        @functools.cache
        def writer_for(schema: pa.Schema) -> WriteTable:
            if kind != "parquet":
                return delimited_writer(stream, schema, SEPARATORS[kind])
            write: WriteTable = stack.enter_context(pyarrow.parquet.ParquetWriter(stream, schema)).write_table
            return write

        yield stream, None if kind == "jsonl" else lambda table: writer_for(table.schema)(table)
