"""Refusing the events that are wrong in themselves, whatever came before them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import incdbscan
from consumers.pipeline.events import Events, Floats, Mask, Rejection
from consumers.pipeline.features import LARGEST_DIVISOR
from consumers.pipeline.settings import Settings
from consumers.pipeline.spans import format_span

FIRST_TIME = np.datetime64("0001-01-01", "us")
END_OF_TIME = np.datetime64("10000-01-01", "us")


def screen(events: Events, settings: Settings, now: np.datetime64 | None) -> list[Rejection]:
    """One rejection for each bad event, with the first reason found."""
    reasons = invalid_points(events.points, events.delete_mask, settings)
    if isinstance(settings.scale, str):
        reasons = _unscalable(events, settings) | reasons
    for faulty, reason in _faults(events, settings):
        reasons = dict.fromkeys(np.flatnonzero(faulty).tolist(), reason) | reasons
    rejections = {row: events.reject(row, "invalid", reason) for row, reason in reasons.items()}
    if now is not None and events.times is not None:
        limit = format_span(settings.max_future)
        for row in np.flatnonzero(events.times > now + np.timedelta64(settings.max_future)).tolist():
            reason = f"its time, {events.times[row]}Z, is more than {limit} ahead of the wall clock"
            rejections.setdefault(row, events.reject(row, "future", f"{reason} (see --max-future)"))
    return list(rejections.values())


def invalid_points(points: Floats, deletes: Mask, settings: Settings) -> dict[int, str]:
    """The rows that the engine would refuse, with the reason for each."""
    faults = incdbscan.invalid_rows(points, settings.metric)
    return {row: _named(reason, points[row], settings) for row, reason in faults.items() if not deletes[row]}


def _unscalable(events: Events, settings: Settings) -> dict[int, str]:
    """The rows that some fit would put out of the engine's range. Once held, they could not be refused."""
    reasons: dict[int, str] = {}
    for size, divisor in (("large", 1 / LARGEST_DIVISOR), ("small", LARGEST_DIVISOR)):
        with np.errstate(over="ignore"):
            rows = invalid_points(events.points / divisor, events.delete_mask, settings)
        reasons |= dict.fromkeys(rows, f"a feature is too {size} for --scale {settings.scale}; give divisors")
    return reasons


def _named(reason: str, point: Floats, settings: Settings) -> str:
    for name, value in zip(settings.features, point.tolist(), strict=True):
        if not np.isfinite(value):
            return f"feature {name!r} is {value}, not a finite number"
    return reason


def _faults(events: Events, settings: Settings) -> Iterator[tuple[Mask, str]]:
    deletes = events.delete_mask
    if events.keys is not None:
        yield _blank(events.keys), f"its key, {settings.key!r}, is missing or empty"
    if events.ids is None:
        yield deletes, "a delete needs --id, to say which point it means"
    else:
        yield _blank(events.ids), f"its id, {settings.id!r}, is missing or empty"
    if settings.lags > 1:
        yield deletes, "a delete cannot be used with --lags, where an event is part of several points"
    if events.times is not None:
        yield np.isnat(events.times) & ~deletes, "its time is missing"
        yield (events.times < FIRST_TIME) | (events.times >= END_OF_TIME), "its year is not from 1 to 9999"


def _blank(strings: pa.Array) -> Mask:
    blank: Mask = pc.binary_length(strings).fill_null(0).to_numpy() == 0
    return blank
