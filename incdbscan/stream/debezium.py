"""Debezium's change events, read as plain ones.

An envelope holds the row in `after`, and may itself lie in `payload`. A name that the row lacks is the
envelope's own, such as `ts_ms`. A delete takes only its id and key from `before`: the old row's time is not
the time of the delete.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from incdbscan.engine.arrays import Mask
from incdbscan.stream.texts import TEXT, Texts

Object = dict[Any, Any]
Finder = Callable[[str], pa.Array | None]

OPERATION = "op"  # the field in which `delete` marks a delete, and `tick` a heartbeat
DELETED = "__deleted"
WRAPPERS = frozenset({"before", "after", "payload"})
PAYLOAD_MARKS = frozenset({"before", "after", DELETED})
UPSERTS = ("c", "u", "r")  # create, update, and read by a snapshot
DELETES = ("d", "delete")  # `incdbscan produce` writes the second into an envelope
NO_ROW_CHANGES = {"t": "a truncate, which deletes no points", "m": "a message, which changes no row"}
ROW_PREFIX = re.compile(r"^(payload\.)?after\.")
AMBIGUOUS = (
    f"its op is 'd' or its {DELETED} is true, which may mark a delete or be data; "
    "give --debezium or --no-debezium (in Python, debezium=True or False)"
)
# Made once, as that costs more than comparing a small batch; and without `pa.array`, which imports pandas.
_UPSERTS = pa.concat_arrays([Texts.one(operation).to_arrow() for operation in UPSERTS])
_D, _DELETE, _TRUE = (Texts.one(word).to_arrow()[0] for word in ("d", "delete", "true"))
_DELETES = pa.concat_arrays([Texts.one(operation).to_arrow() for operation in DELETES])


def is_wrapped(event: Object) -> bool:
    return not WRAPPERS.isdisjoint(event) and _flat_object(event, []) is not event


def flat_objects(
    objects: Iterable[Object], names: Collection[str], values_of: Callable[[list[Object], str], list[Any]]
) -> list[Object]:
    """Each envelope as a plain event. A delete gets the `names` from its old row, through `values_of`."""
    deletes: list[Object] = []
    flat = [_flat_object(event, deletes) for event in objects]
    for name in names if deletes else ():
        values = values_of([event["before"] for event in deletes], ROW_PREFIX.sub("", name))
        for event, value in zip(deletes, values, strict=True):
            if value is not None:
                event[name] = value
    return flat


def _flat_object(event: Object, deletes: list[Object]) -> Object:
    if isinstance(payload := event.get("payload"), dict) and not PAYLOAD_MARKS.isdisjoint(payload):
        event = payload | event
    if type(operation := event.get(OPERATION)) is str:
        if operation in UPSERTS and isinstance(row := event.get("after"), dict):
            return {**event, **row, OPERATION: None, DELETED: None}
        if operation in DELETES and isinstance(event.get("before"), dict):
            deletes.append(event := event | {OPERATION: "delete"})
    return event


def flat_columns(find: Finder, names: Collection[str]) -> Finder:
    """What `flat_objects` does, for the columns of a table."""
    if _is_struct(payload := find("payload")) and not PAYLOAD_MARKS.isdisjoint(payload.type.names):  # type: ignore[union-attr]
        find = _with_payload(find)
    operations = find(OPERATION)
    if operations is None or operations.type not in (TEXT, pa.string()):
        return find
    operations = operations.cast(TEXT)
    upserts = _rows(pc.is_in(operations, _UPSERTS), find("after"))
    only_upserts = upserts is not None and upserts.true_count == len(upserts)
    deletes = None if only_upserts else _rows(pc.is_in(operations, _DELETES), find("before"))

    def find_flat(name: str) -> pa.Array | None:
        if name in (OPERATION, DELETED) and only_upserts:
            return None
        if name == OPERATION:
            return operations if deletes is None else pc.if_else(deletes, _DELETE, operations)
        column = None if upserts is None or name == DELETED else find(f"after.{name}")
        if column is None or not only_upserts:
            column = _where(upserts, column, find(name))
        if deletes is not None and name in names:
            column = _where(deletes, find(f"before.{ROW_PREFIX.sub('', name)}"), column)
        return column

    return find_flat


def _with_payload(find: Finder) -> Finder:
    return lambda name: find(f"payload.{name}") if (own := find(name)) is None else own


def _is_struct(column: pa.Array | None) -> bool:
    return column is not None and pa.types.is_struct(column.type)


def _rows(matching: pa.Array, row: Any) -> pa.Array | None:
    """The matching events that have this row. None if the table has no such rows at all."""
    if not _is_struct(row):
        return None
    rows = pc.and_kleene(matching, row.is_valid()) if row.null_count else matching
    return rows.fill_null(False) if rows.null_count else rows


def _where(rows: pa.Array, chosen: pa.Array | None, other: pa.Array | None) -> pa.Array | None:
    if chosen is None or pa.types.is_null(chosen.type):
        return other
    fitting = other is not None and other.type == chosen.type
    return pc.if_else(rows, chosen, other if fitting else pa.nulls(len(rows), chosen.type))


def row_names(names: Sequence[str]) -> list[str]:
    """If these dotted names are those of envelopes, the names of the row's fields."""
    wrapped = OPERATION in names or f"payload.{OPERATION}" in names
    found = [ROW_PREFIX.sub("", name) for name in names if wrapped and ROW_PREFIX.match(name)]
    return list(dict.fromkeys(found))


def envelope_names(names: Sequence[str]) -> list[str]:
    """The further names by which the fields of envelopes are found."""
    rows = row_names(names)
    return rows + [name.removeprefix("payload.") for name in names if rows and name.startswith("payload.")]


def flat_deletes(operations: pa.Array | None, deleted: pa.Array | None, count: int) -> Mask:
    """The rows that Debezium would mean as deletes, once it has taken them out of their envelopes."""
    found = np.zeros(count, np.bool_)
    for column, mark in ((operations, _D), (deleted, _TRUE)):
        if (
            column is not None
            and column.null_count < count
            and column.type in (TEXT, pa.string(), pa.bool_())
        ):
            text = column.cast(TEXT) if mark is _D else pc.ascii_lower(column.cast(TEXT))
            if (marked := pc.equal(text, mark)).true_count:
                found |= marked.fill_null(False).to_numpy(zero_copy_only=False)
    return found


def explain(operations: pa.Array | None, faults: dict[int, str]) -> None:
    """Truncates and messages have no row, so they are refused like any event that lacks its fields."""
    if faults and operations is not None and operations.type in (TEXT, pa.string()):
        for row, operation in zip(list(faults), operations.take(list(faults)).to_pylist(), strict=True):
            if operation in NO_ROW_CHANGES:
                faults[row] += f"; in Debezium, the op {operation!r} is {NO_ROW_CHANGES[operation]}"
