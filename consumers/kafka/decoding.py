"""From Kafka messages to the pipeline's events."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from consumers.kafka.json_columns import JsonColumns
from consumers.kafka.messages import Messages
from consumers.kafka.times import microseconds
from consumers.pipeline import Events, Fields
from consumers.pipeline.events import Floats, Mask, Times
from consumers.pipeline.ledger import NO_TIME

MAX_EVENT_BYTES = 2**20
MAX_TEXT_LENGTH = 10_000  # an id or a key is repeated in records, which must fit in a message

Problems = dict[int, str]  # why a message is no event, by its row


class Decoder:
    """Reads the fields that the settings name. Each message's result depends on that message alone."""

    def __init__(self, fields: Fields, time_format: str | None = None, extra: Sequence[str] = ()) -> None:
        self.fields = fields
        self._time_format = time_format
        self._extra = extra
        self._numbers = JsonColumns(fields.features, float)
        self._texts = JsonColumns(["op", *filter(None, (fields.id, fields.time, fields.key)), *extra])

    def decode(self, messages: Messages) -> tuple[Events, Problems]:
        """The events, each with its message's row as its position, and why the other rows are none."""
        values, tombstones, problems = self._payloads(messages)
        texts, malformed = self._texts.read(values)
        problems |= {row: f"not a JSON object: {reason}" for row, reason in malformed.items()}
        deletes = tombstones | _is_delete(texts["op"])
        if self.fields.id:
            _name_tombstones(texts[self.fields.id], messages, tombstones, problems)
        events = Events(
            points=self._points(values, deletes, problems),
            positions=np.arange(len(messages)),
            ids=_strings(texts, self.fields.id, problems),
            times=self._times(texts, messages, problems) if self.fields.timed else None,
            keys=_strings(texts, self.fields.key, problems),
            deletes=deletes if deletes.any() else None,
            extra={name: _strings(texts, name, problems) for name in self._extra},
        )
        return events.take(np.delete(events.positions, list(problems))) if problems else events, problems

    def times(self, messages: Messages) -> Times:
        """Each message's event time, or its timestamp if no field holds one. NaT where neither is usable."""
        if self.fields.time is None:
            return messages.times
        texts, _ = self._texts.read(self._payloads(messages)[0])
        return self._times(texts, messages, {})

    def _payloads(self, messages: Messages) -> tuple[list[bytes], Mask, Problems]:
        """The values, with an empty object in place of a tombstone or an oversized message."""
        values = messages.values.tolist()
        tombstones = np.zeros(len(values), np.bool_)
        problems = {}
        for row in np.flatnonzero((messages.sizes == 0) | (messages.sizes > MAX_EVENT_BYTES)).tolist():
            if values[row] is not None:
                problems[row] = f"the message has {len(values[row]):,} bytes, not 1 to {MAX_EVENT_BYTES:,}"
            elif self.fields.id and not self.fields.key:
                tombstones[row] = True
            else:
                problems[row] = 'a tombstone needs --id and no --key; send {"op": "delete", ...} instead'
            values[row] = b"{}"
        return values, tombstones, problems

    def _points(self, values: list[bytes], deletes: Mask, problems: Problems) -> Floats:
        columns, mistyped = self._numbers.read(values)
        points = np.empty((len(values), len(self.fields.features)))
        for number, name in enumerate(self.fields.features):
            points[:, number] = columns[name]
        for row, number in np.argwhere(~np.isfinite(points) & ~deletes[:, None]).tolist():
            name = self.fields.features[number]
            fault = "missing" if columns[name][row] is None else "not finite"
            problems.setdefault(row, mistyped.get(row) or f"the feature {name!r} is {fault}")
        return points

    def _times(self, texts: dict[str, list[Any]], messages: Messages, problems: Problems) -> Times:
        if self.fields.time is None:
            return messages.times
        times = []
        for row, value in enumerate(texts[self.fields.time]):
            try:
                times.append(NO_TIME if value is None else microseconds(value, self._time_format))
            except ValueError:
                expected = self._time_format or "ISO 8601 or an epoch time; see --time-format"
                problems.setdefault(row, f"the time {str(value)[:100]!r} is not {expected}")
                times.append(NO_TIME)
        return np.array(times, np.int64).view("datetime64[us]")


def _is_delete(ops: list[Any]) -> Mask:
    if not any(ops):
        return np.zeros(len(ops), np.bool_)
    return np.array([isinstance(op, str) and op.strip().lower() == "delete" for op in ops], np.bool_)


def _name_tombstones(ids: list[Any], messages: Messages, tombstones: Mask, problems: Problems) -> None:
    for row in np.flatnonzero(tombstones).tolist():
        try:
            ids[row] = messages.keys[row].decode()
        except (AttributeError, UnicodeDecodeError):
            problems[row] = "a tombstone's key must be the id, in UTF-8"


def _strings(texts: dict[str, list[Any]], name: str | None, problems: Problems) -> pa.Array | None:
    if name is None:
        return None
    strings = []
    for row, value in enumerate(texts[name]):
        if isinstance(value, int):
            value = str(value).lower()  # a boolean too, spelt as in JSON
        elif value is not None and (not isinstance(value, str) or len(value) > MAX_TEXT_LENGTH):
            problems.setdefault(row, f"{name!r} is no number or text of up to {MAX_TEXT_LENGTH:,} characters")
            value = None
        strings.append(value)
    return pa.array(strings, pa.string())
