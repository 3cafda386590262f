"""From Kafka messages to events."""

import numpy as np
import pyarrow as pa

from consumers.formats.json_objects import Object, objects_to_table, parse_objects
from consumers.kafka.messages import Messages
from incdbscan.stream import OPERATION, EventReader, Events, Refusal, Times, Wanted, read_times

MAX_EVENT_BYTES = 2**20
EMPTY = np.array(b"{}", object)


class Decoder:
    """Each message's result depends on that message alone. It is parsed once, and keeps its object."""

    def __init__(self, reader: EventReader) -> None:
        self._reader, self.fields = reader, reader.fields

    def decode(self, messages: Messages) -> tuple[Events, list[Refusal]]:
        """The events, each with its message's row as its position, and why the other rows are none."""
        events, refusals = self._reader.read(self._table(messages, self.fields.wanted), messages.times)
        flawed = [
            Refusal(row, "invalid", messages.flaws[row]) for row in np.flatnonzero(messages.flaws).tolist()
        ]
        return events.without(flawed), sorted(
            flawed + [each for each in refusals if not messages.flaws[each.row]]
        )

    def times(self, messages: Messages) -> Times:
        """Each message's event time, or its timestamp if no field holds one. NaT where neither is usable."""
        if self.fields.time is None:
            return messages.times
        column = self._table(messages, Wanted((self.fields.time,))).column(0).combine_chunks()
        return read_times(column, self.fields.time_format).view("datetime64[us]")

    def _table(self, messages: Messages, wanted: Wanted) -> pa.Table:
        texts = np.where((messages.sizes > 0) & (messages.sizes <= MAX_EVENT_BYTES), messages.values, EMPTY)
        if len(rows := np.flatnonzero(np.equal(messages.objects, None))):  # type: ignore[call-overload]
            objects, flaws = parse_objects(texts[rows].tolist())
            messages.objects[rows] = np.fromiter(objects, object, len(rows))
            messages.flaws[rows[list(flaws)]] = list(flaws.values())
            for row in rows[(messages.sizes[rows] == 0) | (messages.sizes[rows] > MAX_EVENT_BYTES)].tolist():
                messages.objects[row], messages.flaws[row] = self._unparsed(
                    messages.keys[row], messages.values[row]
                )
        return objects_to_table(messages.objects.tolist(), texts.tolist(), wanted)

    def _unparsed(self, key: bytes | None, value: bytes | None) -> tuple[Object, str | None]:
        """What a tombstone, or an empty or oversized message, stands for; and its flaw."""
        if value is not None:
            return {}, f"the message has {len(value):,} bytes, not 1 to {MAX_EVENT_BYTES:,}"
        if self.fields.id is None or self.fields.key is not None:
            return {}, 'a tombstone needs `id` and no `key`; send {"op": "delete", ...} instead'
        if not key:
            return {}, "a tombstone's key must be the id"
        return {OPERATION: "delete", self.fields.id: key.decode(errors="replace")}, None
