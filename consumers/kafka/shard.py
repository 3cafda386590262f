"""One shard's loop: take over, then a transaction for each batch."""

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from datetime import timedelta
from functools import partial
from typing import NamedTuple

import numpy as np

from consumers.kafka.background import Result, spawn
from consumers.kafka.decoding import Decoder
from consumers.kafka.health import Progress
from consumers.kafka.intake import Intake
from consumers.kafka.job import Job
from consumers.kafka.key_spread import SpreadCheck
from consumers.kafka.merging import Ends, MergingReader
from consumers.kafka.messages import Messages
from consumers.kafka.monitoring import ShardMonitor
from consumers.kafka.output import Output
from consumers.kafka.port import Client, Offsets, Writer
from consumers.kafka.registry import RegistryAwayError
from consumers.kafka.state import JournalEntry, SnapshotEntry
from consumers.kafka.store import Store
from consumers.kafka.table import Table, Updates
from consumers.kafka.topics import TopicLayout
from incdbscan import Records, Stream
from incdbscan.stream import Events, Refusal, Times

log = logging.getLogger(__name__)

# Batches start small and shrink when events cause many records. So transactions stay short, and a batch
# that proved too large for its transaction is not tried again whole.
FIRST_BATCH_MESSAGES = 200
BATCH_GROWTH = 8
MAX_BATCH_MESSAGES = 25_000  # more would leave the processor's cache
TARGET_BATCH_RECORDS = 200_000
REGISTRY_PAUSE_SECONDS = 1


class Uncommitted(NamedTuple):
    """Applied to the stream, and not yet committed."""

    messages: Messages
    records: Records
    record_count: int
    refusals: list[Refusal]
    entry: JournalEntry | SnapshotEntry
    table: Updates
    read_at: float


class _AbandonedError(Exception):
    """The shard was stopped while it restored or waited."""


class Shard:
    """Each shard runs on a thread, so that its restores and commits hold up neither the others nor the group.

    After any error memory may be ahead of Kafka. So the shard ends, and the worker starts a new one.
    """

    def __init__(
        self,
        number: int,
        client: Client,
        job: Job,
        layout: TopicLayout,
        monitor: ShardMonitor,
        progress: Progress,
        generation: Callable[[], object],
        ends: Callable[[], Ends],
    ) -> None:
        self.number = number
        self._client, self._job, self._layout = client, job, layout
        self._monitor, self._progress, self._generation, self._ends = monitor, progress, generation, ends
        self._spread = SpreadCheck(client, job, number, layout.input.partitions)
        self._committing: Future[None] | None = None
        self._table: Table | None = None
        self.stopping = False  # set by the worker: finish the batch and end
        self.silent_seconds = 0.0  # raised by the worker, and reset by every sign of life
        self.restored = False
        self.finished = False

    def run(self) -> None:
        job, layout = self._job, self._layout
        with (
            suppress(_AbandonedError),
            closing(self._client.writer(f"{job.state}.{self.number}", job.group, layout.max_bytes)) as writer,
            closing(Store(self._client, writer, job, layout, self.number, self._restore_heartbeat)) as store,
        ):
            output = Output(writer, job, layout, self.number, self._heartbeat)
            self._take_over(store, output)
            try:
                self._serve(writer, store, output)
            finally:
                self._await_commit()
            self._monitor.stopped(store.stream.stats, store.offsets)
        if self.finished:
            self._progress.caught_up(math.inf)

    def _take_over(self, store: Store, output: Output) -> None:
        log.info("restore begun", extra={"shard": self.number})
        self._progress.activity, began = f"restoring from topic {self._job.state}", time.monotonic()
        store.take_over(self._await_generation, output.send_records)
        if self._job.table:
            self._table = Table(self._client, self._job.table, self.number, self._restore_heartbeat)
        self._monitor.restored(time.monotonic() - began, store.stream.stats, store.offsets)
        self._progress.offsets = store.offsets
        self._decoder, self.restored = Decoder(store.stream.reader, self._job.registry), True

    def _serve(self, writer: Writer, store: Store, output: Output) -> None:
        """A second thread commits each batch. Under a backlog, the next one is clustered meanwhile."""
        limit, applied = FIRST_BATCH_MESSAGES, store.offsets
        with closing(self._open_input(store.offsets)) as source:
            intake = Intake(source)
            while not (self.stopping or intake.finished):
                if source.lag(applied) < limit:
                    self._await_commit()  # reading early would keep the newest messages for a later batch
                self._progress.activity, self.silent_seconds = f"working on topic {self._job.input}", 0.0
                batch = self._next_batch(store, intake, limit, applied)
                self._await_commit()
                if batch:
                    applied, limit = batch.entry.offsets, _next_limit(limit, batch)
                    self._committing = spawn(partial(self._commit, writer, store, output, batch))
                    continue
                self._update_table(writer, store, output, last=False)
                if not source.is_starved:
                    self._progress.caught_up(self._ends().asked_at)
            self._await_commit()
            self._update_table(writer, store, output, last=True)
        self.finished = intake.finished

    def _update_table(self, writer: Writer, store: Store, output: Output, last: bool) -> None:
        """When there is no batch to do that with."""
        if self._table and (updates := self._table.updates(store.stream, last)):
            writer.begin()
            output.send_table(updates)
            writer.commit(self._job.input, store.offsets)

    def _await_commit(self) -> None:
        if self._committing:
            self._progress.activity = f"committing to topics {self._job.output} and {self._job.state}"
            self._committing.result()

    def _next_batch(self, store: Store, intake: Intake, limit: int, applied: Offsets) -> Uncommitted | None:
        messages, stream = intake.read(limit), store.stream
        read_at, unread = time.monotonic(), list[Refusal]()
        # Offsets also move past markers alone. If retention took those, it would look like a loss.
        if intake.offsets != applied:
            self._with_registry(self._spread.check, messages)
            events, unread = self._with_registry(self._decoder.decode, messages)
            records = self._cluster(stream, events, intake, ahead=limit * (len(messages) >= limit))
            if doubted := stream.withdraw_doubted():
                first = doubted.positions[0]
                messages, intake.waiting = messages.take(slice(first)), messages.take(slice(first, None))
            self._monitor.doubted(len(intake.waiting))
            if intake.offsets == applied:
                return None
        elif silence := self._silence(stream, intake):
            records = stream.process(silence)
        else:
            return None
        self._monitor.clustering(stream.stats)
        refusals = sorted(refusal for refusal in unread + records.refused if refusal.row < len(messages))
        entry, updates = store.entry(records.accepted, intake.offsets), Updates()
        if self._table:
            self._table.observe(records)
            updates = self._table.updates(stream, last=intake.finished)
        return Uncommitted(messages, records, len(records), refusals, entry, updates, read_at)

    def _cluster(self, stream: Stream, events: Events, intake: Intake, ahead: int) -> Records:
        """The engine does not hold the GIL, so a backlog's next messages are fetched and parsed meanwhile."""
        process = partial(stream.process, events, situation=intake.situation())
        if not ahead:
            return process()
        processing = spawn(process)
        for messages in intake.fetch_ahead(ahead):
            self._decoder.prepare(messages)
        return processing.result()

    def _silence(self, stream: Stream, intake: Intake) -> Events | None:
        """What the wall clock has to tell the stream while no message comes."""
        settings, window, idle = self._job.settings, self._job.settings.window, self._job.settings.idle
        pages = "silence" in settings.page_on
        if pages and isinstance(window, timedelta) and (position := intake.outage(self._ends(), window)):
            return stream.outage(position)
        if (
            isinstance(idle, timedelta)
            and (silence := intake.silence(idle))
            and stream.stats.points + stream.stats.held
        ):
            return stream.silence(silence)
        return None

    def _commit(self, writer: Writer, store: Store, output: Output, batch: Uncommitted) -> None:
        """Records, dead letters, state and offsets, as one transaction."""
        if batch.record_count:
            store.before_records()
        writer.begin()
        log.debug("transaction begun", extra={"shard": self.number, "messages": len(batch.messages)})
        output.send_records(batch.records)
        output.send_dead_letters(batch.messages, batch.refusals)
        output.send_table(batch.table)
        store.commit(batch.entry)
        self._progress.committed(store.offsets)
        log.debug("transaction committed", extra={"shard": self.number, "offsets": store.offsets})
        self._monitor.count(batch.records)
        self._monitor.committed(
            batch.messages, batch.record_count, batch.refusals, time.monotonic() - batch.read_at
        )

    def _open_input(self, starts: Offsets) -> MergingReader:
        reader = self._client.reader(self._job.input, starts)
        patience = self._job.merge_wait.total_seconds()
        return MergingReader(reader, starts, self._layout.stops, self._merge_times, patience, ends=self._ends)

    def _merge_times(self, messages: Messages) -> Times:
        """An event from the far future goes first, to be refused: waiting, it would block its partition."""
        times = self._with_registry(self._decoder.times, messages)
        return np.where(
            times > _now() + np.timedelta64(self._job.settings.max_future), np.datetime64("NaT", "us"), times
        )

    def _with_registry(self, read: Callable[[Messages], Result], messages: Messages) -> Result:
        """Waits while the schema registry is away, since the messages are not at fault."""
        while True:
            try:
                return read(messages)
            except RegistryAwayError as error:
                self._progress.problem, self.silent_seconds = str(error), 0.0
                self._pause(REGISTRY_PAUSE_SECONDS)

    def _pause(self, seconds: float) -> None:
        if self.stopping:
            raise _AbandonedError
        time.sleep(seconds)

    def _await_generation(self) -> object:
        while (generation := self._generation()) is None:
            self._pause(0.02)
        return generation

    def _heartbeat(self) -> None:
        self.silent_seconds = 0.0
        self._progress.working()

    def _restore_heartbeat(self) -> None:
        self._heartbeat()
        if self.stopping:
            raise _AbandonedError


def _next_limit(limit: int, batch: Uncommitted) -> int:
    fitting = (len(batch.messages) + 1) * TARGET_BATCH_RECORDS // (batch.record_count + 1)
    return max(1, min(fitting, limit * BATCH_GROWTH, MAX_BATCH_MESSAGES))


def _now() -> np.datetime64:
    return np.datetime64(time.time_ns() // 1000, "us")
