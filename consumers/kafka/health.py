"""Whether each shard is getting on, and if not, why. It outlives the shards, which end at each error."""

import logging
import math
import threading
import time
from collections.abc import Collection

from consumers.kafka.input_watch import InputWatch
from consumers.kafka.monitoring import COMPLAINT_SECONDS, Metrics
from consumers.kafka.port import Offsets

log = logging.getLogger(__name__)

STUCK_SECONDS = 20  # longer than a call's deadline, so that by then an error has named the cause
REPORT_SECONDS = 0.25


class Progress:
    """A shard gets on if it commits, or if Kafka has just confirmed that there is nothing to read."""

    def __init__(self) -> None:
        self.made_at = self.committed_at = time.monotonic()
        self.activity = "starting"
        self.problem: str | None = None
        self.offsets: Offsets = {}
        self.complaint: tuple[str, float] | None = None  # the last reason that was logged, and when
        self.revoked_at = math.inf

    def working(self) -> None:
        """A long restore or transaction gets on too, unless it only repeats one that failed."""
        if self.problem is None:
            self.made_at = max(self.made_at, time.monotonic())

    def committed(self, offsets: Offsets) -> None:
        self.offsets, self.committed_at = offsets, time.monotonic()
        self.caught_up(self.committed_at)

    def caught_up(self, moment: float) -> None:
        if moment > self.made_at:
            self.made_at, self.problem = moment, None


class Health:
    def __init__(self, metrics: Metrics, watch: InputWatch, servers: str) -> None:
        self._metrics, self._watch, self._servers = metrics, watch, servers
        self._ever_assigned: dict[int, Progress] = {}

    @property
    def shards(self) -> dict[int, Progress]:
        """A revoked one counts until Kafka answers again, since an outage also ends an assignment."""
        answered_at = self._watch.ends.asked_at
        return {number: each for number, each in self._ever_assigned.items() if each.revoked_at > answered_at}

    def assign(self, numbers: Collection[int]) -> None:
        shards, now = {number: Progress() for number in numbers} | self.shards, time.monotonic()
        for number, progress in shards.items():
            progress.revoked_at = math.inf if number in numbers else min(progress.revoked_at, now)
        self._ever_assigned = self._ever_assigned | shards

    def fail(self, problem: str) -> None:
        for progress in self.shards.values():
            progress.problem = problem

    def problem(self) -> str | None:
        """Why a shard is stuck, or why a standby could not take one over."""
        for number, progress in self.shards.items():
            if reason := self._stuck_reason(progress):
                return f"shard {number} is stuck: {reason}"
        return self._watch.problem if self._is_blind() else None

    def run(self, ended: threading.Event) -> None:
        """Keeps the gauges and the log up to date, whatever the other threads are waiting for."""
        while not ended.wait(REPORT_SECONDS):
            for number in self._ever_assigned.keys() - self.shards:  # its last batch may set a gauge again
                self._metrics.forget(number)
            for number, progress in self.shards.items():
                self._report(number, progress)

    def _report(self, number: int, progress: Progress) -> None:
        reason, now = self._stuck_reason(progress), time.monotonic()
        self._metrics.set(
            number,
            stuck=bool(reason),
            seconds_since_commit=now - progress.committed_at,
            lag_messages=self._lag(progress.offsets),
        )
        last_reason, logged_at = progress.complaint or (None, now)
        if reason != last_reason or now - logged_at > COMPLAINT_SECONDS:
            progress.complaint = (reason, now) if reason else None
            if reason:
                details = {"seconds": round(now - progress.made_at), "brokers": self._servers}
                log.error("stuck", extra={"shard": number, "reason": reason, **details})
            else:
                log.info("no longer stuck", extra={"shard": number})

    def _stuck_reason(self, progress: Progress) -> str | None:
        if time.monotonic() - progress.made_at < STUCK_SECONDS:
            return None
        return progress.problem or self._watch.problem or f"it is still {progress.activity}"

    def _lag(self, offsets: Offsets) -> float:
        if not offsets or self._is_blind():
            return math.nan
        return sum(max(0, self._watch.written[partition] - offset) for partition, offset in offsets.items())

    def _is_blind(self) -> bool:
        return time.monotonic() - self._watch.ends.asked_at > STUCK_SECONDS
