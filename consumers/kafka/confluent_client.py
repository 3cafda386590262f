"""The port on confluent-kafka."""

import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic, OffsetSpec

from consumers.kafka import port
from consumers.kafka.background import closer
from consumers.kafka.confluent_streams import (
    ConfluentMember,
    ConfluentReader,
    ConfluentWriter,
    call,
    translated,
)
from consumers.kafka.connection import Connection
from consumers.kafka.port import Offsets, Topic
from incdbscan import InputError

# A commit waits for a dead group coordinator until that has left the cache, and then some connection
# changes (librdkafka issue 5511). These make both happen.
COMMIT_DEFAULTS = {"metadata_max_age_ms": 3000, "connections_max_idle_ms": 4000}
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


def spelt(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set, under librdkafka's names."""
    given = {name: value for name, value in options.items() if value is not None}
    return {name if name in UNDOTTED else name.replace("_", "."): value for name, value in given.items()}


@contextmanager
def ignoring(code: int) -> Iterator[None]:
    try:
        yield
    except KafkaException as exception:
        if exception.args[0].code() != code:
            raise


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

    def reader(self, topic: str, offsets: Offsets) -> ConfluentReader:
        # The library insists on a group's name, but a consumer that is assigned its partitions never joins.
        options = {"group_id": f"incdbscan-{uuid.uuid4()}", "auto_offset_reset": "error"}
        return ConfluentReader(self._connect(Consumer, enable_partition_eof=True, **options), topic, offsets)

    def writer(
        self,
        transactional_id: str | None = None,
        group: str | None = None,
        max_bytes: int = port.USUAL_MAX_BYTES,
    ) -> ConfluentWriter:
        connect = partial(
            self._connect,
            Producer,
            transactional_id=transactional_id,
            enable_idempotence=True,
            batch_size=min(int(self._options["batch_size"]), max_bytes // 2),
            **{name: self._options.get(name, value) for name, value in COMMIT_DEFAULTS.items() if group},
        )
        if group is None:
            return ConfluentWriter(connect, None)
        with closing(Consumer({"group.id": group, "log_level": 0})) as unconnected:
            return ConfluentWriter(connect, unconnected.consumer_group_metadata())

    @call("joining group {2}", repeatable=True)
    def member(self, topic: str, group: str) -> ConfluentMember:
        # A member that stops polling, as one that would not close, holds up its group for this long.
        session_ms = self._options["session_timeout_ms"] or port.GROUP_DEFAULTS["session_timeout_ms"]
        poll_ms = int(self._options.get("max_poll_interval_ms", int(session_ms) + 1000 * port.CALL_SECONDS))
        consumer = self._connect(Consumer, group_id=group, max_poll_interval_ms=poll_ms)
        return ConfluentMember(consumer, topic, join_seconds=2 * poll_ms / 1000)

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
