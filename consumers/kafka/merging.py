"""Several partitions read as one stream, in the order of (time, partition, offset)."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from consumers.kafka.messages import Messages
from consumers.kafka.port import MAX_POLL_MESSAGES, KafkaError, Offsets, Reader
from incdbscan import Floats, Ints
from incdbscan.stream import Times

POLL_SECONDS = 0.1
MAX_QUEUE_BYTES = 2**22  # a partition that is further ahead than this is paused
MAX_QUEUE_MESSAGES = 4 * MAX_POLL_MESSAGES
MAX_BATCH_BYTES = 2**25
BACKLOG_MESSAGES = 2_000
STALL_SECONDS = 20
NEVER = np.iinfo(np.int64).max


class Ends(NamedTuple):
    """Where the partitions' committed messages ended. An open transaction holds that back."""

    offsets: Offsets
    asked_at: float


UNKNOWN_ENDS = Ends({}, -np.inf)


@dataclass
class _Queue:
    """What was fetched from one partition and not yet handed on."""

    position: int  # the offset after all of it
    stop: int
    heard_at: float
    messages: Messages = field(default_factory=Messages.of)
    # The latest time up to each message. Sorting by it is the same as always taking the earliest head.
    times: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    arrivals: Floats = field(default_factory=lambda: np.empty(0))
    starved_polls: int = 0  # in a row, that brought nothing although there was more to read

    def is_full(self) -> bool:
        return len(self.messages) > MAX_QUEUE_MESSAGES or self.messages.sizes.sum() > MAX_QUEUE_BYTES

    def add(self, messages: Messages, times: Ints, now: float) -> None:
        self.arrivals, self.heard_at = np.append(self.arrivals, np.full(len(times), now)), now
        self.messages = Messages.concat([self.messages, messages])
        self.times = np.maximum.accumulate(np.concatenate([self.times, times]))

    def drop(self, count: int) -> None:
        self.messages, self.times = self.messages.take(slice(count, None)), self.times[count:]
        self.arrivals = self.arrivals[count:]


class MergingReader:
    """Always hands on the earliest of the partitions' next messages, so each keeps its own order.

    A message waits until every other partition has shown a later one, or has reached its offset in `stops`.
    Partitions that are at their `ends` are awaited for `patience` seconds only. With `stops` there is no
    such limit, and so only one order.
    """

    def __init__(
        self,
        reader: Reader,
        starts: Offsets,
        stops: Offsets | None,
        times_of: Callable[[Messages], Times],
        patience: float = 0.0,
        clock: Callable[[], float] = time.monotonic,
        ends: Callable[[], Ends] = lambda: UNKNOWN_ENDS,
    ) -> None:
        self._reader, self._ends = reader, ends
        self._times_of = times_of
        self._patience = np.inf if stops else patience
        self._clock = clock
        self._queues = {
            partition: _Queue(starts[partition], stops[partition] if stops else NEVER, clock())
            for partition in sorted(starts)
        }

    @property
    def offsets(self) -> Offsets:
        """Where to start again so as to get what `read` has not yet handed on."""
        return {
            partition: int(queue.messages.offsets[0]) if len(queue.messages) else queue.position
            for partition, queue in self._queues.items()
        }

    @property
    def finished(self) -> bool:
        return all(offset >= self._queues[partition].stop for partition, offset in self.offsets.items())

    @property
    def is_starved(self) -> bool:
        return any(queue.starved_polls for queue in self._queues.values())

    def lag(self, offsets: Offsets) -> int:
        """How far these are from the partitions' ends, as last seen."""
        ends = {part: min(self._reader.end(part) or 0, queue.stop) for part, queue in self._queues.items()}
        return sum(max(0, ends[partition] - offset) for partition, offset in offsets.items())

    def read(self, limit: int) -> Messages:
        """Up to `limit` messages; none, if none is ready after a short wait. Only a backlog fills a batch."""
        parts, size = [], 0
        while True:
            parts.append(part := self._read_once(limit))
            limit, size = limit - len(part), size + part.sizes.sum()
            if (
                not len(part)
                or not limit
                or size > MAX_BATCH_BYTES
                or self.lag(self.offsets) < BACKLOG_MESSAGES
            ):
                return Messages.concat(parts)

    def fetch_ahead(self, limit: int) -> list[Messages]:
        """Fetch until so many messages wait, or no more come at once. Returns each partition's."""
        queues, waiting = self._queues.values(), -1
        while waiting < (waiting := sum(len(queue.messages) for queue in queues)) < limit:
            if self.lag(self.offsets) > waiting + BACKLOG_MESSAGES and not any(map(_Queue.is_full, queues)):
                self._fetch()
        return [queue.messages for queue in queues]

    def close(self) -> None:
        self._reader.close()

    def _read_once(self, limit: int) -> Messages:
        ready = self._release(limit)
        if len(ready) or self.finished:
            return ready
        self._fetch()
        return self._release(limit)

    def _fetch(self) -> None:
        queues = self._queues.items()
        paused = [part for part, queue in queues if queue.position >= queue.stop or queue.is_full()]
        self._reader.pause(paused)
        ends, fetched = self._ends().offsets, self._reader.poll(POLL_SECONDS)
        for partition, queue in queues:
            arrived = fetched.take((fetched.partitions == partition) & (fetched.offsets < queue.stop))
            position = min(self._reader.position(partition), queue.stop)
            end = ends.get(partition, 0) if queue.stop == NEVER else queue.stop
            if position > queue.position or position >= end or partition in paused:
                queue.starved_polls = 0
            elif not len(fetched):
                self._count_starved(partition)
            queue.position = max(queue.position, position)
            if len(arrived):
                times = self._times_of(arrived).view(np.int64) if len(queues) > 1 else arrived.offsets
                queue.add(arrived, times, self._clock())

    def _count_starved(self, partition: int) -> None:
        self._queues[partition].starved_polls += 1
        if self._queues[partition].starved_polls * POLL_SECONDS > STALL_SECONDS:
            place = f"partition {partition} of topic {self._reader.topic}"
            raise KafkaError(f"Kafka has sent nothing of {place} for {STALL_SECONDS} s")

    def _release(self, limit: int) -> Messages:
        ends = self._ends()
        awaited = [partition for partition in self._queues if self._is_awaited(partition, ends)]
        ready = self._take(limit, awaited, NEVER)
        if len(ready) or (overdue := self._latest_time_before(ends.asked_at - self._patience)) is None:
            return ready
        # Else a message that is dated ahead would hold its partition up until the others' times caught up.
        behind = [part for part in awaited if self._queues[part].position < ends.offsets[part]]
        return self._take(limit, behind, overdue)

    def _take(self, limit: int, awaited: list[int], latest: int) -> Messages:
        """The messages up to the time `latest` that nothing from an awaited partition could come before."""
        if any(not len(self._queues[partition].messages) for partition in awaited):
            return Messages.of()
        # Once an awaited queue runs dry, its partition's next message could come before all the rest.
        horizon, first_dry = min(
            [(latest, NEVER), *((self._queues[each].times[-1], each) for each in awaited)]
        )
        heads, times = [], []
        for partition, queue in self._queues.items():
            side: Literal["left", "right"] = "left" if partition > first_dry else "right"
            count = min(limit, np.searchsorted(queue.times, horizon, side))
            heads.append(queue.messages.take(slice(count)))
            times.append(queue.times[:count])
        ready = Messages.concat(heads).take(np.argsort(np.concatenate(times), kind="stable")[:limit])
        for partition, count in zip(*np.unique(ready.partitions, return_counts=True), strict=True):
            self._queues[partition].drop(count)
        return ready

    def _latest_time_before(self, arrival: float) -> int | None:
        """Among the waiting messages that had arrived by then."""
        queues = [
            queue for queue in self._queues.values() if len(queue.times) and queue.arrivals[0] < arrival
        ]
        return max((queue.times[queue.arrivals < arrival][-1] for queue in queues), default=None)

    def _is_awaited(self, partition: int, ends: Ends) -> bool:
        queue = self._queues[partition]
        if queue.position >= queue.stop:
            return False
        if self._clock() - queue.heard_at < self._patience:
            return True
        written = self._reader.end(partition)
        return queue.position < min(NEVER if written is None else written, self._stable_end(partition, ends))

    def _stable_end(self, partition: int, ends: Ends) -> int:
        """An answer from before the partition's last message says nothing of what follows it."""
        return ends.offsets[partition] if ends.asked_at > self._queues[partition].heard_at else NEVER
