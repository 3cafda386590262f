"""A history, played in real time for the live view."""

import threading
import time
from collections import deque

import numpy as np

from consumers.web.feed import Status
from consumers.web.playback import Playback
from consumers.web.scene import Record, Scene
from consumers.web.survey import Survey

USUAL_SECONDS = 60
TICK_SECONDS = 0.1
MAX_TICK_EVENTS = 50_000  # so that requests get their turn when the engine is behind


class HistoryFeed:
    """`speed` is a multiple of the events' own pace, or events a second if they have no times."""

    def __init__(self, survey: Survey, speed: float | None) -> None:
        self._playback, self._speed, self._count = Playback(survey), speed, survey.recording.count
        self.lock, self.alerts = threading.Lock(), self._playback.alerts
        self.is_geographic = self._playback.axes.kind == "map"
        self.version = 0

    def run(self, stopping: threading.Event) -> None:
        began, playback = time.monotonic(), self._playback
        while playback.played < self._count and not stopping.wait(TICK_SECONDS):
            due = min(self._due(time.monotonic() - began), playback.played + MAX_TICK_EVENTS, self._count)
            if due > playback.played:
                with self.lock:
                    deque(playback.advance(due), maxlen=0)
                    self.version += 1

    def _due(self, seconds: float) -> int:
        """Without a speed it goes by count, so that a gap in the history is no wait."""
        clock = self._playback.clock
        if self._speed is None or clock is None:
            return int(seconds * (self._speed or self._count / USUAL_SECONDS)) + 1
        passed = min(seconds * self._speed * 1e6, (clock[-1] - clock[0]).astype(float) + 1e6)
        return int(clock.searchsorted(clock[0] + np.timedelta64(int(passed), "us"), side="right"))

    def status(self) -> Status:
        progress = self._playback.played / self._count
        warming = "in the warm-up, which raises no alert" * (self._playback.warm_from is None)
        return Status("playing" if progress < 1 else "finished", warming, progress=progress)

    def scene(self, key: str) -> Scene:
        return self._playback.scene(key)

    def summaries(self) -> list[Record]:
        return list(self._playback.stream.summaries())
