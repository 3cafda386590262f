"""The second pass over a history, which can stop at any event and take a scene."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np

from consumers.web.live_points import LivePoints
from consumers.web.scene import (
    ALL_KEYS,
    LIVE_ROOM,
    MARKED_AMONG_POINTS,
    MAX_MARKED_ALERTS,
    MAX_RECENT_ALERTS,
    MOMENT_BYTES,
    AlertLog,
    Record,
    Room,
    Scene,
    cluster_name,
)
from consumers.web.survey import Survey
from incdbscan import EVENT_KINDS, Records
from incdbscan.stream import ALERT_KINDS, EPISODE_KINDS, RECORD_KINDS

OF_ALERTS = [RECORD_KINDS.index(kind) for kind in ALERT_KINDS]
OF_EPISODES = [RECORD_KINDS.index(kind) for kind in EPISODE_KINDS]


class Turn(NamedTuple):
    """A cluster record."""

    kind: str
    cluster: str
    other: str | None
    at: Any  # its time, or else how many events came before it
    warm: bool


class Playback:
    """Its stream goes through the very states that the surveyed one did."""

    def __init__(self, survey: Survey, moment_bytes: int = MOMENT_BYTES) -> None:
        self.recording, self.stream = survey.recording, survey.stream.rewound()
        self.axes, self._projection = survey.view()
        self.clock = self.recording.clock()
        self.played = 0
        self.warm_from: int | None = None  # the first event that could raise an alert
        self.alerts = AlertLog(lambda alert: alert.get("score") or 0, moment_bytes)
        self._pages_ahead = survey.highest_pages()
        self._early: set[str] = set()  # the live clusters that were born in a warm-up

    def advance(self, stop: int) -> Iterator[Turn]:
        """Play up to `stop` events in all."""
        while self._pages_ahead and self._pages_ahead[0] <= stop:
            yield from self._play(self._pages_ahead.pop(0))
            page = self._last_page
            self.alerts.keep_moment(
                page, self.scene(page.get("key", ALL_KEYS), Room.within(self.alerts.moment_bytes), page)
            )
        yield from self._play(stop)

    def _play(self, stop: int) -> Iterator[Turn]:
        for events in self.recording.between(self.played, stop):
            for records in self.stream.portions(events, keep=["points"], situation="journal"):
                if pages := self.alerts.add(self._alerts_in(records)):
                    self._last_page = pages[-1]
                if self.warm_from is None and (warm := records.steps["warm"] & records.event_steps).any():
                    self.warm_from = int(records.steps["position"][warm.argmax()])
                yield from self._turns_in(records)
        self.played = stop

    def _alerts_in(self, records: Records) -> Iterator[Record]:
        """Those of episodes, and as many others as the log keeps. `at` counts the events up to each."""
        wanted = np.isin(records.log["kind"], OF_EPISODES)
        wanted[np.flatnonzero(np.isin(records.log["kind"], OF_ALERTS))[-MAX_RECENT_ALERTS:]] = True
        alerts = records.take(np.flatnonzero(wanted))
        rows, texts = alerts.log, alerts.to_json().to_pylist()
        counts = (records.steps["position"][rows["at"]] + 1).tolist()
        places = self._projection and self._projection.apply(records.points[rows["at"]]).tolist()
        for row, text in enumerate(texts):
            yield msgspec.json.decode(text) | {"at": counts[row]} | ({"place": places[row]} if places else {})

    def _turns_in(self, records: Records) -> Iterator[Turn]:
        rows, keys = records.of_kind(*EVENT_KINDS), records.step_keys()
        steps = records.steps[rows["at"]]
        moments = steps["position"] if self.clock is None else steps["time"].astype("datetime64[us]")
        owners = [None] * len(rows) if keys is None else keys.take(rows["at"]).to_pylist()
        columns = rows[["kind", "label", "other"]].tolist(), owners, moments, steps["warm"].tolist()
        for (kind, label, other), key, at, warm in zip(*columns, strict=True):
            name = cluster_name(key, label)
            if warm or RECORD_KINDS[kind] in ("merged", "died"):
                self._early.discard(name)
            else:
                self._early.add(name)
            yield Turn(RECORD_KINDS[kind], name, cluster_name(key, other) if other >= 0 else None, at, warm)

    def scene(self, key: str = ALL_KEYS, room: Room = LIVE_ROOM, near: Record | None = None) -> Scene:
        """With too many points for a picture, it has a sample, or those `near` an alert."""
        live = LivePoints(self.stream, self.axes, self._projection, key)
        clusters = live.summaries(room.clusters)
        for cluster in clusters:
            if cluster_name(cluster.get("key"), cluster["label"]) in self._early:
                cluster["early"] = True
        alerts = [alert for alert in self.alerts.latest(key) if alert["kind"] == "noise"][:MAX_MARKED_ALERTS]
        if self.stream.settings.baseline is None:
            alerts = live.still_noise(alerts)[:MARKED_AMONG_POINTS]
        time = None if self.clock is None or not self.played else f"{self.clock[self.played - 1]}Z"
        return Scene(self.axes, time, live.totals(), clusters, alerts, live.sample(room.points, near))
