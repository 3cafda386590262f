"""The first pass over a history. It finds what a playback must know in advance."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from consumers.recording import record
from consumers.web.charts import coordinate_names
from consumers.web.scene import MAX_MOMENTS, Axes
from incdbscan import Floats, Ints, Records, Role, Stream
from incdbscan.plotting import FIT_POINTS, Projection
from incdbscan.stream import PAGE_KINDS, Events

MOMENT_POINTS = 5_000_000  # in all, since each moment's scene reads all live points
FEWEST_MOMENTS = 20


class Survey:
    """Follows a replay of `stream` to its end, and records the events that it accepts."""

    def __init__(self, stream: Stream, replay: Iterable[Records], scratch: Path) -> None:
        self.stream = stream
        self._sample: list[Floats] = []
        self._positions: list[Ints] = []
        self._pages: list[tuple[float, int]] = []  # score and position
        self.recording = record(self._accepted(replay), scratch)

    def _accepted(self, replay: Iterable[Records]) -> Iterator[Events]:
        for records in replay:
            if (room := FIT_POINTS - sum(map(len, self._sample))) and len(records.steps):
                self._sample.append(records.points[records.steps["role"] != Role.ABSENT][:room])
            pages = records.of_kind(*PAGE_KINDS)
            self._pages += zip(pages["score"], records.steps["position"][pages["at"]], strict=True)
            self._pages = sorted(self._pages)[-MAX_MOMENTS:]
            self._positions.append((events := records.accepted).positions)
            yield events

    def highest_pages(self) -> list[int]:
        """How many of the recording's events lead up to each."""
        affordable = max(MOMENT_POINTS // (self.stream.stats.points + 1), FEWEST_MOMENTS)
        wanted = np.isin(
            np.concatenate(self._positions), [position for _, position in self._pages[-affordable:]]
        )
        counts: list[int] = (np.flatnonzero(wanted) + 1).tolist()
        return counts

    def view(self) -> tuple[Axes, Projection | None]:
        settings, widths = self.stream.settings, self.stream.reader.widths
        names = settings.value_names(widths)
        if settings.on_sphere:
            return Axes("map", names[::-1], degrees=1 if settings.metric == "geo" else math.degrees(1)), None
        if len(names) == 1:
            return Axes("series", names), None
        if len(names) == 2:
            x, y = (self.stream.divisors() if settings.key is None else None) or (1, 1)
            return Axes("plane", names, aspect=None if settings.scale and settings.key else x / y), None
        projection = Projection.fit(
            np.concatenate(self._sample), settings.metric, coordinate_names(settings, widths)
        )
        return Axes("projected", projection.titles, projection.note, aspect=1), projection
