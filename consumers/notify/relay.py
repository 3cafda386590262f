"""Reads a topic as a member of a group, and commits no further than every receiver has been told."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import closing

from consumers.kafka import port
from consumers.kafka.connection import Connection
from consumers.kafka.port import Client, Member, Offsets, Reader
from consumers.kafka.topics import existing_topic
from consumers.notify.outbox import Outbox
from consumers.notify.wording import pages_in

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
READ_SECONDS = 2  # of a backlog, between two polls of the group
RETRY_SECONDS = 2


class Relay:
    def __init__(
        self, connection: Connection, topic: str, group: str, outboxes: Sequence[Outbox], stop_at_end: bool
    ) -> None:
        self._connection, self._topic, self._group = connection, topic, group
        self._outboxes, self._stop_at_end = outboxes, stop_at_end
        self._stops: Offsets | None = None
        self._stopping = threading.Event()

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        """Passing failures are ridden out, unless the brokers were never reached."""
        while not self._stopping.is_set():
            try:
                self._serve()
            except port.KafkaError as error:
                if not self._connection.brokers:
                    raise
                log.warning("rejoining the group", extra={"reason": str(error)})
                self._stopping.wait(RETRY_SECONDS)

    def _serve(self) -> None:
        with closing(self._connection.open()) as client:
            partitions = range(existing_topic(client, self._topic).partitions)
            if self._stop_at_end and self._stops is None:
                self._stops = client.offsets(self._topic, partitions, port.END)
            with closing(client.member(self._topic, self._group)) as member:
                while not self._stopping.is_set():
                    assigned, generation = member.poll(POLL_SECONDS)
                    if generation and assigned:
                        self._follow(client, member, assigned)
                    elif generation and self._stop_at_end:
                        self.stop()

    def _follow(self, client: Client, member: Member, partitions: frozenset[int]) -> None:
        """Until the assignment changes. Pages that were not sent are read again by the next owner."""
        committed = self._starts(client, partitions)
        told = [committed] * len(self._outboxes)
        for outbox in self._outboxes:
            outbox.clear()
        log.info("assigned", extra={"offsets": committed})
        with closing(client.reader(self._topic, committed)) as reader:
            while (
                not self._stopping.is_set()
                and (assignment := member.poll(POLL_SECONDS)).partitions == partitions
            ):
                self._read(reader)
                read = {partition: reader.position(partition) for partition in partitions}
                for number, outbox in enumerate(self._outboxes):
                    outbox.send_due(last=self._is_end(read))
                    member.poll(0)  # several slow receivers together would outlast the group's patience
                    told[number] = told[number] if len(outbox) else read
                safe = {partition: min(offsets[partition] for offsets in told) for partition in partitions}
                if safe != committed and assignment.generation:
                    member.commit(committed := safe)
                if self._is_end(committed):
                    self.stop()

    def _starts(self, client: Client, partitions: frozenset[int]) -> Offsets:
        starts = client.offsets(self._topic, partitions, port.FIRST)
        for partition, offset in client.group_offsets(self._group, self._topic, partitions).items():
            if offset < starts[partition]:
                log.error("messages were deleted before they were read", extra={"partition": partition})
            starts[partition] = max(offset, starts[partition])
        ends = client.offsets(self._topic, partitions, port.END, committed=False)
        # Past the end, the offset is of a topic that has since been made again.
        return {partition: start if start <= ends[partition] else 0 for partition, start in starts.items()}

    def _read(self, reader: Reader) -> None:
        deadline = time.monotonic() + READ_SECONDS
        while time.monotonic() < deadline and len(messages := reader.poll(POLL_SECONDS / 5)):
            pages = list(pages_in(messages.values))
            for outbox in self._outboxes:
                outbox.add(pages)

    def _is_end(self, offsets: Offsets) -> bool:
        stops = self._stops
        return stops is not None and all(
            offset >= stops.get(partition, 0) for partition, offset in offsets.items()
        )
