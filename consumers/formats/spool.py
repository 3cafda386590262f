"""Keeps tables that may exceed memory in a scratch file."""

import tempfile
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import pyarrow as pa


def spool(tables: Iterable[pa.Table | pa.RecordBatch], scratch: Path) -> list[pa.Table]:
    """The same tables, mapped from the file. Their types may differ."""
    with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as file:
        offsets = [0]
        for table in tables:
            with pa.ipc.new_stream(file, table.schema) as writer:
                writer.write(table)
            offsets.append(file.tell())
    with pa.memory_map(file.name) as mapped:
        return [
            pa.ipc.open_stream(mapped.read_buffer(end - start)).read_all() for start, end in pairwise(offsets)
        ]
