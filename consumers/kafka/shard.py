"""One shard's loop: take over, then a transaction for each batch."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np

from consumers.kafka.background import Background
from consumers.kafka.decoding import Decoder
from consumers.kafka.job import Job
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
            while not (self.stopping or source.finished):
                if source.lag(applied) < limit:
                    committer.wait()  # reading early would only keep the newest messages for a later batch
                self._heartbeat()
                self._monitor.lag(source.lag(store.offsets))
                messages = source.read(limit)
                # Offsets also move past markers alone. If retention took those, it would look like a loss.
                if source.offsets != applied:
                    applied = source.offsets
                    batch = self._apply(store, messages, applied)
                    committer.hand_over(partial(self._commit, writer, store, output, batch))
                    limit = _next_limit(limit, batch)
                else:
                    committer.wait()
        self.finished = source.finished
        self._monitor.stopped(store.stream.stats, store.offsets)

    def _apply(self, store: Store, messages: Messages, offsets: Offsets) -> Uncommitted:
        read_at = time.monotonic()
        events, unread = self._decoder.decode(messages)
        records = store.stream.process(events)
        self._monitor.clustering(store.stream.stats)
        entry = store.entry(events.without(records.refused), offsets)
        return Uncommitted(messages, records, len(records), sorted(unread + records.refused), entry, read_at)

    def _commit(self, writer: Writer, store: Store, output: Output, batch: Uncommitted) -> None:
        """Records, dead letters, state and offsets, as one transaction."""
        writer.begin()
        log.debug("transaction begun", extra={"shard": self.number, "messages": len(batch.messages)})
        output.send_records(batch.records)
        output.send_dead_letters(batch.messages, batch.refusals)
        store.commit(batch.entry)
        log.debug("transaction committed", extra={"shard": self.number, "offsets": store.offsets})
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
