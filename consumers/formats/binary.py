"""Parquet files and NumPy matrices, whose values keep their types."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from consumers.formats.format import Chunk, Format, chunk_rows
from consumers.formats.records import leaf_names
from incdbscan import InputError
from incdbscan.stream import WRAPPERS, NameIndex, Wanted, is_array

PARQUET = b"PAR1"
NUMPY = b"\x93NUMPY"
TYPICAL_ARRAY = 256  # values; to size a chunk before any array is read


class Parquet(Format):
    def __init__(self, path: Path) -> None:
        self._file = pq.ParquetFile(path, pre_buffer=False)
        self.columns = list(leaf_names(self._file.schema_arrow))

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        schema, start = self._file.schema_arrow, 0
        wrappers = [
            field.name for field in schema if field.name in WRAPPERS and pa.types.is_struct(field.type)
        ]
        names = [*wanted.names, *wrappers]
        chosen = [schema[index] for index in NameIndex(schema.names).needed_for(names)]
        size = chunk_rows(sum(TYPICAL_ARRAY if is_array(field.type) else 1 for field in chosen))
        for batch in self._file.iter_batches(size, columns=[field.name for field in chosen]):
            yield Chunk(pa.table(batch), np.arange(start, start := start + len(batch)))


class Matrix(Format):
    """Such as a set of embeddings, as a table with the columns 0, 1 and so on."""

    def __init__(self, path: Path, name: str) -> None:
        try:
            self._matrix = matrix = np.load(path, mmap_mode="r", allow_pickle=False)
        except ValueError as error:
            raise InputError(f"cannot read {name}: {error}") from error
        if matrix.ndim != 2 or not matrix.size or matrix.dtype.kind not in "iuf":
            raise InputError(
                f"{name} holds {matrix.dtype} in the shape {matrix.shape}, not a matrix of numbers"
            )
        self.columns = list(map(str, range(matrix.shape[1])))

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        chosen, size = NameIndex(self.columns).needed_for(wanted.names), chunk_rows(len(self.columns))
        for start in range(0, len(self._matrix), size):
            values = np.ascontiguousarray(self._matrix[start : start + size, chosen].T, np.float64)
            yield Chunk(
                pa.table(list(values), list(map(str, chosen))), np.arange(start, start + values.shape[1])
            )
