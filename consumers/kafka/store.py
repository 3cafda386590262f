"""A shard's stream, kept in step with its partition of the state topic."""

import logging
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from itertools import repeat

import msgspec

from consumers.errors import with_flags
from consumers.kafka import ownership, port, state
from consumers.kafka.background import spawn
from consumers.kafka.job import Job
from consumers.kafka.port import Client, Offsets, Writer
from consumers.kafka.state import JournalEntry, Marker, SnapshotEntry, StateOwner, StoredState
from consumers.kafka.topics import TopicLayout, offsets_from, read_partition
from incdbscan import InputError, Records, Stream
from incdbscan.stream import Events, saved_settings

log = logging.getLogger(__name__)

MAX_READ_ATTEMPTS = 5
REPLAY_EVENTS = 65_536
# Replaying an event costs several times as much as loading a point, so a long journal would slow recovery.
POINTS_PER_JOURNAL_EVENT = 8
MIN_EVENTS_PER_ENTRY = 20  # what an entry costs to store and replay, however small its batch
MAX_SNAPSHOT_TIME_SHARE = 0.1


class Store:
    """Everything it writes goes through the shard's transactions, so a fenced owner can change nothing.

    `heartbeat` is called between slow steps, and may raise to abandon them.
    """

    stream: Stream
    offsets: Offsets  # of the first input that is not committed

    def __init__(
        self,
        client: Client,
        writer: Writer,
        job: Job,
        layout: TopicLayout,
        shard: int,
        heartbeat: Callable[[], None],
    ) -> None:
        self._client, self._writer, self._job, self._shard = client, writer, job, shard
        self._layout, self._partitions = layout, layout.shards[shard]
        self._source = StateOwner(
            job.group,
            job.input,
            layout.input.id,
            layout.input.partitions,
            job.settings.time_format,
            job.output,
        )
        self._heartbeat = heartbeat
        self._batch = 0
        self._output_is_new = False
        self._journal_events = 0
        self._no_snapshot_before = 0.0
        self._deleting: Future[None] | None = None

    def take_over(self, generation: Callable[[], object], send: Callable[[Records], None]) -> None:
        """Shut out the last owner, have the group confirm this one, and restore what was committed.

        If the settings have changed, `send` gets the records of that, within a transaction.
        """
        self._writer.fence()
        self.offsets = dict.fromkeys(self._partitions, 0)
        self.offsets |= self._client.group_offsets(self._job.group, self._job.input, self._partitions)
        shown, marker = self.offsets, Marker(uuid.uuid4().hex)
        self._writer.begin()
        self._send(marker)
        self._writer.commit(self._job.input, shown, generation())
        with self._unless_fenced():
            former = self._restore_or_discard(marker, has_run=any(shown.values()))
            self._output_is_new = (
                former is None or former.output not in (None, self._job.output) or not self.stream.stats.steps
            )
            self._check_new_output()
            self._check_table(former)
        if former is None:
            self._start_afresh()
        elif former != self._source or self.stream.settings != self._job.settings:
            self._adopt_settings(send)
        if self.offsets != shown:  # they expire, and operators reset them
            self._commit_offsets()

    def before_records(self) -> None:
        """Another service that started on the same empty output may have written to it by now."""
        with self._unless_fenced():
            self._check_new_output()
        self._output_is_new = False

    def entry(self, applied: Events, offsets: Offsets) -> JournalEntry | SnapshotEntry:
        """What to store of the batch just applied: its events, or now and then the whole stream."""
        self._batch += 1
        self._journal_events += max(len(applied), MIN_EVENTS_PER_ENTRY)
        enough = max(self._job.snapshot_events, self.stream.stats.points // POINTS_PER_JOURNAL_EVENT)
        if self._journal_events >= enough and time.monotonic() >= self._no_snapshot_before:
            return self._snapshot(offsets)
        return JournalEntry(self._batch, offsets, applied.to_bytes())

    def commit(self, entry: JournalEntry | SnapshotEntry) -> None:
        """End the open transaction. Once a snapshot is committed, all that came before it is deleted."""
        start = None
        if isinstance(entry, SnapshotEntry):
            log.debug("snapshot begun", extra={"shard": self._shard, "bytes": len(entry.data)})
            start = self._state_offset(port.END)
        self._send(entry)
        self._writer.commit(self._job.input, entry.offsets)
        self.offsets = entry.offsets
        if start is not None:
            self._delete_before(start)
            log.debug("snapshot written", extra={"shard": self._shard})

    def close(self) -> None:
        if self._deleting:
            wait([self._deleting], port.CLOSE_SECONDS)

    @contextmanager
    def _unless_fenced(self) -> Iterator[None]:
        """An owner that was frozen would take its successor's work for damage, and stop the service."""
        try:
            yield
        except InputError:
            self._commit_offsets()
            raise

    def _commit_offsets(self) -> None:
        self._writer.begin()
        self._writer.commit(self._job.input, self.offsets)

    def _delete_before(self, offset: int) -> None:
        """Kafka answers once every replica has deleted, so no commit waits for it.

        If it fails or is skipped, the next snapshot's deletion makes up for it.
        """
        if self._deleting:
            if not self._deleting.done():
                return
            with suppress(port.KafkaError):
                self._deleting.result()
        self._deleting = spawn(partial(self._client.delete_before, self._job.state, self._shard, offset))

    def _snapshot(self, offsets: Offsets) -> SnapshotEntry:
        began = time.thread_time()
        data = self.stream.to_bytes(with_baseline=False)
        self._no_snapshot_before = time.monotonic() + (time.thread_time() - began) / MAX_SNAPSHOT_TIME_SHARE
        self._journal_events = 0
        return SnapshotEntry(self._batch, offsets, self._source, data)

    def _send(self, entry: Marker | JournalEntry | SnapshotEntry) -> None:
        self._writer.send(
            self._job.state,
            self._shard,
            repeat(state.FORMAT),
            state.encoded(entry, self._layout.max_bytes // 2),
        )

    def _check_new_output(self) -> None:
        has_own_partition = self._layout.partition_counts[self._job.output] >= len(self._layout.shards)
        if (
            self._output_is_new
            and has_own_partition
            and ownership.is_used(self._client, self._job.output, [self._shard])
        ):
            raise ownership.written_by_another(self._job)

    def _check_table(self, former: StateOwner | None) -> None:
        """Its keys would be taken for clusters that have closed, and be deleted."""
        table, known = self._job.table, former.table if former else None
        if table not in (None, known) and ownership.is_used(self._client, str(table), [self._shard]):
            raise InputError(
                f"--table {table} holds another service's clusters; {ownership.NEW_TOPIC_ADVICE}"
            )
        self._source = msgspec.structs.replace(self._source, table=table or known)

    def _adopt_settings(self, send: Callable[[Records], None]) -> None:
        """A journal is replayed under its snapshot's settings, so new ones begin with a snapshot."""
        records = self.stream.reconfigure(self._job.settings)
        if len(records.steps):
            log.warning("reconfigured", extra={"shard": self._shard, "records": len(records)})
        self._writer.begin()
        send(records)
        self.commit(self._snapshot(self.offsets))

    def _start_afresh(self) -> None:
        self.stream = Stream(self._job.settings)
        offsets = offsets_from(self._client, self._job.input, self._partitions, self._job.since)
        self._writer.begin()
        self.commit(self._snapshot(offsets))

    def _restore_or_discard(self, marker: Marker, has_run: bool) -> StateOwner | None:
        try:
            return self._restore(marker, has_run)
        except ownership.ForeignStateError:
            raise
        except InputError as error:
            if not self._job.rebuild:
                raise ownership.unusable_state(self._job, error) from error
            ownership.require_unused_for_rebuild(self._client, self._job, self._layout, self._shard)
            log.warning("rebuilding", extra={"shard": self._shard, "reason": with_flags(error)})
            return None

    def _restore(self, marker: Marker, has_run: bool) -> StateOwner | None:
        """Returns what the snapshot says of its service, or None for a shard that is new."""
        stored = self._read_up_to(marker)
        if stored.snapshot is None and self._state_offset(port.FIRST) == 0:
            if has_run:
                raise InputError(f"there is none, although group {self._job.group} has read from the input")
            return None
        last = stored.last_entry()
        assert stored.snapshot is not None
        self._check_source(stored.snapshot.source)
        self.stream = Stream.from_bytes(
            stored.snapshot.data,
            saved_settings(stored.snapshot.data, self._job.settings, self._job.reconfigure),
        )
        self._check_input_is_kept(last.offsets)
        for events in _gathered(stored.journal):
            self._heartbeat()
            self.stream.process(events, situation="journal")
            self._journal_events += len(events)
        self._batch, self.offsets = last.batch, last.offsets
        return stored.snapshot.source

    def _read_up_to(self, marker: Marker) -> StoredState:
        """Deleting is not fenced, so the last owner's may overtake a read. Then it starts again."""
        for _ in range(MAX_READ_ATTEMPTS):
            with suppress(port.OffsetGoneError):
                stored = self._read()
                if stored.token == marker.token:
                    return stored
                break
        raise port.KafkaError(f"another worker is writing the state of shard {self._shard}")

    def _read(self) -> StoredState:
        stored = StoredState()
        with read_partition(self._client, self._job.state, self._shard) as batches:
            for messages in batches:
                self._heartbeat()
                stored.add_all(messages)
        return stored

    def _state_offset(self, at: int) -> int:
        return self._client.offsets(self._job.state, [self._shard], at, committed=False)[self._shard]

    def _check_source(self, stored: StateOwner) -> None:
        now = self._source
        ownership.require_owner(stored, self._job)
        if self._layout.input.replaces(stored.topic_id):
            raise InputError(f"topic {now.topic} has since been deleted and created again")
        if stored.partitions != now.partitions:
            raise InputError(
                f"topic {now.topic} had {stored.partitions} partitions, and has {now.partitions}"
            )
        if stored.time_format not in (None, now.time_format):
            raise InputError(f"it was made with another --time-format: {stored.time_format}")

    def _check_input_is_kept(self, offsets: Offsets) -> None:
        firsts = self._client.offsets(self._job.input, offsets, port.FIRST)
        ends = self._client.offsets(self._job.input, offsets, port.END, committed=False)
        for partition, offset in offsets.items():
            if not firsts[partition] <= offset <= ends[partition]:
                raise InputError(
                    f"input was lost before it was read: partition {partition} of {self._job.input} "
                    f"is needed from offset {offset}, but holds only {firsts[partition]} to {ends[partition]}"
                )


def _gathered(journal: list[JournalEntry]) -> Iterator[Events]:
    """The journal's events in large batches, which change the stream just as small ones do."""
    batches: list[Events] = []
    count = 0
    for entry in journal:
        batches.append(Events.from_bytes(entry.data))
        count += len(batches[-1])
        if count >= REPLAY_EVENTS or entry is journal[-1]:
            yield Events.concat(batches)
            batches, count = [], 0
