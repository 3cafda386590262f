"""How many noise alerts to expect, from replaying the events that led up to each window."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from incdbscan.stream import Events, Settings, Stream
from incdbscan.tuning.results import Evidence
from incdbscan.tuning.windows import Window

REPLAYED_EVENTS = 30_000  # in all windows together, and after thinning
LAST_PART = 0.1  # of a history with no full window, whose density is still rising
DAY_MICROSECONDS = 86_400e6


class AlertRate(NamedTuple):
    alerts: int
    events: int
    events_a_day: float | None

    @property
    def share(self) -> float:
        return self.alerts / self.events


def alert_rate(
    events: Events, windows: Sequence[Window], settings: Settings, evidence: Evidence
) -> AlertRate | None:
    """None if no event follows a full window.

    The share of noise in a window would not do: in a bursty stream most events are noise only on arrival.
    """
    budget = round(REPLAYED_EVENTS * evidence.thinning / len(windows))
    alerts = replayed = 0
    for before, window in zip([None, *windows], windows, strict=False):
        earliest = window.series.first_full or int(window.end * (1 - LAST_PART))
        if before is not None and before.series is window.series:
            earliest = before.end
        start = max(earliest, window.end - budget)
        if start < window.end:
            found, count = _replay(window, start, settings, evidence)
            alerts, replayed = alerts + found, replayed + count
    return AlertRate(alerts, replayed, _events_a_day(events)) if replayed else None


def _replay(window: Window, start: int, settings: Settings, evidence: Evidence) -> tuple[int, int]:
    """The noise alerts among the events from `start` to the window's end, and the number of those events."""
    series = window.series
    rows = np.concatenate([series.live(start), np.arange(start, window.end)])
    if evidence.thinning > 1:
        # By id, so that a point that moves is followed throughout or not at all.
        drawn = np.random.default_rng(0).random(len(series)) * evidence.thinning < 1
        ids = series.events.ids
        rows = rows[
            drawn[rows if ids is None else ids.to_arrow().dictionary_encode().indices.to_numpy()[rows]]
        ]
    live = int(rows.searchsorted(start))
    size = settings.window
    as_prepared = replace(
        settings,
        features=settings.features if settings.on_sphere else ("point",),
        min_samples=evidence.k,
        window=max(1, round(size / evidence.thinning)) if isinstance(size, int) else size,
        key=None,
        scale=None,
        lags=1,
        decimal=(),
        warm_up=live,
        idle=None,
        keep=(),
        emit=(),
        page_on=(),
    )
    stream = Stream(as_prepared)
    widths = (1, 1) if len(as_prepared.features) == 2 else series.events.widths
    stream.process(replace(series.events.take(rows), widths=widths), now=None, situation="sorted")
    return stream.stats.alerts["noise"], len(rows) - live


def _events_a_day(events: Events) -> float | None:
    if events.times is None:
        return None
    days = np.ptp(events.times[~np.isnat(events.times)].view(np.int64)).item() / DAY_MICROSECONDS
    return len(events) / days if days > 0 else None
