"""Turns times into int64 keys that sort the same way, which is all that the engine needs of them."""

import datetime
import numbers
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from incdbscan.engine.arrays import Ints
from incdbscan.engine.inputs import check_length, unmasked

Duration = int | float | np.timedelta64

EARLIEST, LATEST = -(1 << 63), (1 << 63) - 1
LARGEST_EXACT_FLOAT = 1 << 53


class Times(NamedTuple):
    kind: str  # "datetime", "integer" or "float"
    keys: Ints
    horizons: Ints  # what each time expires: everything up to here


def as_duration(duration: Any) -> Duration:
    if isinstance(duration, datetime.timedelta | np.timedelta64):
        span = np.timedelta64(duration)
        if np.datetime_data(span.dtype)[0] not in ("Y", "M", "generic") and (
            np.timedelta64(0, "s") < span and span / np.timedelta64(1, "D") < 100_000
        ):
            return np.timedelta64(span, "ns")
    elif (
        isinstance(duration, numbers.Real) and not isinstance(duration, bool) and 0 < float(duration) < np.inf
    ):
        whole = duration % 1 == 0 and float(duration) < LATEST
        return int(duration) if whole else float(duration)  # type: ignore[call-overload]
    raise ValueError(
        f"duration must be a positive number, or a timedelta under 100,000 days, not {duration!r}"
    )


def flip_negatives(bits: Ints) -> Ints:
    """Maps a float's bits to a key that sorts as the float does, and back."""
    return bits ^ (bits >> 63 & LATEST)


def float_keys(times: NDArray[Any]) -> Ints:
    if times.dtype.kind != "f" and np.abs(times).max(initial=0) > LARGEST_EXACT_FLOAT:
        raise ValueError("integer times beyond 2**53 cannot be mixed with fractional times or durations")
    return flip_negatives((times.astype(np.float64) + 0.0).view(np.int64))  # adding 0.0 turns -0.0 into 0.0


def _nanoseconds(column: NDArray[Any]) -> Ints:
    if column.dtype.kind not in "MO" or (isinstance(column[0], numbers.Real) and column.dtype == object):
        raise ValueError(
            f"the duration is a timedelta, so times must be datetimes, not of dtype {column.dtype}"
        )
    if column.dtype == object:
        with warnings.catch_warnings(action="ignore"):  # that zones are converted to UTC, as we want
            column = column.astype("datetime64[us]")
    years = column.astype("datetime64[Y]").view(np.int64) + 1970
    if not (good := (years > 1677) & (years < 2262) & ~np.isnat(column)).all():
        raise ValueError(
            f"row {good.argmin()}: the time {column[good.argmin()]} is not between 1678 and 2261"
        )
    return column.astype("datetime64[ns]").view(np.int64)


def read_times(times: ArrayLike, rows: int, duration: Duration, kind: str | None) -> Times:
    """Check a time for each of one or more rows. `kind` is that of the times so far."""
    column = unmasked("times", times)
    check_length("times", column, rows)
    if kind and (kind == "datetime") != isinstance(duration, np.timedelta64):
        raise ValueError(
            f"this model's times are of kind {kind}, which does not go with the duration {duration!r}"
        )
    if isinstance(duration, np.timedelta64):
        return _whole_times("datetime", _nanoseconds(column), int(duration.astype(np.int64)))
    if column.dtype.kind not in "iuf":
        raise ValueError(f"the duration is a number, so times must be too, not of dtype {column.dtype}")
    if column.dtype.kind != "f" and isinstance(duration, int) and kind != "float":
        if column.max() > LATEST or column.min() == EARLIEST:
            raise ValueError("integer times must fit in int64")
        return _whole_times("integer", column.astype(np.int64), duration)
    if not (good := np.isfinite(column)).all():
        raise ValueError(f"row {good.argmin()}: the time is NaN or infinite")
    keys = float_keys(column)
    # A duration that rounding swallows must still keep the time itself.
    return Times("float", keys, np.minimum(float_keys(column.astype(np.float64) - duration), keys - 1))


def _whole_times(kind: str, keys: Ints, duration: int) -> Times:
    return Times(kind, keys, np.maximum(keys, EARLIEST + duration) - duration)


def time_of(key: int, kind: str) -> int | float | np.datetime64:
    if kind == "float":
        return float(flip_negatives(np.array([key])).view(np.float64)[0])
    return np.datetime64(key, "ns") if kind == "datetime" else key
