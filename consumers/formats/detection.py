"""Tells a file's format by its content."""

from collections.abc import Sequence
from pathlib import Path

from consumers.formats.binary import NUMPY, PARQUET, Matrix, Parquet
from consumers.formats.delimited import Delimited
from consumers.formats.format import Format
from consumers.formats.json_objects import JsonFile
from incdbscan import InputError

HEAD_BYTES = 1 << 16


def detect_format(path: Path, name: str, wanted: Sequence[str], scratch: Path) -> Format:
    """`path` is a staged file. The `wanted` names tell a header from a title above it."""
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if head.startswith((PARQUET, NUMPY)):
        return Parquet(path) if head.startswith(PARQUET) else Matrix(path, name)
    if b"\0" in head.partition(b"\n")[0]:
        raise InputError(f"{name} is not CSV, JSON Lines or Parquet; if it is text, save it as UTF-8")
    start = b"".join(head.split())
    if not start.strip(b'",;|'):
        raise InputError(f"{name} is empty")
    in_array = start.startswith((b"[{", b"[]"))
    if in_array or start.startswith(b"{") or name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson")):
        return JsonFile(path, name, in_array, scratch)
    return Delimited(path, name, wanted, scratch)
