"""One shard's loop: take over, then a transaction for each batch."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing

import numpy as np

from consumers.kafka.decoding import Decoder
from consumers.kafka.job import Job
from consumers.kafka.merging import MergingReader
from consumers.kafka.messages import Messages
from consumers.kafka.monitoring import Metrics, ShardMonitor
from consumers.kafka.output import Output, Refusal
from consumers.kafka.port import MAX_POLL_MESSAGES, Client, Offsets, Writer
from consumers.kafka.store import Store
from consumers.kafka.topics import Layout
from consumers.pipeline.events import Times

log = logging.getLogger(__name__)

# Batches start small and shrink when events cause many records. So transactions stay short, and a batch
# that proved too large for its transaction is not tried again whole.
FIRST_BATCH_MESSAGES = 200
BATCH_GROWTH = 8
TARGET_BATCH_RECORDS = 200_000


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
        layout: Layout,
        metrics: Metrics,
        generation: Callable[[], object],
    ) -> None:
        super().__init__(name=f"shard-{number}", daemon=True)
        self.number = number
        self._client, self._job, self._layout, self._generation = client, job, layout, generation
        self._decoder = Decoder(job.settings.fields, job.time_format)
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
        self._monitor.restored(time.monotonic() - began, store.pipeline.stats, store.offsets)
        self.restored = True
        return store

    def _serve(self, writer: Writer, store: Store) -> None:
        output = Output(writer, self._job, self._layout, self.number, self._heartbeat)
        limit = FIRST_BATCH_MESSAGES
        with closing(self._open_input(store.offsets)) as source:
            while not (self.stopping or source.finished):
                self._heartbeat()
                messages = source.read(limit)
                # Offsets also move past markers alone. If retention took those, it would look like a loss.
                if source.offsets != store.offsets:
                    records = self._transact(writer, store, output, messages, source.offsets)
                    fitting = (len(messages) + 1) * TARGET_BATCH_RECORDS // (records + 1)
                    limit = max(1, min(fitting, limit * BATCH_GROWTH, MAX_POLL_MESSAGES))
                if store.needs_snapshot():
                    store.snapshot()
                self._monitor.lag(source.lag)
            self.finished = source.finished
        self._monitor.stopped(store.pipeline.stats, store.offsets)

    def _transact(
        self, writer: Writer, store: Store, output: Output, messages: Messages, offsets: Offsets
    ) -> int:
        """Commit a batch's records, dead letters, journal and offsets as one. Returns the records' number."""
        began = time.monotonic()
        events, problems = self._decoder.decode(messages)
        outcome = store.pipeline.process(events, _now())
        refusals = [Refusal(row, "invalid", reason) for row, reason in problems.items()]
        refusals += [Refusal(bad.position, bad.kind, bad.reason) for bad in outcome.rejected]
        writer.begin()
        log.debug("transaction begun", extra={"shard": self.number, "messages": len(messages)})
        output.send_records(outcome.records)
        output.send_dead_letters(messages, sorted(refusals))
        store.commit(events.take(outcome.accepted) if outcome.rejected else events, offsets)
        log.debug("transaction committed", extra={"shard": self.number, "offsets": offsets})
        self._monitor.committed(messages, len(outcome.records), refusals, time.monotonic() - began)
        self._monitor.clustering(store.pipeline.stats)
        return len(outcome.records)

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


def _now() -> np.datetime64:
    return np.datetime64(time.time_ns() // 1000, "us")
