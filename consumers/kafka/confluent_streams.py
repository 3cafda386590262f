"""The reader, the writer and the group member of the port on confluent-kafka."""

import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import filterfalse, repeat
from typing import Any

import numpy as np
from confluent_kafka import (
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from consumers.errors import RunError
from consumers.kafka import port
from consumers.kafka.background import closer, request
from consumers.kafka.messages import Messages
from consumers.kafka.port import Assignment, Offsets

DRAIN_SECONDS = 0.002
# The library's own codes for what the protocol has a code for.
PROTOCOL_CODES = {
    KafkaError._AUTO_OFFSET_RESET: port.OFFSET_OUT_OF_RANGE,
    KafkaError._AUTHENTICATION: KafkaError.SASL_AUTHENTICATION_FAILED,
}


@contextmanager
def translated() -> Iterator[None]:
    """Raise the port's errors in place of the library's."""
    try:
        yield
    except KafkaException as exception:
        error = exception.args[0]
        raise port.failure(PROTOCOL_CODES.get(error.code(), error.code()), error.str()) from exception


call = partial(request, translated)


def _places(topic: str, offsets: Offsets) -> list[TopicPartition]:
    return [TopicPartition(topic, partition, offset) for partition, offset in offsets.items()]


class ConfluentReader:
    def __init__(self, consumer: Any, topic: str, offsets: Offsets) -> None:
        self._consumer = consumer
        self.topic = topic
        self._positions = dict(offsets)
        self._paused: set[int] = set()
        consumer.assign(_places(topic, offsets))

    @translated()
    def poll(self, seconds: float) -> Messages:
        first = self._consumer.poll(seconds)  # `consume` alone would wait for a full batch
        found = [] if first is None else [first, *self._consumer.consume(port.MAX_POLL_MESSAGES - 1, 0)]
        if any(map(Message.error, found)):
            for event in filter(Message.error, found):
                self._note_end(event)
            found = list(filterfalse(Message.error, found))
        messages = Messages.of(
            map(Message.partition, found),
            map(Message.offset, found),
            [message.timestamp()[1] for message in found],
            map(Message.key, found),
            list(map(Message.value, found)),
        )
        for partition in np.unique(messages.partitions).tolist():
            self._advance(partition, int(messages.offsets[messages.partitions == partition][-1]) + 1)
        return messages

    def position(self, partition: int) -> int:
        return self._positions[partition]

    @translated()
    def end(self, partition: int) -> int | None:
        _, end = self._consumer.get_watermark_offsets(TopicPartition(self.topic, partition), cached=True)
        return end if end >= 0 else None

    @translated()
    def pause(self, partitions: Collection[int]) -> None:
        paused = set(partitions)
        if paused != self._paused:
            self._consumer.pause([TopicPartition(self.topic, part) for part in paused - self._paused])
            self._consumer.resume([TopicPartition(self.topic, part) for part in self._paused - paused])
            self._paused = paused

    @closer
    def close(self) -> None:
        self._consumer.close()

    def _note_end(self, event: Any) -> None:
        """A partition's end comes as an error among the messages. So may a denial of the unused group."""
        if event.error().code() == KafkaError._PARTITION_EOF:
            self._advance(event.partition(), event.offset())
        elif event.error().code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
            with port.naming(f"reading topic {self.topic}"), translated():
                raise KafkaException(event.error())

    def _advance(self, partition: int, offset: int) -> None:
        self._positions[partition] = max(self._positions[partition], offset)


class ConfluentWriter:
    def __init__(self, connect: Callable[..., Any], group: object) -> None:
        undelivered: list[tuple[KafkaError, Any]] = []
        self._producer = connect(on_delivery=lambda *failure: undelivered.append(failure))
        self._undelivered = undelivered  # the callback must not hold `self`, or the producer would live on
        self._topics: dict[str, None] = {}  # with messages since the last flush
        self._group = group
        self._in_transaction = False

    @call("fencing the shard's last owner")
    def fence(self) -> None:
        self._producer.init_transactions(port.CALL_SECONDS)

    @translated()
    def begin(self) -> None:
        self._producer.begin_transaction()
        self._in_transaction = True

    def send(
        self,
        topic: str,
        partition: int | None,
        keys: Iterable[bytes | None],
        values: Iterable[bytes | None],
        timestamps: Iterable[int] | None = None,
    ) -> None:
        produce = self._producer.produce
        partition = -1 if partition is None else partition
        self._topics[topic] = None
        with self._writing():
            for key, value, timestamp in zip(keys, values, timestamps or repeat(0), strict=False):
                while True:
                    try:
                        produce(topic, value, key, partition, None, None, timestamp)
                        break
                    except BufferError:
                        self._drain(len(self._producer) // 2)

    def flush(self) -> None:
        with self._writing():
            self._drain(0)
        self._topics.clear()

    def commit(self, topic: str, offsets: Offsets, generation: object | None = None) -> None:
        self.flush()
        self._end_transaction(_places(topic, offsets), generation or self._group)

    @closer
    def close(self) -> None:
        producer, self._producer = self._producer, None
        producer.purge(blocking=False)
        if self._in_transaction:
            producer.abort_transaction(port.CLOSE_SECONDS)

    @call("committing a transaction")
    def _end_transaction(self, places: object, group: object) -> None:
        self._producer.send_offsets_to_transaction(places, group, port.CALL_SECONDS)
        self._producer.commit_transaction(port.CALL_SECONDS)
        self._in_transaction = False

    def _drain(self, at_most: int) -> None:
        """Waits until so few messages are pending."""
        pending, deadline = math.inf, math.inf
        while (left := self._producer.flush(DRAIN_SECONDS)) > at_most and not self._undelivered:
            if left < pending:
                pending, deadline = left, time.monotonic() + port.CALL_SECONDS
            elif time.monotonic() > deadline:
                raise port.silence()
        if self._undelivered:
            error, message = self._undelivered[0]
            if error.code() == KafkaError._PURGE_QUEUE and self._in_transaction:
                self._producer.begin_transaction()  # raises the cause, which may lie in any topic
            self._topics = {message.topic(): None}
            raise KafkaException(error)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with translated():
                yield
        except RunError:
            with port.naming(f"writing to topic {' and '.join(self._topics)}"):
                raise


class ConfluentMember:
    """The library gives its partitions up when the coordinator is away for as long as an election takes.

    They stay assigned here until the group has decided again. Any new owner fences this one.
    """

    def __init__(self, consumer: Any, topic: str, join_seconds: float) -> None:
        self._consumer, self._topic, self._join_seconds = consumer, topic, join_seconds
        self._joined, self._changed_at = False, time.monotonic()
        self._partitions = frozenset[int]()
        consumer.subscribe([topic], on_assign=partial(self._note, True), on_lost=partial(self._note, False))

    @call("taking part in the group")
    def poll(self, seconds: float) -> Assignment:
        event = self._consumer.poll(seconds)
        if event is not None and event.error():
            raise KafkaException(event.error())
        if not self._joined:
            if time.monotonic() - self._changed_at > self._join_seconds:
                raise port.KafkaError(f"the group has not admitted this worker in {self._join_seconds:.0f} s")
            return Assignment(self._partitions, None)
        self._consumer.pause(places := self._consumer.assignment())
        self._partitions = frozenset(place.partition for place in places)
        return Assignment(self._partitions, self._consumer.consumer_group_metadata())

    @call("committing offsets")
    def commit(self, offsets: Offsets) -> None:
        self._consumer.commit(offsets=_places(self._topic, offsets), asynchronous=False)

    @closer
    def close(self) -> None:
        self._consumer.close()

    def _note(self, joined: bool, *_: object) -> None:
        self._joined, self._changed_at = joined, time.monotonic()
