"""Kept fields. An event's are one text: each value as JSON, and between them a mark that JSON never holds."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from incdbscan.stream.encoding import json_texts, scalar
from incdbscan.stream.texts import TEXT, Texts

AS_JSON = "\0json:"  # before the name of a column that has a kept field's values as JSON
BETWEEN = "\x1f"
MAX_KEPT_BYTES = 50_000  # a record must fit in a message
NUMBER = r"^-?(0|[1-9]\d{0,14})([%s]\d+)?([eE][-+]?\d\d?)?$"  # longer integers are names


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return (
        None
        if str(value) in ("NaT", "<NA>")
        else value.isoformat()
        if hasattr(value, "isoformat")
        else str(value)
    )


_encode = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number").encode


def value_as_json(value: Any) -> bytes:
    """What JSON cannot hold is kept as text."""
    try:
        return _encode(value)
    except (UnicodeEncodeError, TypeError, RecursionError, OverflowError):
        return _encode(
            value.encode(errors="replace").decode() if isinstance(value, str) else type(value).__name__
        )


def values_as_json(values: Sequence[Any]) -> pa.Array:
    return pa.array(list(map(value_as_json, values)), TEXT)


def column_as_json(column: pa.Array) -> pa.Array:
    kind = column.type
    if pa.types.is_floating(kind) and kind != pa.float16():
        return json_texts(pc.if_else(pc.is_finite(column), column, None))
    if kind in (TEXT, pa.string()):
        return json_texts(column.cast(TEXT))
    if kind == pa.binary(16):
        column = pa.ExtensionArray.from_storage(pa.uuid(), column)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_timestamp(kind):
        return json_texts(column)
    return values_as_json(column.to_pylist())


def _cells_as_json(column: pa.Array, comma: bool) -> pa.Array:
    """For a format that has only text. A cell that is spelt as JSON spells a number is one."""
    cells = column.cast(TEXT)
    numbers = pc.match_substring_regex(cells, NUMBER % (".," if comma else ".")).fill_null(False)
    return pc.if_else(numbers, pc.replace_substring(cells, ",", "."), json_texts(cells))


def of_columns(
    find: Callable[[str], pa.Array | None], names: Sequence[str], count: int, typed: bool, comma: bool
) -> Texts:
    """`comma` says that the numbers of a table that is not `typed` have decimal commas."""

    def as_json(name: str) -> pa.Array:
        if (ready := find(AS_JSON + name)) is not None:
            return ready
        if (column := find(name)) is None:
            return pa.repeat(scalar("null"), count)
        return column_as_json(column) if typed else _cells_as_json(column, comma)

    return _joined(list(map(as_json, names)))


def of_dict(event: dict[str, Any], names: Sequence[str]) -> bytes:
    """Raises KeyError unless it has the names as they are spelt."""
    return BETWEEN.encode().join([value_as_json(event[name]) for name in names])


def _joined(columns: Sequence[pa.Array]) -> Texts:
    return Texts.of(pc.binary_join_element_wise(*columns, scalar(BETWEEN)))


def parted(kept: pa.Array, count: int) -> list[pa.Array]:
    """Each field's values as JSON. An empty text has null for all."""
    if pc.min(pc.binary_length(kept)).as_py() == 0:
        kept = pc.if_else(pc.equal(kept, scalar("")), scalar(BETWEEN.join(["null"] * count)), kept)
    parts = pc.split_pattern(kept, BETWEEN) if count > 1 else None
    return [kept] if parts is None else [pc.list_element(parts, at) for at in range(count)]


def as_text(values: pa.Array) -> pa.Array:
    """From JSON to a column of one type: strings lose their quotes, and the rest is spelt as in JSON."""
    quoted = pc.starts_with(values, '"')
    texts = pc.if_else(quoted, pc.utf8_slice_codeunits(values, 1, -1), values)
    escaped = pc.and_(quoted, pc.match_substring(values, "\\"))
    if escaped.true_count:
        decoded = list(map(msgspec.json.decode, values.filter(escaped).to_pylist()))
        texts = pc.replace_with_mask(texts, escaped, pa.array(decoded, TEXT))
    return pc.if_else(pc.equal(values, scalar("null")), None, texts)


def rearranged(kept: Texts | None, count: int, before: Sequence[str], after: Sequence[str]) -> Texts | None:
    """For `count` events, under another setting `keep`. A new field is null."""
    if list(before) == list(after) or not after:
        return kept if after else None
    columns = dict(zip(before, parted(kept.to_arrow(), len(before)), strict=True)) if kept and before else {}
    nulls = pa.repeat(scalar("null"), count)
    return _joined([columns.get(name, nulls) for name in after])
