"""The port in memory. It passes test_port.py as the real clients do, and lets a test strike at any call."""

import functools
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count, repeat
from typing import NamedTuple

from kafka.partitioner import murmur2

from consumers.kafka import port
from consumers.kafka.messages import Messages

DEFAULT_SETTINGS = {
    "cleanup.policy": "delete",
    "max.message.bytes": str(port.USUAL_MAX_BYTES),
    "message.timestamp.type": "CreateTime",
    "retention.bytes": "-1",
    "retention.ms": "604800000",
}


@dataclass
class Transaction:
    state: str = "open"
    logs: list = field(default_factory=list)

    def end(self, state):
        self.state = state
        for log in self.logs:
            log.entries.append(Entry(-1, None, None, MARKER))


PLAIN, MARKER = Transaction("committed"), Transaction("marker")


class Entry(NamedTuple):
    timestamp: int
    key: bytes | None
    value: bytes | None
    transaction: Transaction


@dataclass(eq=False)
class Log:
    entries: list = field(default_factory=list)
    first: int = 0
    stable: int = 0

    def end(self, committed):
        while self.stable < len(self.entries) and self.entries[self.stable].transaction.state != "open":
            self.stable += 1
        return self.stable if committed else len(self.entries)


class StoredTopic(NamedTuple):
    id: str
    logs: list
    settings: dict


@dataclass
class Group:
    members: list = field(default_factory=list)
    generation: int = 0
    offsets: dict = field(default_factory=dict)


def call(method):
    """The cluster's `strike` runs before the call has its effect, and again before its answer arrives."""

    @functools.wraps(method)
    def struck(self, *arguments, **options):
        self.cluster.strike(method.__name__)
        with self.cluster.lock:
            answer = method(self, *arguments, **options)
        self.cluster.strike(f"answer to {method.__name__}")
        return answer

    return struck


class MemoryCluster:
    """It is its own `Connection` and `Client`."""

    bootstrap_servers = "memory"

    def __init__(self):
        self.cluster = self.connection = self
        self.lock, self.ids = threading.RLock(), count(1)
        self.topics, self.groups, self.owners = {}, defaultdict(Group), {}
        self.strike = lambda moment: None

    def open(self):
        return self

    def brokers(self):
        return [self.bootstrap_servers]

    def logs(self, topic):
        if topic not in self.topics:
            raise port.failure(port.UNKNOWN_TOPIC, f"unknown topic {topic}")
        return self.topics[topic].logs

    @call
    def describe(self, topic):
        found = self.topics.get(topic)
        return found and port.Topic(found.id, len(found.logs), 1)

    @call
    def topic_settings(self, topic):
        return self.topics[topic].settings

    @call
    def create(self, topic, partitions, replicas, settings):
        logs = [Log() for _ in range(partitions)]
        self.topics.setdefault(
            topic, StoredTopic(f"{next(self.ids):032x}", logs, DEFAULT_SETTINGS | settings)
        )

    @call
    def grow(self, topic, partitions):
        self.logs(topic).extend(Log() for _ in range(partitions - len(self.logs(topic))))

    @call
    def delete_before(self, topic, partition, offset):
        log = self.logs(topic)[partition]
        log.first = max(log.first, offset)

    @call
    def offsets(self, topic, partitions, at, committed=True):
        def find(log):
            if at < 0:
                return log.first if at == port.FIRST else log.end(committed)
            kept = range(log.first, log.end(committed))
            return next((offset for offset in kept if log.entries[offset].timestamp >= at), -1)

        return {partition: find(self.logs(topic)[partition]) for partition in partitions}

    @call
    def group_offsets(self, group, topic, partitions):
        found = self.groups[group].offsets
        return {partition: found[topic, partition] for partition in partitions if (topic, partition) in found}

    def reader(self, topic, offsets):
        return MemoryReader(self, topic, offsets)

    def writer(self, transactional_id=None, group=None, max_bytes=None):
        return MemoryWriter(self, transactional_id, group)

    def member(self, topic, group):
        return MemoryMember(self, topic, self.groups[group])

    def close(self):
        pass


class MemoryReader:
    def __init__(self, cluster, topic, offsets):
        self.cluster, self.topic, self._positions, self._paused = cluster, topic, dict(offsets), ()

    def poll(self, seconds):
        before, rows = dict(self._positions), self._fetch()
        if self._positions == before:
            time.sleep(seconds)
        return Messages.of(*zip(*rows, strict=True))

    @call
    def _fetch(self):
        rows = []
        for partition in sorted(self._positions.keys() - self._paused):
            log, start = self.cluster.logs(self.topic)[partition], self._positions[partition]
            if not log.first <= start <= len(log.entries):
                raise port.failure(port.OFFSET_OUT_OF_RANGE, f"offset {start} of {self.topic} is gone")
            self._positions[partition] = stop = max(start, log.end(committed=True))
            for offset, entry in enumerate(log.entries[start:stop], start):
                if entry.transaction.state == "committed":
                    rows.append((partition, offset, *entry[:3]))
        return rows

    def position(self, partition):
        return self._positions[partition]

    def end(self, partition):
        return len(self.cluster.logs(self.topic)[partition].entries)

    def pause(self, partitions):
        self._paused = set(partitions)

    def close(self):
        pass


class MemoryWriter:
    def __init__(self, cluster, transactional_id, group):
        self.cluster, self._id, self._group, self._transaction = cluster, transactional_id, group, PLAIN

    @call
    def fence(self):
        if former := self.cluster.owners.get(self._id):
            former.abort()
        self.cluster.owners[self._id] = self

    def begin(self):
        self._transaction = Transaction()

    @call
    def send(self, topic, partition, keys, values, timestamps=None):
        self._require_owner()
        logs, limit = self.cluster.logs(topic), int(self.cluster.topics[topic].settings["max.message.bytes"])
        for key, value, stamp in zip(
            keys, values, timestamps or repeat(time.time_ns() // 10**6), strict=False
        ):
            if len(key or b"") + len(value or b"") > limit:
                raise port.RefusedError(f"a message is too large for topic {topic}")
            log = logs[(murmur2(key or b"") & 0x7FFFFFFF) % len(logs) if partition is None else partition]
            log.entries.append(Entry(stamp, key, value, self._transaction))
            if self._id and log not in self._transaction.logs:
                self._transaction.logs.append(log)

    def flush(self):
        pass

    @call
    def commit(self, topic, offsets, generation=None):
        self._require_owner()
        group = self.cluster.groups[self._group]
        if generation not in (None, group.generation):
            raise port.KafkaError("the generation is stale")
        group.offsets |= {(topic, partition): offset for partition, offset in offsets.items()}
        self._transaction.end("committed")

    @call
    def close(self):
        self.abort()

    def abort(self):
        if self._transaction.state == "open":
            self._transaction.end("aborted")

    def _require_owner(self):
        if self._id and self.cluster.owners.get(self._id) is not self:
            raise port.KafkaError("the writer is fenced")


class MemoryMember:
    def __init__(self, cluster, topic, group):
        self.cluster, self._topic, self._group = cluster, topic, group
        group.members.append(self)
        group.generation += 1

    def poll(self, seconds):
        time.sleep(seconds / 10)
        with self.cluster.lock:
            members, partitions = self._group.members, range(len(self.cluster.logs(self._topic)))
            owned = partitions[members.index(self) :: len(members)]
            return port.Assignment(frozenset(owned), self._group.generation)

    def commit(self, offsets):
        self._group.offsets |= {(self._topic, partition): offset for partition, offset in offsets.items()}

    def close(self):
        with self.cluster.lock:
            self._group.members.remove(self)
            self._group.generation += 1
