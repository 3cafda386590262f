"""One shard's loop: take over, then a transaction for each batch."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from datetime import timedelta
from functools import partial
from typing import NamedTuple

import numpy as np

from consumers.kafka.background import Background
from consumers.kafka.decoding import Decoder
from consumers.kafka.intake import Intake
from consumers.kafka.job import Job
from consumers.kafka.key_spread import SpreadCheck
from consumers.kafka.merging import MergingReader
from consumers.kafka.messages import Messages
from consumers.kafka.monitoring import Metrics, ShardMonitor
from consumers.kafka.output import Output
from consumers.kafka.port import Client, Offsets, Writer
from consumers.kafka.state import JournalEntry, SnapshotEntry
from consumers.kafka.store import Store
from consumers.kafka.topics import TopicLayout
from incdbscan import Records
from incdbscan.stream import Refusal, Times

log = logging.getLogger(__name__)

# Batches start small and shrink when events cause many records. So transactions stay short, and a batch
# that proved too large for its transaction is not tried again whole.
FIRST_BATCH_MESSAGES = 200
BATCH_GROWTH = 8
MAX_BATCH_MESSAGES = 100_000
TARGET_BATCH_RECORDS = 200_000


class Uncommitted(NamedTuple):
    """Applied to the stream, and not yet committed."""

    messages: Messages
    records: Records
    record_count: int
    refusals: list[Refusal]
    entry: JournalEntry | SnapshotEntry
    read_at: float


class _AbandonedError(Exception):
    """The shard was stopped while it restored."""


class Shard(threading.Thread):
    """Each shard has a thread, so that its restores and commits hold up neither the others nor the group.

    After any error memory may be ahead of Kafka. So the thread ends, and leaves `error` for the worker.
    """

    def __init__(
        self,
        number: int,
        client: Client,
        job: Job,
        layout: TopicLayout,
        metrics: Metrics,
        generation: Callable[[], object],
    ) -> None:
        super().__init__(name=f"shard-{number}", daemon=True)
        self.number = number
        self._client, self._job, self._layout, self._generation = client, job, layout, generation
        self._monitor = ShardMonitor(metrics, number)
        self._spread = SpreadCheck(client, job, number, layout.input.partitions)
        self.stopping = False  # set by the worker: finish the batch and end
        self.silent_seconds = 0.0  # raised by the worker, and reset by every sign of progress
        self.restored = False
        self.finished = False
        self.error: Exception | None = None

    def run(self) -> None:
        transactional_id = f"{self._job.state}.{self.number}"
        try:
            with (
                closing(self._monitor),
                closing(self._client.writer(transactional_id, self._job.group)) as writer,
            ):
                self._serve(writer, self._take_over(writer))
        except _AbandonedError:
            pass
        except Exception as error:
            self.error = error

    def _take_over(self, writer: Writer) -> Store:
        log.info("restore begun", extra={"shard": self.number})
        began = time.monotonic()
        store = Store(self._client, writer, self._job, self._layout, self.number, self._restore_heartbeat)
        store.take_over(self._await_generation)
        self._monitor.restored(time.monotonic() - began, store.stream.stats, store.offsets)
        self._decoder, self.restored = Decoder(store.stream.reader), True
        return store

    def _serve(self, writer: Writer, store: Store) -> None:
        """A second thread commits each batch. Under a backlog, the next one is clustered meanwhile."""
        output = Output(writer, self._job, self._layout, self.number, self._heartbeat)
        limit, applied = FIRST_BATCH_MESSAGES, store.offsets
        with closing(self._open_input(store.offsets)) as source, Background() as committer:
            intake = Intake(source)
            while not (self.stopping or intake.finished):
                if source.lag(applied) < limit:
                    committer.wait()  # reading early would only keep the newest messages for a later batch
                self._heartbeat()
                self._monitor.lag(source.lag(store.offsets))
                if batch := self._next_batch(store, intake, limit, applied):
                    applied, limit = batch.entry.offsets, _next_limit(limit, batch)
                    committer.hand_over(partial(self._commit, writer, store, output, batch))
                else:
                    committer.wait()
        self.finished = intake.finished
        self._monitor.stopped(store.stream.stats, store.offsets)

    def _next_batch(self, store: Store, intake: Intake, limit: int, applied: Offsets) -> Uncommitted | None:
        messages, stream, idle = intake.read(limit), store.stream, self._job.settings.idle
        read_at, unread = time.monotonic(), list[Refusal]()
        # Offsets also move past markers alone. If retention took those, it would look like a loss.
        if intake.offsets != applied:
            self._spread.check(messages)
            events, unread = self._decoder.decode(messages)
            records = stream.process(events, situation=intake.situation())
            if doubted := stream.withdraw_doubted():
                first = doubted.positions[0]
                messages, intake.waiting = messages.take(slice(first)), messages.take(slice(first, None))
            self._monitor.doubted(len(intake.waiting))
            if intake.offsets == applied:
                return None
        elif (
            isinstance(idle, timedelta)
            and (silence := intake.silence(idle))
            and stream.stats.points + stream.stats.held
        ):
            records = stream.process(stream.silence(silence))
        else:
            return None
        self._monitor.clustering(stream.stats)
        refusals = sorted(refusal for refusal in unread + records.refused if refusal.row < len(messages))
        entry = store.entry(records.accepted, intake.offsets)
        return Uncommitted(messages, records, len(records), refusals, entry, read_at)

    def _commit(self, writer: Writer, store: Store, output: Output, batch: Uncommitted) -> None:
        """Records, dead letters, state and offsets, as one transaction."""
        if batch.record_count:
            store.before_records()
        writer.begin()
        log.debug("transaction begun", extra={"shard": self.number, "messages": len(batch.messages)})
        output.send_records(batch.records)
        output.send_dead_letters(batch.messages, batch.refusals)
        store.commit(batch.entry)
        log.debug("transaction committed", extra={"shard": self.number, "offsets": store.offsets})
        self._monitor.repeated(batch.records.repeats)
        self._monitor.committed(
            batch.messages, batch.record_count, batch.refusals, time.monotonic() - batch.read_at
        )

    def _open_input(self, starts: Offsets) -> MergingReader:
        reader = self._client.reader(self._job.input, starts)
        patience = self._job.merge_wait.total_seconds()
        return MergingReader(reader, starts, self._layout.stops, self._merge_times, patience)

    def _merge_times(self, messages: Messages) -> Times:
        """An event from the far future goes first, to be refused: waiting, it would block its partition."""
        times = self._decoder.times(messages)
        return np.where(
            times > _now() + np.timedelta64(self._job.settings.max_future), np.datetime64("NaT"), times
        )

    def _await_generation(self) -> object:
        while (generation := self._generation()) is None:
            self._restore_heartbeat()
            time.sleep(0.02)
        return generation

    def _heartbeat(self) -> None:
        self.silent_seconds = 0.0

    def _restore_heartbeat(self) -> None:
        self._heartbeat()
        if self.stopping:
            raise _AbandonedError


def _next_limit(limit: int, batch: Uncommitted) -> int:
    fitting = (len(batch.messages) + 1) * TARGET_BATCH_RECORDS // (batch.record_count + 1)
    return max(1, min(fitting, limit * BATCH_GROWTH, MAX_BATCH_MESSAGES))


def _now() -> np.datetime64:
    return np.datetime64(time.time_ns() // 1000, "us")
