"""Real windows from several parts of a history. A random sample would have the wrong density."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from incdbscan.engine.arrays import Floats, Ints, Mask
from incdbscan.engine.metrics import LARGEST
from incdbscan.stream import Events, Settings, Stream
from incdbscan.tuning.method import window_count

KEY_DRAWS = 12


class Series:
    """One key's accepted events, with their points scaled and lagged as the engine gets them."""

    def __init__(self, events: Events, settings: Settings) -> None:
        # With all points in one cluster, a stream does little but keep its window.
        settings = replace(
            settings,
            metric="euclidean",
            p=None,
            eps=LARGEST,
            min_samples=1,
            key=None,
            warm_up=None,
            idle=None,
        )
        numbered = replace(events, keys=None, positions=np.arange(len(events)))
        as_read = settings.scale is None and settings.lags == 1 and settings.id is None
        if as_read:  # The stream need not see the points, which may be wide.
            numbered = replace(numbered, points=np.zeros((len(events), 1)), widths=(1,))
            settings = replace(settings, features=("point",), decimal=())
        parts = [
            (each.steps, each.points)
            for each in Stream(settings).replay([numbered], now=None, keep=["points"])
        ]
        steps, points = (np.concatenate(column)[settings.lags - 1 :] for column in zip(*parts, strict=True))
        points = events.points[steps["position"]] if as_read else points
        self.events = replace(
            events.take(steps["position"]), points=points, keys=None, widths=points.shape[1:]
        )
        self.first_full = _first_full(steps["warm"], settings)
        self._window_only = replace(settings, features=("point",), scale=None, lags=1, decimal=())
        self._stream = Stream(self._window_only)

    def __len__(self) -> int:
        return len(self.events)

    def live(self, end: int) -> Ints:
        """The events whose points are live after the first `end` events. Ask for rising ends."""
        if self._stream.stats.steps > end:
            self._stream = Stream(self._window_only)
        events = self.events.take(slice(self._stream.stats.steps, end))
        self._stream.process(
            replace(events, points=np.zeros((len(events), 1)), widths=(1,)), situation="journal"
        )
        steps: Ints = self._stream.points()["step"].to_numpy()
        return steps


def _first_full(warm: Mask, settings: Settings) -> int | None:
    """The number of events after which the window is first full, if it ever is. The warm-up ends then."""
    if isinstance(settings.window, int):
        return settings.window if settings.window <= len(warm) else None
    return int(warm.argmax()) + 1 if settings.window and warm.any() else None


class Window(NamedTuple):
    """A series as it stood after `end` events."""

    series: Series
    end: int
    events: Events

    @property
    def points(self) -> Floats:
        return self.events.points


def cut_windows(events: Events, settings: Settings) -> list[Window]:
    """Full windows spread evenly over the history; if there is none, the state at the end."""
    events = events if events.kinds is None else events.take(~events.ticks)
    if events.keys is None:
        return _spread(Series(events, settings), most=len(events))
    # Keys are drawn by their share of the events, which is their share of the alerts.
    codes = events.keys.to_arrow().dictionary_encode().indices.to_numpy()
    drawn = np.sort(codes)[np.linspace(0, len(codes), 2 * KEY_DRAWS + 1).astype(int)[1::2]]
    keys, draws = np.unique(drawn, return_counts=True)
    return [
        window
        for key, count in zip(keys, draws, strict=True)
        for window in _spread(Series(events.take(codes == key), settings), most=int(count))
    ]


def _spread(series: Series, most: int) -> list[Window]:
    last, first = Window(series, len(series), series.events.take(series.live(len(series)))), series.first_full
    if first is None:
        return [last]
    count = min(most, window_count(len(series), max(first, len(last.points))))
    ends = np.linspace(len(series), first, count)[:0:-1].astype(int).tolist()
    return [*(Window(series, end, series.events.take(series.live(end))) for end in ends), last]
