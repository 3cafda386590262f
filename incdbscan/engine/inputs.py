"""Checks the caller's arrays at the door, before anything changes."""

import numbers
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from incdbscan.engine.arrays import Floats
from incdbscan.engine.metrics import Metric, invalid_rows

LARGEST_MIN_SAMPLES = 1 << 28
LARGEST_WEIGHT = 1 << 36  # so that the weights of all points add up within int64
LATITUDES = {"lat", "lats", "latitude", "latitud", "latitudine", "breite", "breitengrad"}
LONGITUDES = {"lon", "lons", "lng", "long", "longitude", "longitud", "longitudine", "laenge", "laengengrad"}


def positive_integer(name: str, value: Any, largest: int) -> int:
    whole = isinstance(value, numbers.Real) and not isinstance(value, bool) and value % 1 == 0
    if not (whole and 1 <= value <= largest):
        raise ValueError(f"{name} must be a whole number from 1 to {largest:,}, not {value!r}")
    return int(value)


def longitude_first(names: Sequence[str]) -> bool:
    """Whether the names of two columns say that they are a longitude and then a latitude."""
    words = [set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())) for name in names]
    hints = [bool(each & LATITUDES) - bool(each & LONGITUDES) for each in words]
    return len(hints) == 2 and hints[0] < hints[1]


def column_names(X: ArrayLike) -> tuple[str, ...] | None:
    """Those of a frame, an Arrow table or one row of a frame, if all are text."""
    if isinstance(X, np.ndarray | list | tuple):
        return None
    is_row = getattr(X, "ndim", 2) == 1
    names = tuple(
        getattr(X, "index" if is_row else "column_names" if hasattr(X, "column_names") else "columns", ())
    )
    return names if names and all(isinstance(name, str) for name in names) else None


def check_names(names: tuple[str, ...], remembered: tuple[str, ...] | None, metric: Metric) -> None:
    if metric.is_spherical and longitude_first(names):
        raise ValueError(f"metric {metric.name!r} takes latitude first: give the columns {list(names[::-1])}")
    if remembered not in (None, names):
        raise ValueError(
            f"X has the columns {list(names)}, but this model's points have {list(remembered or ())}"
        )


def unmasked(name: str, values: Any) -> NDArray[Any]:
    """NumPy would use the values that a mask hides."""
    array = np.asarray(values)
    if array is not values and (
        np.ma.is_masked(values)
        or (array.ndim > 1 and isinstance(values, list | tuple) and _has_masked_row(values))
    ):
        raise ValueError(f"{name} has masked cells")
    return array


def _has_masked_row(rows: Sequence[Any]) -> bool:
    return np.ma.MaskedArray in map(type, rows) and any(map(np.ma.is_masked, rows))


def as_matrix(X: ArrayLike, metric: Metric, dimensions: int | None) -> Floats:
    """X as C-ordered float64, with the right width."""
    try:
        given = unmasked("it", X)
        if given.dtype.kind not in "biufO":
            raise TypeError(f"it has dtype {given.dtype}")
        matrix = np.asarray(given, np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"X must be a 2-D array of real numbers: {error}") from None
    width = 2 if metric.is_spherical else dimensions
    if matrix.ndim in (1, 2) and len(matrix) == 0:
        return np.empty((0, width or 0))
    if matrix.ndim != 2 or matrix.shape[1] == 0:
        raise ValueError(
            f"X must be 2-D, with a row for each point, but has shape {matrix.shape}; "
            "use [x] for one point, or X.reshape(-1, 1) for one feature"
        )
    if width not in (None, matrix.shape[1]):
        needed = "2: latitude, longitude" if metric.is_spherical else width
        raise ValueError(f"X has {matrix.shape[1]} columns, but this model's points have {needed}")
    return matrix


def check_rows(matrix: Floats, metric: Metric) -> None:
    if faults := invalid_rows(matrix, metric.name):
        row, reason = next(iter(faults.items()))
        others = f" ({len(faults) - 1:,} more rows are unusable)" if len(faults) > 1 else ""
        raise ValueError(f"row {row} of X: {reason}{others}")


def check_length(name: str, column: Any, rows: int) -> None:
    if getattr(column, "ndim", 1) != 1:
        raise ValueError(f"{name} must be 1-D, with a value for each row, but has shape {column.shape}")
    if len(column) != rows:
        raise ValueError(f"{name} has length {len(column):,}, but X has {rows:,} rows")


def as_weights(weights: ArrayLike, rows: int) -> NDArray[np.int64]:
    column = unmasked("weights", weights)
    check_length("weights", column, rows)
    if column.dtype.kind not in "iuf":
        raise ValueError(f"weights must be positive integers, not of dtype {column.dtype}")
    good = (column >= 1) & (column <= LARGEST_WEIGHT) & (column == np.floor(column))
    if not good.all():
        row = good.argmin()
        raise ValueError(
            f"row {row}: weights must be positive integers up to {LARGEST_WEIGHT:,}, not {column[row]}"
        )
    return column.astype(np.int64)


def as_mask(name: str, mask: ArrayLike, rows: int) -> NDArray[np.bool_]:
    column = unmasked(name, mask)
    check_length(name, column, rows)
    if rows and column.dtype != bool:
        raise ValueError(f"{name} must hold True or False for each row, not values of dtype {column.dtype}")
    return np.ascontiguousarray(column, bool)
