"""Refusing the events that the settings cannot take, whatever came before them."""

import time
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

import numpy as np

from incdbscan.engine.arrays import Floats
from incdbscan.engine.metrics import invalid_rows
from incdbscan.stream.events import Events, Fault, Refusal
from incdbscan.stream.scaling import LARGEST_DIVISOR, given_divisors
from incdbscan.stream.settings import Settings
from incdbscan.stream.spans import format_span, span_length
from incdbscan.stream.times import microseconds

WallClock = Literal["now"] | datetime | None


def validate(events: Events, settings: Settings, now: WallClock = "now") -> list[Refusal]:
    """One refusal for each such event, with its first fault. Without a wall clock, none is `future`."""
    refusals: dict[int, Refusal] = {}
    for row, kind, reason in _faults(events, settings, now):
        refusals.setdefault(row, Refusal(int(events.positions[row]), kind, reason))
    return sorted(refusals.values())


def _faults(events: Events, settings: Settings, now: WallClock) -> Iterator[tuple[int, Fault, str]]:
    if events.deletes is not None and (settings.id is None or settings.lags > 1):
        reason = "a delete cannot be used with `lags`, where an event is part of several points"
        for row in np.flatnonzero(events.deletes).tolist():
            yield (
                row,
                "invalid",
                reason if settings.id else "a delete needs `id`, to say which point it means",
            )
    for points, fault in _versions(events, settings):
        for row, reason in invalid_rows(points, settings.metric).items():
            if events.deletes is None or not events.deletes[row]:
                yield row, "invalid", fault.format(reason)
    if events.times is not None and now is not None:
        limit = (time.time_ns() // 1000 if now == "now" else microseconds(now)) + span_length(
            settings.max_future
        )
        for row in (events.times.view(np.int64) > limit).nonzero()[0].tolist():
            ahead = f"more than {format_span(settings.max_future)} ahead of the wall clock"
            yield row, "future", f"its time, {events.times[row]}Z, is {ahead} (see `max_future`)"


def _versions(events: Events, settings: Settings) -> list[tuple[Floats, str]]:
    """The points as read, and as any scale may leave them: once held, an event cannot be refused."""
    if settings.scale is None or events.widths is None:
        return [(events.points, "{}")]
    with np.errstate(over="ignore"):
        if isinstance(settings.scale, tuple):
            scaled = [(events.points / given_divisors(settings, events.widths), "after `scale`, {}")]
        else:
            fault = f"for `scale` {settings.scale}; give divisors"
            scaled = [(events.points * LARGEST_DIVISOR, f"a feature is too large {fault}")]
            scaled += [(events.points / LARGEST_DIVISOR, f"a feature is too small {fault}")]
    return [(events.points, "{}"), *scaled]
