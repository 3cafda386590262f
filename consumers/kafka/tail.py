"""Follows a topic for ever, in no group, for a reader that only looks on."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing

from consumers.errors import RunError
from consumers.kafka import port
from consumers.kafka.connection import Connection
from consumers.kafka.messages import Messages
from consumers.kafka.port import Client, Offsets

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1
CHECK_SECONDS = 2  # a reader cannot tell a quiet topic from a dead broker, so it asks
SILENT_SECONDS = 5
RETRY_SECONDS = 1


class Tail:
    """It starts `backlog` messages before the end, or else at the beginning, and goes on across failures.

    `restart` is called when it cannot go on where it was, and so reads from such a start again.
    """

    def __init__(
        self,
        connection: Connection,
        topic: str,
        backlog: int | None,
        deliver: Callable[[Messages], None],
        restart: Callable[[], None],
    ) -> None:
        self._connection, self.topic, self._backlog = connection, topic, backlog
        self._deliver, self._restart = deliver, restart
        self._id = ""
        self._positions: Offsets = {}
        self._heard_at, self._failure = time.monotonic(), ""
        self.caught_up = False

    @property
    def problem(self) -> str:
        """Why what it delivered may be out of date, if it may."""
        silent = time.monotonic() - self._heard_at > SILENT_SECONDS
        return self._failure or ("Kafka does not answer" if silent else "")

    def run(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            try:
                with closing(self._connection.open()) as client:
                    self._follow(client, stopping)
            except RunError as error:
                if str(error) != self._failure:
                    log.warning("reconnecting", extra={"topic": self.topic, "reason": str(error)})
                self._failure = str(error)
                stopping.wait(RETRY_SECONDS)

    def _follow(self, client: Client, stopping: threading.Event) -> None:
        """Until the topic grows or is replaced."""
        if (topic := client.describe(self.topic)) is None:
            raise port.KafkaError(f"topic {self.topic} does not exist")
        ends = client.offsets(self.topic, range(topic.partitions), port.END)
        self._find_starts(client, topic, ends)
        self._heard_at, self._failure = time.monotonic(), ""
        with closing(client.reader(self.topic, self._positions)) as reader:
            while not stopping.is_set():
                if len(messages := reader.poll(POLL_SECONDS)):
                    self._deliver(messages)
                self._positions = {partition: reader.position(partition) for partition in ends}
                self.caught_up = all(self._positions[partition] >= end for partition, end in ends.items())
                if time.monotonic() - self._heard_at > CHECK_SECONDS:
                    if (now := client.describe(self.topic)) is None or now[:2] != topic[:2]:
                        return
                    client.offsets(self.topic, ends, port.END)
                    self._heard_at = time.monotonic()

    def _find_starts(self, client: Client, topic: port.Topic, ends: Offsets) -> None:
        """A whole topic is read again after any failure, as compaction may have removed tombstones since."""
        firsts, kept = client.offsets(self.topic, ends, port.FIRST), self._positions
        if self._backlog is None or not kept or topic.replaces(self._id):
            self.caught_up, kept = False, {}
            self._restart()
        self._id, self._positions = topic.id, {}
        for partition, end in ends.items():
            start = 0 if self._backlog is None else end - self._backlog // len(ends)
            self._positions[partition] = max(firsts[partition], start, min(kept.get(partition, 0), end))
