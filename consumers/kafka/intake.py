"""A shard's input, and what can be said of its timing."""

import time
from collections.abc import Callable
from datetime import timedelta

import numpy as np

from consumers.kafka.merging import UNKNOWN_ENDS, Ends, MergingReader
from consumers.kafka.messages import Messages
from consumers.kafka.port import Offsets
from incdbscan.stream import Situation

CAUGHT_UP_SECONDS = 2  # longer than a producer's pause between two batches
SILENCES_PER_IDLE_SPAN = 10
SHORTEST_SILENCE_SECONDS = 0.2


class Intake:
    """Messages from a doubtful event on are put back. The offsets stay before them, so no state has them."""

    def __init__(self, source: MergingReader, clock: Callable[[], float] = time.monotonic) -> None:
        self._source, self._clock = source, clock
        self.waiting = Messages.of()
        self._heard_at = self._silent_since = clock()
        self._still_since = UNKNOWN_ENDS
        self._reported: int | None = None

    @property
    def offsets(self) -> Offsets:
        partitions, firsts = np.unique(self.waiting.partitions, return_index=True)
        return self._source.offsets | dict(
            zip(partitions.tolist(), self.waiting.offsets[firsts].tolist(), strict=True)
        )

    @property
    def finished(self) -> bool:
        return self._source.finished and not len(self.waiting)

    def read(self, limit: int) -> Messages:
        """Those that were put back, and up to `limit` more."""
        messages, waiting, self.waiting = self._source.read(limit), self.waiting, Messages.of()
        if len(messages):
            self._heard_at = self._clock()
        if len(messages) or self._is_behind():
            self._silent_since = self._clock()
        return Messages.concat([waiting, messages]) if len(waiting) else messages

    def fetch_ahead(self, limit: int) -> list[Messages]:
        return self._source.fetch_ahead(limit)

    def situation(self) -> Situation:
        if self._source.finished:
            return "ended"
        quiet = self._clock() - self._heard_at >= CAUGHT_UP_SECONDS
        if self._is_behind():
            return "live" if quiet else "backlog"  # an open transaction may hold the rest back for long
        return "caught up" if quiet else "live"

    def silence(self, idle: timedelta) -> timedelta | None:
        """Now and then, how long the input has been at its end since the last answer."""
        step = max(idle.total_seconds() / SILENCES_PER_IDLE_SPAN, SHORTEST_SILENCE_SECONDS)
        seconds = self._clock() - self._silent_since
        if seconds < step:
            return None
        self._silent_since += seconds
        return timedelta(
            seconds=min(seconds, 2 * step)
        )  # in more than that, it was the shard that stood still

    def outage(self, ends: Ends, window: timedelta) -> int | None:
        """Once, when all of the input has stood still for a window, the sum of its ends.

        Only the shard of the first partition that has had a message tells, so that there is one page.
        """
        if ends.offsets != self._still_since.offsets or self._is_behind():
            self._still_since = ends
        position = sum(ends.offsets.values())
        first = min((each for each, end in ends.offsets.items() if end), default=None)
        if first not in self._source.offsets or position == self._reported:
            return None
        if ends.asked_at - self._still_since.asked_at < window.total_seconds():
            return None
        self._reported = position
        return position

    def _is_behind(self) -> bool:
        return self._source.lag(self._source.offsets) > 0
