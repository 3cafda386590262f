"""A running service, as its table of clusters and its alerts show it."""

import heapq
import math
import threading
import time
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from typing import NamedTuple

import msgspec

from consumers.kafka.connection import Connection
from consumers.kafka.messages import Messages
from consumers.kafka.tail import Tail
from consumers.web.feed import Status
from consumers.web.scene import (
    ALL_KEYS,
    LIVE_ROOM,
    MAX_KEYS,
    MAX_MARKED_ALERTS,
    AlertLog,
    Axes,
    Record,
    Room,
    Scene,
)
from consumers.web.service_records import Alert, Summary, axes_of, decoded
from incdbscan import InputError

ALERT_BACKLOG = 100_000  # messages
MAX_TABLE_BYTES = 2**28
MOMENT_SECONDS = 1  # between two pages whose scenes are kept


class Cluster(NamedTuple):
    key: str
    size: int
    time: str | None
    text: bytes  # its whole summary


class TopicFeed:
    """Without `geographic`, the first summary tells whether the data is."""

    def __init__(
        self, connection: Connection, table: str | None, alerts: str | None, geographic: bool
    ) -> None:
        with closing(connection.open()) as client:
            for flag, topic in (("table", table), ("alerts", alerts)):
                if topic and client.describe(topic) is None:
                    raise InputError(
                        f"there is no topic {topic}; `incdbscan run --{flag} {topic}` creates it"
                    )
        self.lock, self.version = threading.Lock(), 0
        self._table = (
            Tail(connection, table, None, self._take_summaries, self._clear_table) if table else None
        )
        self._log = (
            Tail(connection, alerts, ALERT_BACKLOG, self._take_alerts, self._clear_log) if alerts else None
        )
        self._tails = [tail for tail in (self._table, self._log) if tail]
        self._geographic, self._axes = geographic, Axes("sizes")
        self._written_at, self._moment_at = 0.0, -math.inf
        self._clear_table()
        self._clear_log()

    def run(self, stopping: threading.Event) -> None:
        with ThreadPoolExecutor(len(self._tails), "tail") as pool:
            ended, _ = wait([pool.submit(tail.run, stopping) for tail in self._tails], None, FIRST_EXCEPTION)
            stopping.set()
            for tail in ended:
                tail.result()

    def _clear_table(self) -> None:
        with self.lock:
            self._clusters: dict[bytes, Cluster] = {}
            self._table_bytes, self._left_out = 0, ""
            self.version += 1

    def _clear_log(self) -> None:
        with self.lock:
            self.alerts = AlertLog(rank=lambda alert: alert["number"])
            self.version += 1

    def _take_summaries(self, messages: Messages) -> None:
        with self.lock:
            for name, text in zip(messages.keys, messages.values, strict=True):
                if former := self._clusters.pop(name, None):
                    self._table_bytes -= len(former.text)
                if text is None:
                    continue
                if (summary := decoded(text, Summary)) is None:
                    self._left_out = (
                        "the table has messages that are no summaries; is --table the right topic?"
                    )
                elif self._table_bytes + len(text) > MAX_TABLE_BYTES:
                    self._left_out = f"the table is over {MAX_TABLE_BYTES >> 20} MiB, so clusters are missing"
                else:
                    if not self._clusters:
                        self._axes = axes_of(summary, self._geographic)
                    self._clusters[name] = Cluster(
                        summary.get("key", ALL_KEYS), summary["size"], summary.get("time"), text
                    )
                    self._table_bytes += len(text)
            self._note_change(messages)

    def _take_alerts(self, messages: Messages) -> None:
        """The topic may be the service's whole output."""
        texts = (text for text in messages.values if text and b'"alert"' in text)
        alerts = [alert for text in texts if (alert := decoded(text, Alert))]
        with self.lock:
            placed = next((alert for alert in alerts if alert.get("values")), None)
            if placed and self._axes.kind == "sizes":
                self._axes = axes_of(placed, self._geographic)
            pages = self.alerts.add(alerts)
            is_now = self._table and all(tail.caught_up for tail in self._tails)
            if pages and is_now and time.monotonic() - self._moment_at > MOMENT_SECONDS:
                self.alerts.keep_moment(
                    pages[-1],
                    self.scene(pages[-1].get("key", ALL_KEYS), Room.within(self.alerts.moment_bytes)),
                )
                self._moment_at = time.monotonic()
            self._note_change(messages)

    def _note_change(self, messages: Messages) -> None:
        self._written_at = max(self._written_at, messages.timestamps.max() / 1000)
        self.version += 1

    def status(self) -> Status:
        quiet = max(time.time() - float(self._written_at), 0) if self._written_at else None
        if problem := next((tail.problem for tail in self._tails if tail.problem), None):
            return Status("stale", problem, quiet)
        return Status(
            "live" if all(tail.caught_up for tail in self._tails) else "catching up", self._left_out, quiet
        )

    @property
    def is_geographic(self) -> bool:
        return self._geographic or self._axes.kind == "map"

    def summaries(self) -> list[Record]:
        return [msgspec.json.decode(cluster.text) for cluster in self._clusters.values()]

    def scene(self, key: str, room: Room = LIVE_ROOM) -> Scene:
        own = [cluster for cluster in self._clusters.values() if key in (ALL_KEYS, cluster.key)]
        largest = heapq.nlargest(room.clusters, own, key=lambda cluster: cluster.size)
        alerts = self.alerts.latest(key)
        times = [*(cluster.time for cluster in own), *(alert.get("time") for alert in alerts)]
        return Scene(
            self._axes,
            max(filter(None, times), default=None),
            self._totals(key) if self._table else {ALL_KEYS: {}},
            [msgspec.Raw(cluster.text) for cluster in largest],
            [alert for alert in alerts if alert["kind"] == "noise"][:MAX_MARKED_ALERTS],
        )

    def _totals(self, key: str) -> dict[str, dict[str, int]]:
        clusters: Counter[str] = Counter()
        points: Counter[str] = Counter()
        for cluster in self._clusters.values():
            for name in {ALL_KEYS, cluster.key}:
                clusters[name] += 1
                points[name] += cluster.size
        keys = [ALL_KEYS, key, *(name for name, _ in points.most_common(MAX_KEYS))]
        return {name: {"clusters": clusters[name], "clustered points": points[name]} for name in keys}
