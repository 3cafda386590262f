"""A JSON value as a time. Unlike a file's column, each value must be read on its own."""

from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal, DecimalException
from typing import Any

from consumers.pipeline.spans import EPOCH_UNIT_BELOW, MICROSECOND

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
NANOSECONDS_IN = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def microseconds(value: Any, time_format: str | None) -> int:
    """Since 1970 in UTC. ISO 8601 is always understood, since `produce` writes it. Raises ValueError.

    >>> [microseconds(value, None) for value in ("1970-01-01T01:00+01:00", "1.5", 1_700_000_000_000)]
    [0, 1500000, 1700000000000000]
    """
    if type(value) is int:
        return _from_epoch(value, time_format)
    if not isinstance(value, str):
        raise ValueError(value)
    if time_format and time_format not in EPOCH_UNIT_BELOW:
        with suppress(ValueError):
            return _from_datetime(datetime.strptime(value, time_format))
    if value[4:5] == "-" or "T" in value:
        return _from_datetime(datetime.fromisoformat(value))
    try:
        return _from_epoch(Decimal(value), time_format)
    except DecimalException:
        raise ValueError(value) from None


def _from_datetime(moment: datetime) -> int:
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH) // MICROSECOND


def _from_epoch(number: int | Decimal, time_format: str | None) -> int:
    for unit, limit in EPOCH_UNIT_BELOW.items():
        if time_format in (None, unit) and -limit < number < limit:
            return round(number * NANOSECONDS_IN[unit]) // 1000
    raise ValueError(number)
