"""JSON from columns. Arrow's kernels build every object, with no Python loop and without the GIL."""

from collections.abc import Mapping, Sequence
from functools import cache

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from incdbscan.stream.texts import TEXT


def words(codes: NDArray[np.integer], vocabulary: Sequence[str]) -> pa.DictionaryArray:
    """Indices into a fixed list of words, none of which needs escaping."""
    return pa.DictionaryArray.from_arrays(codes, _vocabulary(tuple(vocabulary)), safe=False)


def json_objects(fields: Mapping[str, pa.Array | str], end: str) -> pa.Array:
    """An object for each row, followed by `end`. A field given as a plain word is the same in all."""
    pieces, literal = [], "{"
    for name, values in fields.items():
        if isinstance(values, str):
            literal += f'"{name}":"{values}",'
            continue
        before, text, after = _as_text(values)
        pieces += [_scalar(f'{literal}"{name}":{before}'), text]
        literal = f"{after},"
    return pc.binary_join_element_wise(*pieces, _scalar(f"{literal[:-1]}}}{end}"), _scalar(""))


def _as_text(values: pa.Array) -> tuple[str, pa.Array, str]:
    """The values as JSON writes them, between what they all begin and end with."""
    if pa.types.is_dictionary(values.type):
        return '"', values.dictionary_decode(), '"'
    if pa.types.is_timestamp(values.type):
        # A cast gives "2020-03-03 17:20:05.120000", many times faster than strftime.
        spaced = values.cast(pa.timestamp("us")).cast(TEXT)
        return '"', pc.binary_replace_slice(spaced, 10, 11, "T"), 'Z"'
    if values.type == TEXT:
        return '"', _escaped(values), '"'
    text = values.cast(TEXT)
    return "", text.fill_null(_scalar("null")) if text.null_count else text, ""


def _escaped(strings: pa.Array) -> pa.Array:
    data = np.frombuffer(strings.buffers()[2] or b"", np.uint8)
    if not ((data < ord(" ")) | (data == ord('"')) | (data == ord("\\"))).any():
        return strings
    return pa.array([msgspec.json.encode(string)[1:-1] for string in strings.to_pylist()], TEXT)


@cache
def _scalar(text: str) -> pa.Scalar:
    return pa.scalar(text, TEXT)


@cache
def _vocabulary(vocabulary: tuple[str, ...]) -> pa.Array:
    return pa.array(vocabulary, TEXT)
