"""Refusing the events that the settings cannot take, whatever came before them."""

import time
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

import numpy as np

from incdbscan.engine.arrays import Floats
from incdbscan.engine.metrics import invalid_rows
from incdbscan.stream.events import Events, Fault, Refusal, Verdicts
from incdbscan.stream.kernels.state import LATE, NO_TIME, REPEAT, UNKNOWN_ID
from incdbscan.stream.scaling import LARGEST_DIVISOR, given_divisors
from incdbscan.stream.settings import Settings
from incdbscan.stream.spans import format_span, span_length
from incdbscan.stream.times import microseconds

WallClock = Literal["now"] | datetime | None


def read_clock(now: WallClock) -> int:
    """In microseconds; NO_TIME for none."""
    return NO_TIME if now is None else time.time_ns() // 1000 if now == "now" else microseconds(now)


def validate(events: Events, settings: Settings, now: WallClock = "now") -> list[Refusal]:
    """One refusal for each such event, with its first fault. Without a wall clock, none is `future`."""
    refusals: dict[int, Refusal] = {}
    for row, kind, reason in _faults(events, settings, now):
        refusals.setdefault(row, Refusal(int(events.positions[row]), kind, reason))
    return sorted(refusals.values())


def explain_verdicts(events: Events, verdicts: Verdicts, settings: Settings) -> list[Refusal]:
    """The refusals among the verdicts, which depend on the events before and after."""
    refusals = []
    for row in (verdicts > REPEAT).nonzero()[0].tolist():
        position = int(events.positions[row])
        if verdicts[row] == UNKNOWN_ID:
            assert events.ids is not None
            reason = f"it deletes the id {events.ids.get(row)!r}, which is not live"
            refusals.append(Refusal(position, "unknown_id", reason))
            continue
        assert events.times is not None and settings.window is not None
        subject = f"its time, {events.times[row]}Z, is"
        if verdicts[row] == LATE:
            reason = f"{subject} already outside the {format_span(settings.window)} window"
            refusals.append(Refusal(position, "late", reason))
        else:
            reason = f"{subject} far ahead, and no later events support it; check the clock of its source"
            refusals.append(Refusal(position, "future", reason))
    return refusals


def _faults(events: Events, settings: Settings, now: WallClock) -> Iterator[tuple[int, Fault, str]]:
    if events.deletes is not None and (settings.id is None or settings.lags > 1):
        reason = "a delete cannot be used with `lags`, where an event is part of several points"
        for row in np.flatnonzero(events.deletes & ~events.ticks).tolist():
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
        limit = read_clock(now) + span_length(settings.max_future)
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
