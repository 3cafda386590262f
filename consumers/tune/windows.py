"""Real windows from several parts of a history. A random sample would have the wrong density."""

from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from consumers.pipeline import Events, Settings
from consumers.pipeline.events import Floats, Ints, Rows
from consumers.pipeline.features import lagged
from consumers.pipeline.spans import span_length
from incdbscan.tuning.method import window_count

KEY_DRAWS = 12


class Series:
    """One key's events, with their points scaled and lagged as the engine gets them."""

    def __init__(self, events: Events, settings: Settings) -> None:
        points = events.points / settings.scale if isinstance(settings.scale, tuple) else events.points
        complete = events.take(slice(settings.lags - 1, None))
        self.events = replace(complete, points=lagged(points, settings.lags), keys=None)
        self._window = settings.window
        self.clock = None if complete.times is None else np.maximum.accumulate(complete.times.view(np.int64))
        self.entities: Ints = np.arange(len(complete))  # a number for each event's id
        self._superseded: Ints | None = None  # for each event, the next with its id
        if complete.ids is not None:
            self.entities = complete.ids.dictionary_encode().indices.to_numpy().astype(np.int64)
            self._superseded = _next_equal(self.entities)

    def __len__(self) -> int:
        return len(self.events)

    @property
    def first_full(self) -> int | None:
        """The number of events after which the window is first full, if it ever is."""
        if self._window is None or not len(self):
            return None
        full = span_length(self._window)
        if self.clock is not None and isinstance(self._window, timedelta):
            full = int(self.clock.searchsorted(self.clock[0] + full)) + 1
        return full if full <= len(self) else None

    def live(self, end: int) -> Rows:
        """The events whose points are live after the first `end` events."""
        start, most = 0, self._window if isinstance(self._window, int) else end
        if self.clock is not None and isinstance(self._window, timedelta) and end:
            start = int(self.clock.searchsorted(self.clock[end - 1] - span_length(self._window), "right"))
        if self._superseded is None:
            return slice(max(start, end - most), end)
        latest = (self._superseded[start:end] >= end) & ~self.events.delete_mask[start:end]
        return start + np.flatnonzero(latest)[-most:]


class Window(NamedTuple):
    """A series as it stood after `end` events."""

    series: Series
    end: int

    @property
    def points(self) -> Floats:
        return self.series.events.points[self.series.live(self.end)]

    @property
    def events(self) -> Events:
        return self.series.events.take(self.series.live(self.end))


def cut_windows(events: Events, settings: Settings) -> list[Window]:
    """Full windows spread evenly over the history; if there is none, the state at the end."""
    if events.keys is None:
        return _spread(Series(events, settings), most=len(events))
    # Keys are drawn by their share of the events, which is their share of the alerts.
    codes = events.keys.dictionary_encode().indices.to_numpy()
    drawn = np.sort(codes)[np.linspace(0, len(codes), 2 * KEY_DRAWS + 1).astype(int)[1::2]]
    keys, draws = np.unique(drawn, return_counts=True)
    return [
        window
        for key, count in zip(keys, draws, strict=True)
        for window in _spread(Series(events.take(codes == key), settings), most=int(count))
    ]


def _spread(series: Series, most: int) -> list[Window]:
    last, first = Window(series, len(series)), series.first_full
    if first is None:
        return [last]
    count = min(most, window_count(len(series), max(first, len(last.points))))
    return [Window(series, int(end)) for end in np.linspace(len(series), first, count)[::-1]]


def _next_equal(values: Ints) -> Ints:
    """For each place, the next that holds the same value, or the length if there is none."""
    order = np.argsort(values, kind="stable")
    repeats = np.flatnonzero(np.diff(values[order]) == 0)
    following = np.full(len(values), len(values))
    following[order[repeats]] = order[repeats + 1]
    return following
