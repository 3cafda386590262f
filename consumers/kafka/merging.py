"""Several partitions read as one stream, in the order of (time, partition, offset)."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from consumers.kafka.messages import Messages
from consumers.kafka.port import MAX_POLL_MESSAGES, Offsets, Reader
from incdbscan import Ints
from incdbscan.stream import Times

POLL_SECONDS = 0.1
MAX_QUEUE_BYTES = 2**22  # a partition that is further ahead than this is paused
MAX_QUEUE_MESSAGES = 4 * MAX_POLL_MESSAGES
MAX_BATCH_BYTES = 2**25
BACKLOG_MESSAGES = 2_000
NEVER = np.iinfo(np.int64).max


@dataclass
class _Queue:
    """What was fetched from one partition and not yet handed on."""

    position: int  # the offset after all of it
    stop: int
    heard_at: float
    messages: Messages = field(default_factory=Messages.of)
    # The latest time up to each message. Sorting by it is the same as always taking the earliest head.
    times: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def is_full(self) -> bool:
        return len(self.messages) > MAX_QUEUE_MESSAGES or self.messages.sizes.sum() > MAX_QUEUE_BYTES

    def add(self, messages: Messages, times: Ints) -> None:
        self.messages = Messages.concat([self.messages, messages])
        self.times = np.maximum.accumulate(np.concatenate([self.times, times]))

    def drop(self, count: int) -> None:
        self.messages, self.times = self.messages.take(slice(count, None)), self.times[count:]


class MergingReader:
    """Always hands on the earliest of the partitions' next messages, so each keeps its own order.

    A message waits until every other partition has shown a later one, has reached its offset in `stops`, or
    has been at its end for `patience` seconds. With `stops` there is no such limit, and so only one order.
    """

    def __init__(
        self,
        reader: Reader,
        starts: Offsets,
        stops: Offsets | None,
        times_of: Callable[[Messages], Times],
        patience: float = 0.0,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._reader = reader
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
        self._reader.pause(
            [part for part, queue in queues if queue.position >= queue.stop or queue.is_full()]
        )
        fetched = self._reader.poll(POLL_SECONDS)
        for partition, queue in queues:
            arrived = fetched.take((fetched.partitions == partition) & (fetched.offsets < queue.stop))
            queue.position = max(queue.position, min(self._reader.position(partition), queue.stop))
            if len(arrived):
                times = self._times_of(arrived).view(np.int64) if len(queues) > 1 else arrived.offsets
                queue.add(arrived, times)
                queue.heard_at = self._clock()

    def _release(self, limit: int) -> Messages:
        awaited = {
            partition: queue for partition, queue in self._queues.items() if self._is_awaited(partition)
        }
        if any(not len(queue.messages) for queue in awaited.values()):
            return Messages.of()
        # Once an awaited queue runs dry, its partition's next message could come before all the rest.
        horizon, first_dry = min(((q.times[-1], part) for part, q in awaited.items()), default=(NEVER, NEVER))
        heads, times = [], []
        for partition, queue in self._queues.items():
            count = min(
                limit, np.searchsorted(queue.times, horizon, "left" if partition > first_dry else "right")
            )
            heads.append(queue.messages.take(slice(count)))
            times.append(queue.times[:count])
        ready = Messages.concat(heads).take(np.argsort(np.concatenate(times), kind="stable")[:limit])
        for partition, count in zip(*np.unique(ready.partitions, return_counts=True), strict=True):
            self._queues[partition].drop(count)
        return ready

    def _is_awaited(self, partition: int) -> bool:
        queue = self._queues[partition]
        if queue.position >= queue.stop:
            return False
        if self._clock() - queue.heard_at < self._patience:
            return True
        end = self._reader.end(partition)
        return end is None or queue.position < end
