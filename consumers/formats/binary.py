"""Parquet files and NumPy matrices, whose values keep their types."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from consumers.formats.format import Chunk, Format, chunk_rows
from consumers.formats.geometry import as_geojson, is_projected
from consumers.formats.records import leaf_names
from incdbscan import InputError
from incdbscan.stream import PROPERTIES, WRAPPERS, NameIndex, Wanted, is_array

TYPICAL_ARRAY = 256  # values; to size a chunk before any array is read


class Parquet(Format):
    def __init__(self, path: Path, name: str, scratch: Path) -> None:
        self.name, self._path, self._scratch, self._schema = name, path, scratch, pq.read_schema(path)
        self._geometries = _geometries(self._schema, name)
        self.columns = [
            leaf
            for field in self._schema
            for leaf in ([field.name] if field.name in self._geometries else leaf_names([field]))
        ]

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        schema, start, outer = self._schema, 0, {*WRAPPERS, PROPERTIES}
        wrappers = [field.name for field in schema if field.name in outer and pa.types.is_struct(field.type)]
        chosen = [schema[index] for index in NameIndex(schema.names).needed_for([*wanted.names, *wrappers])]
        size = chunk_rows(sum(TYPICAL_ARRAY if is_array(field.type) else 1 for field in chosen))
        with pq.ParquetFile(self._path, pre_buffer=False) as file:
            for batch in file.iter_batches(size, columns=[field.name for field in chosen]):
                for name in self._geometries.keys() & batch.schema.names:
                    column = as_geojson(batch[name], self._geometries[name], self._scratch)
                    batch = batch.set_column(batch.schema.get_field_index(name), name, column)
                yield Chunk(pa.table(batch), np.arange(start, start := start + len(batch)))


def _geometries(schema: pa.Schema, name: str) -> dict[str, bool]:
    """GeoParquet's columns of geometries, and whether each is projected."""
    try:
        columns = json.loads((schema.metadata or {}).get(b"geo", '{"columns": {}}'))["columns"]
        readable = {column for column in columns if columns[column]["encoding"] in ("WKB", "point")}
        return {column: is_projected(str(columns[column].get("crs"))) for column in readable}
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{name} has damaged GeoParquet metadata: {error!r}") from error


class Matrix(Format):
    """Such as a set of embeddings, as a table with the columns 0, 1 and so on."""

    def __init__(self, path: Path, name: str) -> None:
        self.name = name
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
