"""The port on confluent-kafka."""

import math
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from itertools import filterfalse, repeat
from typing import Any

import numpy as np
from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic, OffsetSpec

from consumers.errors import RunError
from consumers.kafka import port
from consumers.kafka.background import closer, request
from consumers.kafka.connection import Connection
from consumers.kafka.messages import Messages
from consumers.kafka.port import Assignment, Offsets, Topic
from incdbscan import InputError

DRAIN_SECONDS = 0.002
# A commit waits for a dead group coordinator until some connection changes (librdkafka issue 5511).
WAKING_IDLE_MS = 4000
DEFAULTS = {
    **port.GROUP_DEFAULTS,
    **port.TRANSACTION_DEFAULTS,
    **port.RETRY_DEFAULTS,
    "client_id": "incdbscan",
    "log_level": 0,  # it would write to standard error, past our log; errors are raised anyway
    "fetch_wait_max_ms": 100,
    "fetch_queue_backoff_ms": 10,  # by default a full queue stops fetching for a second
    "queued_max_messages_kbytes": 2**14,
    "partition_assignment_strategy": "cooperative-sticky",
    "partitioner": "murmur2_random",  # as Java and kafka-python, so that a key keeps its partition
    "queue_buffering_max_messages": port.MAX_PENDING_SENDS,
    "queue_buffering_max_kbytes": port.MAX_PENDING_BYTES // 1024,
    "batch_size": port.USUAL_MAX_BYTES,
    # When all brokers were down, bootstrapping again can leave a thread spinning and a commit hanging.
    "metadata_recovery_strategy": "none",
    "delivery_report_only_error": True,
    "allow_auto_create_topics": False,
    "enable_auto_commit": False,
    "isolation_level": "read_committed",
}
# With `group_protocol = "consumer"` (KIP-848) the brokers decide these, and the library refuses them.
CLASSIC_GROUP_OPTIONS = {*port.GROUP_DEFAULTS, "partition_assignment_strategy"}
UNDOTTED = {"log_level", "error_cb", "on_delivery"}
# The library's own codes for what the protocol has a code for.
PROTOCOL_CODES = {
    KafkaError._AUTO_OFFSET_RESET: port.OFFSET_OUT_OF_RANGE,
    KafkaError._AUTHENTICATION: KafkaError.SASL_AUTHENTICATION_FAILED,
}


def spelt(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set, under librdkafka's names."""
    given = {name: value for name, value in options.items() if value is not None}
    return {name if name in UNDOTTED else name.replace("_", "."): value for name, value in given.items()}


@contextmanager
def translated() -> Iterator[None]:
    """Raise the port's errors in place of the library's."""
    try:
        yield
    except KafkaException as exception:
        error = exception.args[0]
        raise port.failure(PROTOCOL_CODES.get(error.code(), error.code()), error.str()) from exception


@contextmanager
def ignoring(code: int) -> Iterator[None]:
    try:
        yield
    except KafkaException as exception:
        if exception.args[0].code() != code:
            raise


call = partial(request, translated)


def _places(topic: str, offsets: Offsets) -> list[TopicPartition]:
    return [TopicPartition(topic, partition, offset) for partition, offset in offsets.items()]


class ConfluentClient:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        defaults: dict[str, Any] = DEFAULTS
        if connection.options.get("group_protocol") == "consumer":
            defaults = defaults | dict.fromkeys(CLASSIC_GROUP_OPTIONS)
        self._options = {**defaults, **connection.options, "bootstrap_servers": connection.servers}
        self._last_error = KafkaError(KafkaError._TIMED_OUT, "no answer")
        self._admin = self._connect(AdminClient, error_cb=self._note_error)
        self._brokers = self._wait_for_cluster()

    @call("describing topic {1}", repeatable=True)
    def describe(self, topic: str) -> Topic | None:
        with ignoring(port.UNKNOWN_TOPIC):
            found = self._ask(self._admin.describe_topics, TopicCollection([topic]))
            halves = found.topic_id.get_most_significant_bits(), found.topic_id.get_least_significant_bits()
            replicas = min((len(partition.replicas) for partition in found.partitions), default=0)
            return Topic("".join(f"{half % 2**64:016x}" for half in halves), len(found.partitions), replicas)
        return None

    @call("reading the settings of topic {1}", repeatable=True)
    def topic_settings(self, topic: str) -> dict[str, str]:
        found = self._ask(self._admin.describe_configs, [ConfigResource("topic", topic)])
        return {name: entry.value for name, entry in found.items()}

    def brokers(self) -> list[str]:
        return self._brokers

    @call("creating topic {1}")
    def create(self, topic: str, partitions: int, replicas: int, settings: Mapping[str, str]) -> None:
        with ignoring(port.TOPIC_EXISTS):
            self._ask(
                self._admin.create_topics, [NewTopic(topic, partitions, replicas, config=dict(settings))]
            )

    @call("adding partitions to topic {1}")
    def grow(self, topic: str, partitions: int) -> None:
        self._ask(self._admin.create_partitions, [NewPartitions(topic, partitions)])

    @call("deleting from topic {1}")
    def delete_before(self, topic: str, partition: int, offset: int) -> None:
        self._learn_leaders(topic)
        self._ask(self._admin.delete_records, [TopicPartition(topic, partition, offset)])

    @call("listing the offsets of topic {1}", repeatable=True)
    def offsets(self, topic: str, partitions: Iterable[int], at: int, committed: bool = True) -> Offsets:
        self._learn_leaders(topic)
        named = {port.FIRST: OffsetSpec.earliest(), port.END: OffsetSpec.latest()}
        spec = named[at] if at in named else OffsetSpec.for_timestamp(at)
        answers = self._admin.list_offsets(
            {TopicPartition(topic, partition): spec for partition in partitions},
            isolation_level=IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED,
            request_timeout=port.CALL_SECONDS,
        )
        return {place.partition: answer.result().offset for place, answer in answers.items()}

    @call("reading the offsets of group {1}", repeatable=True)
    def group_offsets(self, group: str, topic: str, partitions: Iterable[int]) -> Offsets:
        with closing(self._connect(Consumer, group_id=group, **port.OFFSET_READER)) as consumer:
            found = consumer.committed(
                [TopicPartition(topic, each) for each in partitions], port.CALL_SECONDS
            )
        if error := next((place.error for place in found if place.error), None):
            raise KafkaException(error)
        return {place.partition: place.offset for place in found if place.offset >= 0}

    def reader(self, topic: str, offsets: Offsets) -> "ConfluentReader":
        # The library insists on a group's name, but a consumer that is assigned its partitions never joins.
        options = {"group_id": f"incdbscan-{uuid.uuid4()}", "auto_offset_reset": "error"}
        return ConfluentReader(self._connect(Consumer, enable_partition_eof=True, **options), topic, offsets)

    def writer(
        self,
        transactional_id: str | None = None,
        group: str | None = None,
        max_bytes: int = port.USUAL_MAX_BYTES,
    ) -> "ConfluentWriter":
        connect = partial(
            self._connect,
            Producer,
            transactional_id=transactional_id,
            enable_idempotence=True,
            batch_size=min(int(self._options["batch_size"]), max_bytes // 2),
            connections_max_idle_ms=group and self._options.get("connections_max_idle_ms", WAKING_IDLE_MS),
        )
        if group is None:
            return ConfluentWriter(connect, None)
        with closing(Consumer({"group.id": group, "log_level": 0})) as unconnected:
            return ConfluentWriter(connect, unconnected.consumer_group_metadata())

    @call("joining group {2}", repeatable=True)
    def member(self, topic: str, group: str) -> "ConfluentMember":
        return ConfluentMember(self._connect(Consumer, group_id=group), topic)

    @closer
    def close(self) -> None:
        """The library closes an admin client when its last reference goes."""
        self._admin = None

    def _connect(self, kind: Any, **fixed: object) -> Any:
        try:
            return kind(spelt(self._options | fixed))
        except KafkaException as exception:
            from consumers.kafka.python_login import upgrade_advice

            refusal = exception.args[0].str()
            raise InputError(
                f"confluent-kafka refused its options: {refusal}{upgrade_advice(refusal)}"
            ) from None

    def _ask(self, request: Any, subject: object) -> Any:
        """The answer to an admin request about one thing."""
        (answer,) = request(subject, request_timeout=port.CALL_SECONDS).values()
        return answer.result()

    def _learn_leaders(self, topic: str) -> None:
        """After an election, the library would go on naming the old leader's epoch, and be refused."""
        self._admin.list_topics(topic, port.CALL_SECONDS)

    def _note_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error

    @translated()
    def _wait_for_cluster(self) -> list[str]:
        deadline = time.monotonic() + port.CONNECT_SECONDS
        answer = self._admin.describe_cluster(request_timeout=port.CONNECT_SECONDS)
        while not answer.done() and time.monotonic() < deadline:
            self._admin.poll(0.01)
            if self._last_error.code() == KafkaError._AUTHENTICATION:
                raise KafkaException(self._last_error)
        if not answer.done() or answer.exception():
            raise port.unreachable(self.connection.bootstrap_servers, self._last_error.str())
        return [port.address(node.host, node.port) for node in answer.result().nodes]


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
            self._topics = {message.topic(): None}
            if error.code() == KafkaError._PURGE_QUEUE and self._in_transaction:
                self._producer.begin_transaction()  # raises what made the open transaction fail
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

    def __init__(self, consumer: Any, topic: str) -> None:
        self._consumer, self._topic = consumer, topic
        self._joined = False
        self._partitions = frozenset[int]()
        consumer.subscribe([topic], on_assign=partial(self._note, True), on_lost=partial(self._note, False))

    @call("taking part in the group")
    def poll(self, seconds: float) -> Assignment:
        event = self._consumer.poll(seconds)
        if event is not None and event.error():
            raise KafkaException(event.error())
        if not self._joined:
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
        self._joined = joined
