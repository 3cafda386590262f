"""JSON from columns. Arrow's kernels build every object, with no Python loop and without the GIL."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from incdbscan.stream.texts import TEXT

RAW = pa.large_binary()


def words(codes: NDArray[np.integer], vocabulary: Sequence[str]) -> pa.DictionaryArray:
    """Indices into a fixed list of words, none of which needs escaping."""
    return pa.DictionaryArray.from_arrays(codes, _vocabulary(tuple(vocabulary)), safe=False)


def json_objects(fields: Mapping[str, Any], end: str = "") -> pa.Array:
    """An object for each row, followed by `end`. A field is a column, or one `str` of JSON for all."""
    pieces, literal = [], "{"
    for name, values in fields.items():
        literal += f"{_quoted(name)}:"
        if isinstance(values, str):
            literal += f"{values},"
            continue
        before, text, after = ("", json_texts(values), "") if values.null_count else _as_text(values)
        pieces += [scalar(literal + before), text]
        literal = f"{after},"
    return pc.binary_join_element_wise(*pieces, scalar(f"{literal[:-1]}}}{end}"), scalar(""))


def json_texts(values: pa.Array) -> pa.Array:
    """Each value as JSON."""
    before, text, after = _as_text(values)
    if before:
        text = pc.binary_join_element_wise(scalar(before), text, scalar(after), scalar(""))
    return pc.if_else(values.is_valid(), text, scalar("null")) if values.null_count else text


def _as_text(values: pa.Array) -> tuple[str, pa.Array, str]:
    """The values as JSON writes them, between what they all begin and end with. RAW ones are JSON already."""
    kind = values.type
    if pa.types.is_dictionary(kind):
        return '"', values.dictionary_decode(), '"'
    if pa.types.is_timestamp(kind):
        # A cast gives "2020-03-03 17:20:05.120000", many times faster than strftime.
        spaced = values.cast(pa.timestamp("us"), safe=False).cast(TEXT)
        return '"', pc.binary_replace_slice(spaced, 10, 11, "T"), 'Z"'
    if kind == TEXT:
        return '"', _escaped(values), '"'
    if pa.types.is_struct(kind):
        return "", json_objects({field.name: values.field(at) for at, field in enumerate(kind)}), ""
    if pa.types.is_nested(kind):
        lists = values.cast(pa.large_list(kind.value_type))
        return (
            "[",
            pc.binary_join(
                pa.LargeListArray.from_arrays(lists.offsets, json_texts(lists.values)), scalar(",")
            ),
            "]",
        )
    return "", values.view(TEXT) if kind == RAW else values.cast(TEXT), ""


def _escaped(strings: pa.Array) -> pa.Array:
    data = np.frombuffer(strings.buffers()[2] or b"", np.uint8)
    if not ((data < ord(" ")) | (data == ord('"')) | (data == ord("\\"))).any():
        return strings
    special = pc.match_substring_regex(strings, r'[\x00-\x1f"\\]').fill_null(False)
    escaped = [msgspec.json.encode(string)[1:-1] for string in strings.filter(special).to_pylist()]
    return pc.replace_with_mask(strings, special, pa.array(escaped, TEXT))


@cache
def _quoted(name: str) -> str:
    return msgspec.json.encode(name).decode()


@cache
def scalar(text: str) -> pa.Scalar:
    return pa.scalar(text, TEXT)


@cache
def _vocabulary(vocabulary: tuple[str, ...]) -> pa.Array:
    return pa.array(vocabulary, TEXT)
