"""A topic's past events, for replays. No group is joined, and no offset is moved."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from consumers.kafka import port
from consumers.kafka.connection import Connection
from consumers.kafka.decoding import Decoder
from consumers.kafka.merging import MergingReader
from consumers.kafka.messages import Messages
from consumers.kafka.registry import Registry
from consumers.kafka.topics import existing_topic, offsets_from
from incdbscan import InputError
from incdbscan.stream import EventReader, Events, Fields

BATCH_MESSAGES = 65_536
SAMPLE_MESSAGES = 1_000
NUMBER_TESTS = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)


class TopicHistory:
    """The committed events in [since, until), up to the end as it stands now, partitions merged by time."""

    def __init__(
        self,
        client: port.Client,
        topic: str,
        decoder: Decoder,
        since: datetime | None,
        until: datetime | None,
    ) -> None:
        self._topic = topic
        self._decoder, self.fields = decoder, decoder.fields
        self._since, self._until = _moment(since), _moment(until)
        self._partitions = range(existing_topic(client, topic).partitions)
        stops = client.offsets(topic, self._partitions, port.END)
        # Kafka's index knows timestamps only, and a time field may say anything else.
        starts = offsets_from(client, topic, self._partitions, None if decoder.fields.time else since)
        self._input = MergingReader(client.reader(topic, starts), starts, stops, decoder.times)
        self._first_problem = ""
        self.rows: int | None = None  # markers and aborted messages take up offsets too
        self.skipped = 0

    def __iter__(self) -> Iterator[Events]:
        found = 0
        for messages in self.messages():
            events = self._decoded(self._within_period(messages))
            found += len(events)
            if len(events):
                yield events
        if self.skipped and not found:
            raise InputError(f"no message of topic {self._topic} is an event; {self._first_problem}")

    def messages(self) -> Iterator[Messages]:
        while not self._input.finished:
            if len(messages := self._read()):
                yield messages

    def place(self, position: int) -> str:
        offset, partition = divmod(position, len(self._partitions))
        return f"partition {partition}, offset {offset} of topic {self._topic}"

    def close(self) -> None:
        self._input.close()

    def _read(self) -> Messages:
        try:
            return self._input.read(BATCH_MESSAGES)
        except port.OffsetGoneError as error:
            raise port.KafkaError(
                f"messages of topic {self._topic} were deleted before they were read"
            ) from error

    def _within_period(self, messages: Messages) -> Messages:
        """NaT is on neither side of anything: a message with no time stays, and so does an open end."""
        if np.isnat(self._since) and np.isnat(self._until):
            return messages
        times = self._decoder.times(messages)
        return messages.take(~((times < self._since) | (times >= self._until)))

    def _decoded(self, messages: Messages) -> Events:
        events, refusals = self._decoder.decode(messages)
        positions = messages.offsets * len(self._partitions) + messages.partitions
        if refusals and not self.skipped:
            self._first_problem = f"{self.place(positions[refusals[0].row])}: {refusals[0].reason}"
        self.skipped += len(refusals)
        return replace(events, positions=positions[events.positions])


@contextmanager
def read_topic(
    connection: Connection,
    topic: str,
    fields: Fields,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    registry: Registry | None = None,
) -> Iterator[TopicHistory]:
    decoder = Decoder(EventReader(fields), registry)
    with (
        closing(connection.open()) as client,
        closing(TopicHistory(client, topic, decoder, since, until)) as past,
    ):
        yield past


def numeric_fields(connection: Connection, topic: str, registry: Registry | None = None) -> list[str]:
    """The fields that hold nothing but numbers in a topic's first messages, nested ones as `a.b`."""
    sample = Messages.of()
    with read_topic(connection, topic, Fields()) as past:
        for messages in past.messages():
            sample = Messages.concat([sample, messages.take(messages.sizes > 0)])
            if len(sample) >= SAMPLE_MESSAGES:
                break
    parts, flaws = Decoder(EventReader(Fields()), registry).parts(sample.take(slice(SAMPLE_MESSAGES)), None)
    if flaws and not parts:
        raise InputError(f"no message at the start of topic {topic} can be read: {flaws[min(flaws)]}")
    numeric: dict[str, bool] = {}
    for _, table in parts:
        for name, column in zip(table.schema.names, table.columns, strict=True):
            if column.null_count < len(column):
                numeric[name] = numeric.get(name, True) and any(test(column.type) for test in NUMBER_TESTS)
    return [name for name in numeric if numeric[name]]


def _moment(moment: datetime | None) -> np.datetime64:
    return np.datetime64(moment.astimezone(UTC).replace(tzinfo=None) if moment else "NaT", "us")
