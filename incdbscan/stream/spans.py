"""Stretches of a stream, measured in events or in time."""

import re
from datetime import timedelta

import numpy as np

from incdbscan.errors import InputError

Span = int | timedelta

MICROSECOND = timedelta(microseconds=1)
UNITS = {
    "d": timedelta(days=1),
    "h": timedelta(hours=1),
    "m": timedelta(minutes=1),
    "s": timedelta(seconds=1),
    "ms": timedelta(milliseconds=1),
    "us": MICROSECOND,
}
MAX_DURATION = timedelta(days=3_650_000)


def parse_span(value: object) -> Span:
    """Read `100000` as a count of events, and `90s`, `15m`, `6h`, `7d` or a timedelta as a duration."""
    if isinstance(value, timedelta | np.timedelta64):
        microseconds = np.timedelta64(value, "us").astype(np.int64)
        if 0 <= microseconds <= MAX_DURATION // MICROSECOND:
            return int(microseconds) * MICROSECOND
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    if re.fullmatch(r"[0-9]{1,18}", digits := text.replace("_", "")):
        return int(digits)
    match = re.fullmatch(r"([0-9]+\.?[0-9]*) *([a-z]+)", text)
    if not match or match[2] not in UNITS:
        raise InputError(f"{text!r} is neither a count of events (100000) nor a duration (90s, 15m, 6h, 7d)")
    amount, unit = float(match[1]), UNITS[match[2]]
    if amount > MAX_DURATION / unit:
        raise InputError(f"{text!r} is longer than {MAX_DURATION.days:,} days")
    return amount * unit


def parse_duration(value: object) -> timedelta:
    span = parse_span(value)
    if not isinstance(span, timedelta):
        raise InputError(f"{value!r} needs a unit, as in 90s, 15m, 6h or 7d")
    return span


def format_span(span: Span) -> str:
    """The shortest whole-numbered text that `parse_span` reads back."""
    if isinstance(span, int):
        return str(span)
    return next(f"{span // unit}{name}" for name, unit in UNITS.items() if not span % unit)


def span_length(span: Span) -> int:
    """Events or microseconds."""
    return span // MICROSECOND if isinstance(span, timedelta) else span
