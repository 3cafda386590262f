"""Named fields as Arrow columns, from a table, a data frame or a list of dicts.

A name may be spelt in another case, and `a.b` may be `b` inside `a`, or an array's element. A time
`a,b` may be `a` and `b` joined. Each dict is searched on its own, so its neighbours in a batch never change
what is found in it.
"""

import functools
import math
import numbers
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from itertools import chain, repeat
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from incdbscan.stream.debezium import WRAPPERS, Finder, flat_columns, flat_objects
from incdbscan.stream.geojson import are_features, flat_feature, flat_feature_columns
from incdbscan.stream.kept import AS_JSON, values_as_json
from incdbscan.stream.names import NameIndex, element_index, nestings, parts_of
from incdbscan.stream.texts import TEXT

NOT_TEXT = "\N{REPLACEMENT CHARACTER}"  # marks what no id may be, as it marks bytes that are not UTF-8
ARRAYS = (list, tuple, np.ndarray)


class Wanted(NamedTuple):
    """The fields to read."""

    names: tuple[str, ...]
    verbatim: Collection[str] = ()  # those in which a number is a name, so that 1.1 and 1.10 differ
    arrays: Collection[str] = ()  # those that may hold an array
    kept: Collection[str] = ()  # those that a format also gives as JSON, if a column would lose their types

    def parts(self, name: str) -> list[str]:
        """Only a time may be spread over several fields."""
        return [] if name in self.arrays or name in self.verbatim or name in self.kept else parts_of(name)


def is_array(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def is_text(kind: pa.DataType) -> bool:
    return kind in (TEXT, pa.string(), pa.string_view())


def column_finder(table: pa.Table | pa.RecordBatch, wanted: Wanted, source: str) -> Finder:
    """Finds a table's columns by name, also those inside Debezium's envelopes and GeoJSON's features."""
    names = table.schema.names
    find = functools.partial(find_column, NameIndex(names, source), table.column)
    flat = flat_feature_columns(find) if are_features(names) else find
    return joining(flat if WRAPPERS.isdisjoint(names) else flat_columns(flat, wanted.verbatim), wanted)


def joining(find: Finder, wanted: Wanted) -> Finder:
    """Also finds `Date,Time`, if no column has that name."""

    def find_joined(name: str) -> pa.Array | None:
        parts = list(map(find, wanted.parts(name))) if (column := find(name)) is None else []
        return _joined(parts) if parts and all(part is not None for part in parts) else column

    return find_joined


def _joined(parts: Sequence[pa.Array]) -> pa.Array:
    """With spaces between them. Workbooks and frames give a date the time 00:00:00, which is dropped."""
    texts = [
        pa.nulls(len(part), TEXT) if pa.types.is_nested(part.type) else part.cast(TEXT) for part in parts
    ]
    texts[0] = pc.replace_substring_regex(texts[0], r"[T ]00:00:00(\.0*)?Z?$", "")
    return pc.binary_join_element_wise(*texts, pa.scalar(" ", TEXT))


def find_column(names: NameIndex, column_at: Callable[[int], Any], name: str) -> pa.Array | None:
    """Among a table's columns, or the fields of a column of structs."""
    if (index := names.find(name)) is not None:
        column = column_at(index)
        column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        if pa.types.is_dictionary(column.type):
            return _without_views(column.dictionary).take(column.indices)
        return _without_views(column)
    for outer, inner in nestings(name):
        column = find_column(names, column_at, outer) if names.alike(outer) else None
        element = element_index(first := inner.partition(".")[0])
        if column is not None and pa.types.is_struct(column.type):
            inside = NameIndex(column.type.names, repr(outer))
            return find_column(inside, functools.partial(_struct_field, column), inner)
        if column is not None and pa.types.is_map(column.type) and is_text(column.type.key_type):
            return pc.map_lookup(column, pa.scalar(inner, column.type.key_type), "last")
        if column is not None and is_array(column.type) and element is not None:
            elements = pc.list_slice(column, element, element + 1, return_fixed_size_list=True).values
            return find_column(NameIndex([first]), [elements].__getitem__, inner)
    return None


def _without_views(column: pa.Array) -> pa.Array:
    """Polars gives text as views, which few of Arrow's functions take."""
    return column.cast(TEXT) if column.type == pa.string_view() else column


def _struct_field(structs: pa.Array, index: int) -> pa.Array:
    """Null where the struct is. Arrow's own way aborts the process if the field is a union."""
    field = structs.field(index)
    if not structs.null_count:
        return field
    if pa.types.is_union(field.type):
        return field.take(pc.if_else(structs.is_valid(), np.arange(len(structs)), None))
    return pc.struct_field(structs, [index])


def frame_column(frame: Any, names: NameIndex, wanted: Wanted, name: str) -> pa.Array | None:
    """From a pandas frame, of which only the columns in use need types that Arrow knows."""
    column, name = name, name.removeprefix(AS_JSON)
    index = next(iter(names.needed_for([name])), None) if (flat := names.find(name)) is None else flat
    series = None if index is None else frame.iloc[:, index]
    if series is not None and series.dtype == object:
        objects = [{series.name: value} for value in series.where(series.notna(), None).tolist()]
        return dicts_to_table(objects, wanted._replace(names=(name,))).column(column).combine_chunks()
    if column != name:
        return None
    if series is not None and name in wanted.verbatim and series.dtype.kind == "f" and series.hasnans:
        series = series.convert_dtypes()  # pandas makes floats of integers that have gaps
    return find_column(names, lambda _: pa.array(series), name)


def dicts_to_table(
    objects: Sequence[dict[Any, Any]],
    wanted: Wanted,
    as_written: Callable[[], Sequence[dict[Any, Any]]] | None = None,
) -> pa.Table:
    """A column for each name. `as_written` gives the same objects with fractions as text."""
    fields, columns = _flat_fields(objects, wanted), {}
    for name in wanted.names:
        if parts := wanted.parts(name):
            whole, *pieces = (to_column(fields.values(each), verbatim=True) for each in (name, *parts))
            columns[name] = pc.coalesce(whole.cast(TEXT), _joined(pieces))
            continue
        if "." not in name and not fields.names.alike(name) and name not in wanted.kept:
            columns[name] = pa.nulls(len(objects), TEXT)
            continue
        values, verbatim = fields.values(name), name in wanted.verbatim
        if name in wanted.kept:
            columns[AS_JSON + name] = values_as_json(values)
        if as_written and verbatim and float in set(map(type, values)):
            pairs = zip(values, _flat_fields(as_written(), wanted).values(name), strict=True)
            values = [written if type(value) is float else value for value, written in pairs]
        columns[name] = to_column(values, verbatim, arrays=not verbatim and name in wanted.arrays)
    return pa.table(columns)


def _flat_fields(objects: Sequence[dict[Any, Any]], wanted: Wanted) -> "_Fields":
    if are_features((fields := _Fields(objects)).keys):
        fields = _Fields(objects := list(map(flat_feature, objects)))
    if WRAPPERS.isdisjoint(fields.keys):
        return fields
    return _Fields(flat_objects(objects, wanted.verbatim, lambda rows, name: _Fields(rows).values(name)))


class _Fields:
    def __init__(self, objects: Sequence[dict[Any, Any]]) -> None:
        self._objects, self.keys = objects, list(set().union(*objects))
        self.names = NameIndex(self.keys)
        self._inner: dict[str, _Fields] = {}

    def values(self, name: str) -> list[Any]:
        """None where an object does not have the field."""
        values = self._flat_values(name)
        for outer, inner in nestings(name):
            if self.names.alike(outer):
                if outer not in self._inner:
                    self._inner[outer] = _Fields(list(map(_as_object, self._flat_values(outer))))
                pairs = zip(values, self._inner[outer].values(inner), strict=True)
                values = [nested if flat is None else flat for flat, nested in pairs]
        return values

    def _flat_values(self, name: str) -> list[Any]:
        keys = [self.keys[index] for index in self.names.alike(name)]
        if len(keys) <= 1:
            return (
                list(map(dict.get, self._objects, repeat(keys[0]))) if keys else [None] * len(self._objects)
            )
        alike = set(keys)
        return [each[name] if name in each else _only_value(each, alike) for each in self._objects]


def _as_object(value: Any) -> dict[Any, Any]:
    if isinstance(value, ARRAYS):
        return dict(enumerate(value))
    return value if type(value) is dict else dict(value) if isinstance(value, Mapping) else {}


def _only_value(fields: dict[Any, Any], keys: set[Any]) -> Any:
    found = [fields[key] for key in fields if key in keys]
    return f"{NOT_TEXT} given {len(found)} times" if len(found) > 1 else next(iter(found), None)


def to_column(values: list[Any], verbatim: bool = False, arrays: bool = False) -> pa.Array:
    """Values of one kind keep it. Mixed ones become text that reads as each would have alone."""
    kinds = set(map(type, values)) - {NoneType}
    with suppress(pa.ArrowException, OverflowError, UnicodeEncodeError, ValueError):
        if kinds <= {str}:
            return pa.array(values, TEXT)
        if kinds == {int}:
            return pa.array(values, pa.int64())
        if not verbatim and kinds <= {int, float, np.float64}:
            return pa.array(values, pa.float64())
        if arrays and kinds == {np.ndarray}:
            return pa.array(values)
    if arrays and any(issubclass(kind, ARRAYS) for kind in kinds):
        rows = [
            np.ravel(each) if isinstance(each, np.ndarray) else each if isinstance(each, ARRAYS) else [each]
            for each in values
        ]
        offsets = np.cumsum([0, *map(len, rows)])
        elements = to_column(list(chain.from_iterable(rows)))
        return pa.LargeListArray.from_arrays(offsets, elements)
    return pa.array([_spelling(value, verbatim) for value in values], TEXT)


def _spelling(value: Any, verbatim: bool) -> str | None:
    if value is None or isinstance(value, str):
        return value and value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        # With an exponent, no reader takes the point for one between thousands.
        return None if math.isnan(value) else repr(float(value)) if verbatim else f"{value:.17e}"
    if isinstance(value, date | datetime):
        return value.isoformat()
    if isinstance(value, numbers.Number) or not isinstance(value, Collection):
        return str(value)
    return f"{NOT_TEXT} {type(value).__name__}"
