"""Looks at the input topic from a thread and a client of its own, so that a blocked shard hides nothing."""

import threading
import time
from contextlib import closing

from consumers.kafka import port
from consumers.kafka.connection import Connection
from consumers.kafka.merging import UNKNOWN_ENDS, Ends
from consumers.kafka.port import Client, Offsets, Topic
from incdbscan import InputError

LOOK_SECONDS = 0.5
GONE_SECONDS = 30  # a broker that has just started may deny a topic for a moment


class InputWatch:
    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self._name = connection, name
        self._missing_since: float | None = None
        self.ends = UNKNOWN_ENDS
        self.written: Offsets = {}  # the ends with open transactions included
        self.problem: str | None = None

    def run(self, topic: Topic, ended: threading.Event) -> None:
        """Raises if the topic is no longer the one that the service started on."""
        while not ended.is_set():
            try:
                with closing(self._connection.open()) as client:
                    self._look(client, topic)
                    while not ended.wait(LOOK_SECONDS):
                        self._look(client, topic)
            except port.KafkaError as error:
                self.problem = str(error)
                ended.wait(LOOK_SECONDS)

    def _look(self, client: Client, topic: Topic) -> None:
        self._require_same(client, topic)
        asked_at, partitions = time.monotonic(), range(topic.partitions)
        self.written = client.offsets(self._name, partitions, port.END, committed=False)
        self.ends, self.problem = Ends(client.offsets(self._name, partitions, port.END), asked_at), None

    def _require_same(self, client: Client, before: Topic) -> None:
        missing_since, self._missing_since = self._missing_since or time.monotonic(), None
        now = client.describe(self._name)
        if now is None and time.monotonic() - missing_since < GONE_SECONDS:
            self._missing_since = missing_since
            raise port.KafkaError(f"topic {self._name} does not exist")
        if now is None or now.replaces(before.id) or now.partitions > before.partitions:
            raise InputError(f"topic {self._name} was deleted, or its number of partitions changed")
