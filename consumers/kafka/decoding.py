"""From Kafka messages to events."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from consumers.formats.json_objects import Object, leaves, objects_to_table, parse_objects
from consumers.formats.records import HEADER_BYTES, Schema, read_records
from consumers.kafka.messages import Messages, Objects
from consumers.kafka.registry import Registry, UnusableSchemaError
from incdbscan import Ints
from incdbscan.stream import OPERATION, EventReader, Events, Refusal, Times, Wanted, read_times, row_names

MAX_EVENT_BYTES = 2**20
HEADER = np.dtype([("magic", "u1"), ("schema", ">i4")])
NO_REGISTRY = (
    "it is framed for a schema registry, as Avro, Protobuf or JSON Schema; give --schema-registry URL"
)
IGNORED = "the tombstone after a delete"  # as a flaw: neither an event nor a refusal

Flaws = dict[int, str]


class Part(NamedTuple):
    """The readable messages of a batch that have one schema, or are JSON."""

    rows: Ints
    table: pa.Table | pa.RecordBatch


class Decoder:
    """Each message's result depends on that message alone. JSON is parsed once, and keeps its object.

    After a `RegistryAwayError`, a call may be repeated with the same messages.
    """

    def __init__(self, reader: EventReader, registry: Registry | None = None) -> None:
        self._reader, self._registry, self.fields = reader, registry, reader.fields

    def decode(self, messages: Messages) -> tuple[Events, list[Refusal]]:
        """The events, each with its message's row as its position, and why the other rows are none."""
        parts, flaws = self.parts(messages, self.fields.wanted)
        refusals = [Refusal(row, "invalid", flaw) for row, flaw in flaws.items() if flaw != IGNORED]
        batches, times = [], messages.times
        if self._reader.widths is None and len(parts) > 1:
            self._fix_widths(parts, times)
        for rows, table in parts or [Part(np.arange(0), objects_to_table([], [], self.fields.wanted))]:
            events, refused = self._reader.read(table, times[rows])
            events.positions = rows[events.positions]
            batches.append(events)
            refusals += [each._replace(row=int(rows[each.row])) for each in refused]
        events = Events.concat(batches)
        return events.take(np.argsort(events.positions, kind="stable")) if parts[1:] else events, sorted(
            refusals
        )

    def times(self, messages: Messages) -> Times:
        """Each message's event time, or its timestamp if no field holds one. NaT where neither is usable."""
        if self.fields.time is None:
            return messages.times
        times = np.full(len(messages), np.datetime64("NaT", "us"))
        for rows, table in self.parts(messages, Wanted((self.fields.time,)))[0]:
            column = table.column(0).combine_chunks() if isinstance(table, pa.Table) else table.column(0)
            times[rows] = read_times(column, self.fields.time_format).view(times.dtype)
        return times

    def prepare(self, messages: Messages) -> None:
        """Do ahead what a later `decode` can reuse."""
        if self._registry is None:
            self._parse(messages, messages.values.copy(), np.arange(len(messages)))

    def parts(self, messages: Messages, wanted: Wanted | None) -> tuple[list[Part], Flaws]:
        """The `wanted` fields, or all, as tables; and the flaws of the messages that are in none."""
        parts, flaws = list[Part](), Flaws()
        texts, is_json = messages.values.copy(), np.ones(len(messages), np.bool_)
        for number, rows in _framed(messages):
            try:
                schema = self._schema(number)
            except UnusableSchemaError as error:
                is_json[rows] = False
                flaws |= dict.fromkeys(rows.tolist(), str(error))
                continue
            if isinstance(schema, str):
                texts[rows] = np.fromiter((text[HEADER_BYTES:] for text in texts[rows]), object)
            else:
                is_json[rows] = False
                parts += _binary_parts(schema, messages.values, rows, wanted, flaws)
        if is_json.any():
            parts += self._json_parts(messages, texts, np.flatnonzero(is_json), wanted, flaws)
        return parts, flaws

    def _schema(self, number: int) -> Schema | Literal["JSON"]:
        if self._registry is None:
            raise UnusableSchemaError(NO_REGISTRY)
        return self._registry.schema(number)

    def _fix_widths(self, parts: list[Part], times: Times) -> None:
        """The first readable event fixes the lengths of arrays, whichever part it is in."""
        firsts = {}
        for rows, table in parts:
            events, _ = EventReader(self.fields).read(table, times[rows])
            if events.widths is not None:
                firsts[rows[events.positions[events.inserts][0]]] = events.widths
        self._reader.widths = firsts[min(firsts)] if firsts else None

    def _json_parts(
        self, messages: Messages, texts: Objects, rows: Ints, wanted: Wanted | None, flaws: Flaws
    ) -> Iterator[Part]:
        self._parse(messages, texts, rows)
        if (flawed := messages.flaws[rows].astype(np.bool_)).any():
            flaws.update(zip(rows[flawed].tolist(), messages.flaws[rows[flawed]], strict=True))
            rows = rows[~flawed]
        objects = messages.objects[rows].tolist()
        if wanted is None:
            names = list(dict.fromkeys(name for each in objects for name, _ in leaves(each)))
            wanted = Wanted(tuple(row_names(names) or names))
        if objects:
            yield Part(rows, objects_to_table(objects, texts[rows].tolist(), wanted))

    def _parse(self, messages: Messages, texts: Objects, rows: Ints) -> None:
        """Gives these messages their objects and flaws, once. Those that hold no text get an empty one."""
        rows = rows[np.equal(messages.objects[rows], None)]  # type: ignore[call-overload]
        unfit = (messages.sizes == 0) | (messages.sizes > MAX_EVENT_BYTES)
        if unfit.any():
            for row in rows[unfit[rows]].tolist():
                messages.objects[row], messages.flaws[row] = self._unparsed(messages.keys[row], texts[row])
            texts[unfit], rows = b"{}", rows[~unfit[rows]]
        objects, flaws = parse_objects(texts[rows].tolist())
        messages.objects[rows] = np.fromiter(objects, object, len(rows))
        if flaws:
            messages.flaws[rows[list(flaws)]] = list(flaws.values())

    def _unparsed(self, key: bytes | None, value: bytes | None) -> tuple[Object, str | None]:
        """What a tombstone, or an empty or oversized message, stands for; and its flaw."""
        if value is not None:
            return {}, f"the message has {len(value):,} bytes, not 1 to {MAX_EVENT_BYTES:,}"
        if key and self._is_struct(key):
            return {}, IGNORED
        if self.fields.id is None or self.fields.key is not None:
            return {}, 'a tombstone needs `id` and no `key`; send {"op": "delete", ...} instead'
        if not key:
            return {}, "a tombstone's key must be the id"
        return {OPERATION: "delete", self.fields.id: key.decode(errors="replace")}, None

    def _is_struct(self, key: bytes) -> bool:
        """As Debezium's keys are. A small integer also starts with a zero, but has no schema id after it."""
        number = int.from_bytes(key[1:HEADER_BYTES], signed=True)
        if key[0] == 0 and len(key) > HEADER_BYTES and number > 0:
            try:
                if self._registry is None or self._registry.schema(number) != "JSON":
                    return True
            except UnusableSchemaError:
                return False
            key = key[HEADER_BYTES:]
        return key.lstrip().startswith(b"{") and not parse_objects([key])[1]


def _framed(messages: Messages) -> Iterator[tuple[int, Ints]]:
    """Each schema id, and the rows that have it. No JSON text starts with a zero byte."""
    headers = messages.values.astype(f"S{HEADER_BYTES}").view(HEADER)
    rows = np.flatnonzero((headers["magic"] == 0) & (messages.sizes >= HEADER_BYTES))
    if len(rows) and len(rows := rows[messages.sizes[rows] <= MAX_EVENT_BYTES]):
        rows = rows[np.argsort(headers["schema"][rows], kind="stable")]
        numbers = headers["schema"][rows]
        starts = (np.flatnonzero(numbers[1:] != numbers[:-1]) + 1).tolist()
        for start, stop in pairwise([0, *starts, len(rows)]):
            yield int(numbers[start]), rows[start:stop]


def _binary_parts(
    schema: Schema, values: Objects, rows: Ints, wanted: Wanted | None, flaws: Flaws
) -> Iterator[Part]:
    for chosen, parse in schema.parsers(values[rows].tolist()):
        some = rows[chosen]
        table, bad = read_records(parse, values[some].tolist(), wanted)
        flaws.update(
            (int(some[row]), f"not {schema.name} of its schema: {flaw}") for row, flaw in bad.items()
        )
        if table is not None:
            yield Part(np.delete(some, list(bad)) if bad else some, table)
