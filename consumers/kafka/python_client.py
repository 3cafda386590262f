"""The port on kafka-python."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import chain, repeat
from operator import attrgetter
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition, errors
from kafka.admin import ConfigResource
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.structs import MemberState

from consumers.kafka import port
from consumers.kafka.background import closer, request
from consumers.kafka.connection import Connection
from consumers.kafka.messages import Messages
from consumers.kafka.port import Assignment, Offsets, Topic
from consumers.kafka.python_login import BootstrapLog, checked_option
from incdbscan import InputError

JOIN_SESSIONS = 3  # a rebalance may wait one session timeout for a dead member
DEFAULTS = {
    **port.GROUP_DEFAULTS,
    **port.TRANSACTION_DEFAULTS,
    **port.RETRY_DEFAULTS,
    "client_id": "incdbscan",
    "metrics_enabled": False,
    "max_poll_records": port.MAX_POLL_MESSAGES,
    "fetch_max_wait_ms": 100,
    "partition_assignment_strategy": [CooperativeStickyAssignor],
    "batch_size": 2**18,
    "linger_ms": 50,  # a commit flushes, so this adds no latency
    "allow_auto_create_topics": False,
    "enable_auto_commit": False,
    "isolation_level": "read_committed",
}


@contextmanager
def translated() -> Iterator[None]:
    """Raise the port's errors in place of the library's."""
    try:
        yield
    except (errors.KafkaConfigurationError, errors.UnsupportedCodecError) as error:
        raise port.RefusedError(f"kafka-python cannot go on: {error}") from error
    except errors.KafkaError as error:
        raise port.failure(getattr(error, "errno", None), str(error)) from error


call = partial(request, translated)


class PythonClient:
    def __init__(self, connection: Connection) -> None:
        given = dict(checked_option(name, value) for name, value in connection.options.items())
        self.connection = connection
        reach = {
            "bootstrap_servers": connection.servers,
            "bootstrap_timeout_ms": port.CONNECT_SECONDS * 1000,
            "max_block_ms": port.CALL_SECONDS * 1000,
        }
        self._options: dict[str, Any] = DEFAULTS | reach | given
        self._admin = self._connect(KafkaAdminClient)

    @call("describing topic {1}", repeatable=True)
    def describe(self, topic: str) -> Topic | None:
        (found,) = self._admin.describe_topics([topic])
        if found["error_code"] == port.UNKNOWN_TOPIC:
            return None
        if found["error_code"]:
            raise errors.for_code(found["error_code"])(topic)
        replicas = min((len(partition["replica_nodes"]) for partition in found["partitions"]), default=0)
        return Topic(str(found.get("topic_id")).replace("-", ""), len(found["partitions"]), replicas)

    @call("reading the settings of topic {1}", repeatable=True)
    def topic_settings(self, topic: str) -> dict[str, str]:
        found = self._admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")
        # The library drops the error of a request that is denied.
        if not (entries := found.get("topic", {}).get(topic)):
            raise port.RefusedError(
                f"Kafka did not describe topic {topic}; is DescribeConfigs allowed on it?"
            )
        return {name: entry["value"] for name, entry in entries.items()}

    @call("listing the brokers", repeatable=True)
    def brokers(self) -> list[str]:
        return [
            port.address(each["host"], each["port"])
            for each in self._admin.describe_cluster()["brokers"]
            if not each.get("is_fenced")
        ]

    @call("creating topic {1}")
    def create(self, topic: str, partitions: int, replicas: int, settings: Mapping[str, str]) -> None:
        with suppress(errors.TopicAlreadyExistsError):
            self._admin.create_topics(
                {topic: {"num_partitions": partitions, "replication_factor": replicas, "configs": settings}}
            )

    @call("adding partitions to topic {1}")
    def grow(self, topic: str, partitions: int) -> None:
        self._admin.create_partitions({topic: partitions})

    @call("deleting from topic {1}")
    def delete_before(self, topic: str, partition: int, offset: int) -> None:
        self._admin.delete_records({TopicPartition(topic, partition): offset})

    @call("listing the offsets of topic {1}", repeatable=True)
    def offsets(self, topic: str, partitions: Iterable[int], at: int, committed: bool = True) -> Offsets:
        wanted = {TopicPartition(topic, partition): at for partition in partitions}
        found = self._admin.list_partition_offsets(wanted, isolation_level=int(committed))
        return {place.partition: answer.offset for place, answer in found.items()}

    @call("reading the offsets of group {1}", repeatable=True)
    def group_offsets(self, group: str, topic: str, partitions: Iterable[int]) -> Offsets:
        options = port.OFFSET_READER | {"group_id": group}
        with closing(self._connect(KafkaConsumer, **options)) as consumer:
            patience = port.CALL_SECONDS * 1000
            found = {
                each: consumer.committed(TopicPartition(topic, each), timeout_ms=patience)
                for each in partitions
            }
        return {partition: offset for partition, offset in found.items() if offset is not None}

    def reader(self, topic: str, offsets: Offsets) -> "PythonReader":
        consumer = self._connect(KafkaConsumer, auto_offset_reset="none", group_instance_id=None)
        return PythonReader(consumer, topic, offsets)

    def writer(
        self,
        transactional_id: str | None = None,
        group: str | None = None,
        max_bytes: int = port.USUAL_MAX_BYTES,
    ) -> "PythonWriter":
        producer = self._connect(
            KafkaProducer,
            transactional_id=transactional_id,
            enable_idempotence=True,
            batch_size=min(int(self._options["batch_size"]), max_bytes // 2),
        )
        return PythonWriter(producer, group)

    @call("joining group {2}", repeatable=True)
    def member(self, topic: str, group: str) -> "PythonMember":
        return PythonMember(self._connect(KafkaConsumer, group_id=group), topic)

    @closer
    def close(self) -> None:
        self._admin.close()

    @translated()
    def _connect(self, kind: Any, **fixed: object) -> Any:
        options = {name: value for name, value in self._options.items() if name in kind.DEFAULT_CONFIG}
        with BootstrapLog() as attempts:
            try:
                return kind(**options | fixed)
            except errors.KafkaTimeoutError as error:
                logs_in = "SASL" in str(options.get("security_protocol"))
                raise attempts.failure(self.connection.bootstrap_servers, logs_in) from error
            except (ValueError, RuntimeError) as error:
                raise InputError(f"kafka-python refused its options: {error}") from error


class PythonReader:
    def __init__(self, consumer: Any, topic: str, offsets: Offsets) -> None:
        self._consumer, self.topic = consumer, topic
        self._places = {partition: TopicPartition(topic, partition) for partition in offsets}
        consumer.assign(list(self._places.values()))
        for partition, offset in offsets.items():
            consumer.seek(self._places[partition], offset)

    @translated()
    def poll(self, seconds: float) -> Messages:
        records = list(chain.from_iterable(self._consumer.poll(seconds * 1000).values()))
        names = ("partition", "offset", "timestamp", "key", "value")
        return Messages.of(*(list(map(attrgetter(name), records)) for name in names))

    @translated()
    def position(self, partition: int) -> int:
        return int(self._consumer.position(self._places[partition], timeout_ms=0))

    def end(self, partition: int) -> int | None:
        end: int | None = self._consumer.highwater(self._places[partition])
        return end

    def pause(self, partitions: Collection[int]) -> None:
        for partition, place in self._places.items():
            (self._consumer.pause if partition in partitions else self._consumer.resume)(place)

    @closer
    def close(self) -> None:
        self._consumer.close(timeout_ms=port.CLOSE_SECONDS * 1000)


class PythonWriter:
    def __init__(self, producer: Any, group: str | None) -> None:
        self._producer, network = producer, producer._sender._client
        network.await_ready = partial(_is_ready, network.await_ready)
        self._group = group
        self._pending: list[tuple[str, Any]] = []  # the topic and the future of each message
        self._pending_bytes = 0
        self._in_transaction = False

    @call("fencing the shard's last owner")
    def fence(self) -> None:
        self._producer.init_transactions()

    @translated()
    def begin(self) -> None:
        self._producer.begin_transaction()
        self._in_transaction = True

    @translated()
    def send(
        self,
        topic: str,
        partition: int | None,
        keys: Iterable[bytes | None],
        values: Iterable[bytes | None],
        timestamps: Iterable[int] | None = None,
    ) -> None:
        send, pending = self._producer.send, self._pending
        stamps: Iterable[int | None] = repeat(None) if timestamps is None else timestamps
        for key, value, timestamp in zip(keys, values, stamps, strict=False):
            pending.append((topic, send(topic, value, key, partition=partition, timestamp_ms=timestamp)))
            self._pending_bytes += len(value or b"")
            # `send` itself never waits for room.
            if len(pending) >= port.MAX_PENDING_SENDS or self._pending_bytes > port.MAX_PENDING_BYTES:
                self.flush()

    def flush(self) -> None:
        """The library would commit a transaction even though one of its messages timed out."""
        with suppress(errors.KafkaTimeoutError):
            self._producer.flush(0.01)  # ends the lingering
        for topic, future in self._pending:
            if not future.succeeded():
                with port.naming(f"writing to topic {topic}"), translated():
                    future.get(port.CALL_SECONDS)
        self._pending.clear()
        self._pending_bytes = 0

    def commit(self, topic: str, offsets: Offsets, generation: object | None = None) -> None:
        self.flush()
        self._end_transaction(_as_commits(topic, offsets), generation or self._group)

    @closer
    def close(self) -> None:
        if self._in_transaction:
            closer(self._producer.abort_transaction)()
        with suppress(errors.KafkaError):
            self._producer.close(0)
        self._producer._sender.force_close()  # `close` gives up before this if a message is pending

    @call("committing a transaction")
    def _end_transaction(self, places: object, group: object) -> None:
        self._producer.send_offsets_to_transaction(places, group)
        self._producer.commit_transaction()
        self._in_transaction = False


def _is_ready(await_ready: Callable[..., bool], *arguments: object, **options: object) -> bool:
    """If this raises for a dead coordinator, the library drops the request, and its caller waits for ever."""
    with suppress(errors.KafkaConnectionError):
        return await_ready(*arguments, **options)
    return False


def _as_commits(topic: str, offsets: Offsets) -> dict[Any, Any]:
    return {
        TopicPartition(topic, partition): OffsetAndMetadata(offset) for partition, offset in offsets.items()
    }


class PythonMember:
    """When new metadata makes the library rejoin, and that outlasts one poll, it never finishes joining.

    So the metadata is fetched before the first join, and any join that takes too long is an error.
    """

    def __init__(self, consumer: Any, topic: str) -> None:
        self._consumer, self._topic = consumer, topic
        self._stable_at = time.monotonic()
        self._patience = JOIN_SESSIONS * consumer.config["session_timeout_ms"] / 1000
        consumer.subscribe([topic])
        consumer.partitions_for_topic(topic)

    @call("taking part in the group")
    def poll(self, seconds: float) -> Assignment:
        self._consumer.poll(seconds * 1000, max_records=1)
        places = self._consumer.assignment()
        self._consumer.pause(*places)
        metadata = self._consumer.group_metadata()
        generation = metadata if metadata.state == MemberState.STABLE else None
        if generation:
            self._stable_at = time.monotonic()
        elif time.monotonic() - self._stable_at > self._patience:
            raise port.KafkaError(f"the group has not settled in {self._patience:.0f} s")
        return Assignment(frozenset(place.partition for place in places), generation)

    @call("committing offsets")
    def commit(self, offsets: Offsets) -> None:
        self._consumer.commit(_as_commits(self._topic, offsets))

    @closer
    def close(self) -> None:
        self._consumer.close(timeout_ms=port.CLOSE_SECONDS * 1000)
