"""What Avro and Protobuf share: from a parser of whole batches to the wanted columns, and the flaws."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import numpy as np
import pyarrow as pa

from incdbscan import Ints
from incdbscan.stream import (
    AS_JSON,
    Wanted,
    column_as_json,
    column_finder,
    dicts_to_table,
    is_array,
    row_names,
)

Parser = Callable[[list[bytes]], pa.RecordBatch]  # raises if any one message is bad

HEADER_BYTES = 5  # of Confluent's framing: a zero, and the schema's id
PIECES = 16  # with halves, a batch of bad messages would take two calls for each
MAX_REASON_LENGTH = 200
# A value that its parser cannot convert comes as a struct of one field, whose name tells what it is.
RAW_VALUE = re.compile(r"_raw_(bytes|uuid|nanoseconds|decimal)_(\d+)")
DECIMAL_BYTES = 16
TEXT, UUID = pa.large_string(), pa.binary(16)
COMMON_TYPES = {UUID, *map(pa.type_for_alias, ("string", "f8", "f4", "i8", "i4", "u8", "u4"))}


class Schema(Protocol):
    name: str  # of the format

    def parsers(self, values: list[bytes]) -> Iterable[tuple[Ints, Parser]]:
        """The rows of each type of message among these framed values, and its parser."""


def read_records(
    parse: Parser, values: list[bytes], wanted: Wanted | None
) -> tuple[pa.RecordBatch | None, dict[int, str]]:
    """The `wanted` columns, or all, of the good messages if there are any; and why the others are bad."""

    def attempt(some: list[bytes]) -> pa.RecordBatch | str:
        try:
            return _selected(parse(some), wanted)
        except BaseException as error:
            if isinstance(error, MemoryError) or not _is_failure(error):
                raise
            return (str(error) or type(error).__name__)[:MAX_REASON_LENGTH]

    if not isinstance(table := attempt(values), str):
        return table, {}
    flaws = dict(_flaws(attempt, values, 0, table))
    good = [value for row, value in enumerate(values) if row not in flaws]
    return _selected(parse(good), wanted) if good else None, flaws


def _is_failure(error: BaseException) -> bool:
    """A panic in Rust is no `Exception`, and its class cannot be imported."""
    return isinstance(error, Exception) or type(error).__name__ == "PanicException"


def _flaws(
    attempt: Callable[[list[bytes]], object], values: list[bytes], first: int, reason: str
) -> Iterator[tuple[int, str]]:
    """Splits values that failed together, until each bad one stands alone."""
    if len(values) == 1:
        yield first, reason
        return
    size = -(-len(values) // PIECES)
    for start in range(0, len(values), size):
        if isinstance(outcome := attempt(piece := values[start : start + size]), str):
            yield from _flaws(attempt, piece, first + start, outcome)


def _selected(batch: pa.RecordBatch, wanted: Wanted | None) -> pa.RecordBatch:
    """A field that this version of the schema lacks is null, as it is in JSON."""
    if wanted is None:
        names = list(leaf_names(batch.schema))
        wanted = Wanted(tuple(row_names(names) or names))
    find, absent = column_finder(batch, wanted, "the schema"), pa.nulls(len(batch), TEXT)
    columns = {}
    for name in wanted.names:
        columns[name] = absent if (found := find(name)) is None else _plain(found, name, wanted)
        if found is not None and name in wanted.kept:
            columns[AS_JSON + name] = column_as_json(_converted(found))
    return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))


def leaf_names(fields: Iterable[pa.Field], prefix: str = "") -> Iterator[str]:
    """The fields that are no structs, by dotted name."""
    for field in fields:
        if pa.types.is_struct(field.type) and not _raw_kind(field.type):
            yield from leaf_names(field.type, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name


def _plain(column: pa.Array, name: str, wanted: Wanted) -> pa.Array:
    """The usual types stay in Arrow. Others become what the same values would in JSON."""
    column = column if column.type in COMMON_TYPES else _converted(column)
    kind = column.type.value_type if name in wanted.arrays and is_array(column.type) else column.type
    if kind in COMMON_TYPES:
        column.validate(full=True)  # pyruhvro does not check that text is UTF-8
        return column
    is_time = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
    if pa.types.is_decimal(kind) or (is_time and name not in wanted.verbatim):
        return column
    cells = (cell.decode(errors="replace") if type(cell) is bytes else cell for cell in column.to_pylist())
    return dicts_to_table([{name: cell} for cell in cells], wanted._replace(names=(name,))).column(0).chunk(0)


def _raw_kind(kind: pa.DataType) -> re.Match[str] | None:
    return RAW_VALUE.fullmatch(kind[0].name) if pa.types.is_struct(kind) and kind.num_fields == 1 else None


def _converted(column: pa.Array) -> pa.Array:
    if is_array(column.type) and _raw_kind(column.type.value_type):
        return pa.ListArray.from_arrays(column.offsets, _converted(column.values))
    if not (raw := _raw_kind(column.type)):
        return column
    if raw[1] == "nanoseconds":
        return column.flatten()[0].view(pa.timestamp("ns"))
    data = column.flatten()[0].view(pa.binary())
    if raw[1] == "decimal":
        return _decimals(data, int(raw[2]))
    return data.cast(UUID) if raw[1] == "uuid" else data


def _decimals(data: pa.Array, scale: int) -> pa.Array:
    """From integers in two's complement, the highest byte first."""
    offsets = np.frombuffer(data.buffers()[1], np.int32, len(data) + 1, 4 * data.offset)
    if np.diff(offsets).max(initial=0) > DECIMAL_BYTES:
        raise ValueError(f"a decimal has over {DECIMAL_BYTES} bytes")
    raw = np.append(np.frombuffer(data.buffers()[2], np.int8), np.int8(0))
    starts, places = offsets[:-1, None], offsets[1:, None] - np.arange(1, DECIMAL_BYTES + 1, dtype=np.int32)
    signs = np.where(offsets[1:, None] > starts, raw[starts] >> 7, np.int8(0))
    digits = np.where(places >= starts, raw[np.maximum(places, 0)], signs)
    buffers = [data.is_valid().buffers()[1], pa.py_buffer(digits)]
    return pa.Array.from_buffers(pa.decimal128(38, scale), len(data), buffers)
