"""What operators see of the shards: Prometheus metrics, and log lines."""

import logging
import time
from collections import Counter as Tally
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from consumers.errors import with_flags
from consumers.kafka.messages import Messages
from consumers.kafka.port import Offsets
from incdbscan import Records
from incdbscan.stream import PAGE_KINDS, PAGE_REASONS, Refusal, Stats

log = logging.getLogger(__name__)

# So large a share of so many messages in a row is a wrong option, more likely than bad data.
SUSPICIOUS_SHARE = 0.9
SUSPICIOUS_MESSAGES = 20
COMPLAINT_SECONDS = 60
SUSPECTS = {
    "invalid": "--features, --id, --time and --key",
    "late": "--window, --time and the sources' clocks",
    "future": "--time and the sources' clocks",
    "unknown_id": "--id and --window",
}

GAUGES = {
    "stuck": "1 while the shard can neither commit nor tell that there is nothing to read.",
    "seconds_since_commit": "Time since the last batch was committed, or since the shard was assigned.",
    "lag_messages": "Offsets between the last commit and the input's end. NaN while that is unknown.",
    "delay_seconds": "Age of the last batch's oldest message, by its timestamp, when it was committed.",
    "live_points": "Points in the windows.",
    "clusters": "Clusters.",
    "noise_ratio": "Share of the live points that are noise.",
    "keys": "Clusterings, one for each key ever seen.",
    "held_events": "Events held back until a scale can be fitted.",
    "doubted_messages": "Messages that wait, or are behind one that waits, for its time to be supported.",
    "restore_seconds": "How long the take-over took.",
}


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.messages = self._counter("messages", "Input messages committed, bad ones too.", "shard")
        self.records = self._counter("records", "Output records committed.", "shard")
        self.dead_letters = self._counter("dead_letters", "Input messages refused.", "shard", "kind")
        self.repeats = self._counter("repeats", "Events that equalled their live point.", "shard")
        self.pages = self._counter("pages", "Pages committed.", "shard", "reason")
        self.rejoins = self._counter("rejoins", "Errors after which the worker rejoined its group.")
        self.ready = Gauge("incdbscan_ready", "1 while /ready answers 200.", registry=self.registry)
        self.batch_seconds = Histogram(
            "incdbscan_batch_seconds",
            "From reading a batch to its commit.",
            ["shard"],
            registry=self.registry,
        )
        self.gauges = {
            name: Gauge(f"incdbscan_{name}", text, ["shard"], registry=self.registry)
            for name, text in GAUGES.items()
        }

    def set(self, shard: int, **values: float) -> None:
        for name, value in values.items():
            self.gauges[name].labels(shard).set(value)

    def forget(self, shard: int) -> None:
        """Its next owner reports it from here on."""
        for name in GAUGES:
            with suppress(KeyError):
                self.gauges[name].remove(shard)

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(f"incdbscan_{name}", text, labels, registry=self.registry)


class ShardMonitor:
    """Counters hold committed work only. The clusterings' gauges may be a batch ahead of them."""

    def __init__(self, metrics: Metrics, shard: int) -> None:
        self._metrics, self._shard = metrics, shard
        self._total: Tally[str] = Tally()
        self._recent: Tally[str] = Tally()
        self._next_complaint = 0.0
        self._holding = False
        for reason in PAGE_REASONS:  # else Prometheus would see no increase at the first page
            metrics.pages.labels(shard, reason)

    def restored(self, seconds: float, stats: Stats, offsets: Offsets) -> None:
        self._set(restore_seconds=seconds)
        self._log("restored", seconds=round(seconds, 3), points=stats.points, offsets=offsets)
        self.clustering(stats)

    def committed(self, messages: Messages, records: int, refusals: list[Refusal], seconds: float) -> None:
        self._metrics.messages.labels(self._shard).inc(len(messages))
        self._metrics.records.labels(self._shard).inc(records)
        self._metrics.batch_seconds.labels(self._shard).observe(seconds)
        for kind, count in Tally(refusal.kind for refusal in refusals).items():
            self._metrics.dead_letters.labels(self._shard, kind).inc(count)
        if len(messages):
            self._set(delay_seconds=time.time() - messages.timestamps.min() / 1000)
        self._total.update(messages=len(messages), records=records, dead_letters=len(refusals))
        self._check_refusals(len(messages), refusals)

    def clustering(self, stats: Stats) -> None:
        self._set(live_points=stats.points, clusters=stats.clusters, keys=stats.keys, held_events=stats.held)
        self._set(noise_ratio=stats.noise / max(1, stats.points))
        if stats.held and not self._holding:
            self._log(
                "holding events until there are enough to fit --scale; see --scale-events", held=stats.held
            )
            self._holding = True

    def count(self, records: Records) -> None:
        self._metrics.repeats.labels(self._shard).inc(records.repeats)
        if len(records.of_kind(*PAGE_KINDS)):
            for reason, count in Tally(
                records.only("pages").to_arrow(["reason"])[0].drop_null().to_pylist()
            ).items():
                self._metrics.pages.labels(self._shard, reason).inc(count)

    def doubted(self, messages: int) -> None:
        self._set(doubted_messages=messages)

    def stopped(self, stats: Stats, offsets: Offsets) -> None:
        self._log("stopped", **self._total, points=stats.points, held=stats.held, offsets=offsets)

    def _check_refusals(self, messages: int, refusals: list[Refusal]) -> None:
        self._recent.update(messages=messages, refused=len(refusals))
        if self._recent["messages"] < SUSPICIOUS_MESSAGES:
            return
        recent, self._recent = self._recent, Tally()
        suspicious = refusals and recent["refused"] >= SUSPICIOUS_SHARE * recent["messages"]
        if suspicious and time.monotonic() >= self._next_complaint:
            self._next_complaint = time.monotonic() + COMPLAINT_SECONDS
            details = {"shard": self._shard, **recent, "reason": with_flags(refusals[0].reason)}
            log.error(f"nearly every event is refused; check {SUSPECTS[refusals[0].kind]}", extra=details)

    def _set(self, **values: float) -> None:
        self._metrics.set(self._shard, **values)

    def _log(self, event: str, **details: object) -> None:
        log.info(event, extra={"shard": self._shard, **details})
