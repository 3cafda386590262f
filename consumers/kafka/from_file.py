"""A file's rows as JSON messages that read back as the same events, whatever the reader's formats."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from consumers.event_file import EventFile
from consumers.formats.json_objects import WHOLE_OBJECT, Object, parse_objects
from consumers.kafka.publishing import Outgoing
from incdbscan.stream import (
    OPERATION,
    PROPERTIES,
    Events,
    Fields,
    NameIndex,
    infer_formats,
    is_text,
    read_numbers,
)

JSON_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d\d?)?")

_encode = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode


def file_messages(file: EventFile, fields: Fields) -> Iterator[Outgoing]:
    """Each row with every column, in the order of a replay, and keyed by its key or else its id."""
    chunks, decimals = file.load(fields.wanted, lambda: file.format.everything), {}
    if file.format.text_only:  # any column may become a feature later, so its numbers are read too
        names = tuple(name for name in file.format.columns if file.format.columns.count(name) == 1)
        every = infer_formats([chunk.table for chunk in chunks], Fields(names), file.format.decimal)
        decimals = dict(zip(names, every.decimals, strict=True))

    def values(table: pa.Table, events: Events) -> pa.Array:
        named = _named_fields(events, fields)
        objects = _objects(table.take(events.positions), named, decimals, file.format.partitions)
        for name, column in named.items():
            for each, value in zip(objects, column, strict=True):
                each[name] = value
                if isinstance(inner := each.get(PROPERTIES), dict) and name in inner and "geometry" in each:
                    inner[name] = value  # A GeoJSON feature's property hides the other.
        operations = np.where(events.ticks, "tick", "delete")
        for row in np.flatnonzero(~events.inserts).tolist():
            objects[row] |= dict.fromkeys(fields.features) | {OPERATION: str(operations[row])}
        return pa.array(list(map(_encode, objects)), pa.large_binary())

    return map(_outgoing, file.events_in(chunks, fields, values))


def _outgoing(events: Events) -> Outgoing:
    names = events.keys or events.ids
    keys = None if names is None else names.to_arrow().cast(pa.large_binary()).to_pylist()
    return Outgoing(events.extra[""].to_pylist(), keys, events.times)


def _named_fields(events: Events, fields: Fields) -> dict[str, list[Any]]:
    """They take the user's spelling of their name, and the value that a replay reads."""
    parts = np.split(events.points, np.cumsum(events.widths or [1] * len(fields.features))[:-1], axis=1)
    named = {
        name: (part if part.shape[1] > 1 else part[:, 0]).tolist()
        for name, part in zip(fields.features, parts, strict=False)
        if name != fields.position  # As an array, it would not say which is the latitude.
    }
    for name, texts in ((fields.id, events.ids), (fields.key, events.keys)):
        if name is not None and texts is not None:
            named[name] = texts.to_arrow().to_pylist()
    if fields.time is not None and events.times is not None:
        iso = np.datetime_as_string(events.times, "us", "UTC").tolist()
        named[fields.time] = [None if time == "NaT" else time for time in iso]
    return named


def _objects(
    table: pa.Table, named: dict[str, list[Any]], decimals: dict[str, str | None], partitions: Sequence[str]
) -> list[Object]:
    if WHOLE_OBJECT in table.schema.names:
        objects = parse_objects(table[WHOLE_OBJECT].to_pylist(), msgspec.Raw)[0]
        for name in set(partitions).intersection(table.schema.names):
            for each, value in zip(objects, table[name].to_pylist(), strict=True):
                each.setdefault(name, value)
        return objects
    names = NameIndex(table.schema.names)
    replaced = {names.find(name) for name in named}
    columns = {
        name: _cells(column.combine_chunks(), decimals.get(name))
        for at, (name, column) in enumerate(zip(table.schema.names, table.columns, strict=True))
        if name and at not in replaced
    }
    return [
        dict(zip(columns, row[1:], strict=True))
        for row in zip(range(len(table)), *columns.values(), strict=True)
    ]


def _cells(column: pa.Array, decimal: str | None) -> list[Any]:
    """A number in text keeps its spelling where JSON allows it, since it may be an id: 1.10 is not 1.1."""
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us", "UTC"), safe=False)
    cells: list[Any] = column.to_pylist()
    if not is_text(column.type):
        return cells
    numbers = read_numbers(column, decimal)
    for row in np.flatnonzero(np.isfinite(numbers)).tolist():
        if JSON_NUMBER.fullmatch(cells[row]) and float(cells[row]) == numbers[row]:
            cells[row] = msgspec.Raw(cells[row])
        elif decimal and not cells[row].isdecimal():
            cells[row] = float(numbers[row])
    return cells
