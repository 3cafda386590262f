"""Tells a file's format by its content."""

import re
from collections.abc import Sequence
from pathlib import Path

from consumers.formats import signatures
from consumers.formats.binary import Matrix, Parquet
from consumers.formats.delimited import Delimited
from consumers.formats.format import Format
from consumers.formats.geographic import GeographicFile
from consumers.formats.json_objects import JsonFile
from consumers.formats.source import Source
from consumers.formats.workbook import Workbook
from incdbscan import InputError

JSON_LINES_NAME = re.compile(r".*\.(jsonl|ndjson)(\.(gz|zst|bz2|xz|zip))?", re.IGNORECASE)
FEATURE_COLLECTION = re.compile(rb'(?=.*?"type":"Feature(Collection)?")\{.*?"features":\[[{\]]')


def detect_format(path: Path, source: Source, wanted: Sequence[str], scratch: Path) -> Format:
    """`path` is the staged `source`. The `wanted` names tell a header from a title above it."""
    with path.open("rb") as file:
        head, name = file.read(signatures.HEAD_BYTES), source.name
    if head.startswith((signatures.PARQUET, signatures.NUMPY)):
        return Parquet(path, name, scratch) if head.startswith(signatures.PARQUET) else Matrix(path, name)
    if head.startswith((signatures.ZIP, signatures.OLD_WORKBOOK)):
        return Workbook(path, source, wanted, scratch)
    if head.startswith((signatures.SHAPEFILE, signatures.SQLITE)) or signatures.GPX.match(head):
        return GeographicFile(path, source, head, scratch)
    if b"\0" in head.partition(b"\n")[0]:
        raise InputError(f"{name} is not CSV, JSON Lines or Parquet; if it is text, give its --encoding")
    start = b"".join(head.split())
    if not start.strip(b'",;|'):
        raise InputError(f"{name} is empty")
    if start.startswith((b"[{", b"[]")):
        return JsonFile(path, name, "object", scratch)
    if start.startswith(b"{") or JSON_LINES_NAME.fullmatch(name):
        return JsonFile(path, name, "feature" if FEATURE_COLLECTION.match(start) else "line", scratch)
    return Delimited(path, source, wanted, scratch)
