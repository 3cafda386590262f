"""What each value of an event is divided by."""

import numpy as np

from incdbscan.engine.arrays import Floats, Ints
from incdbscan.stream.settings import Settings

# Fitted divisors lie between this and its inverse. A power of two, so that scaling by it rounds nothing.
LARGEST_DIVISOR = 2.0**250


def given_divisors(settings: Settings, widths: tuple[int, ...]) -> Floats:
    """The values of an array share their feature's divisor."""
    assert isinstance(settings.scale, tuple)
    return np.repeat(settings.scale, widths)


def fit_divisors(points: Floats, method: str) -> Floats:
    """A positive divisor for each column: its interquartile range if `robust`, else its deviation.

    A zero range falls back to the standard deviation, and a constant column to 1. A spread too small to
    divide by counts as zero. `points` may be a stack of matrices, each of which gets its own divisors.
    """
    if not len(points):
        return np.ones(points.shape[-1])
    # A constant 0.1 has a deviation of 1e-17, not 0, unless it is first moved to the origin.
    divisors: Floats = np.ascontiguousarray(points - points[..., :1, :]).std(axis=-2)
    if method == "robust":
        lower, upper = np.percentile(points, [25, 75], axis=-2)
        divisors = np.where(upper - lower >= 1 / LARGEST_DIVISOR, upper - lower, divisors)
    return np.where(divisors >= 1 / LARGEST_DIVISOR, divisors, 1.0)


def fit_keys(keys: Ints, points: Floats, method: str, divisors: Floats) -> None:
    """Set each key's row of `divisors`. A key's points lie together. Keys with as many share one fit."""
    names, starts, counts = np.unique(keys, return_index=True, return_counts=True)
    for count in np.unique(counts):
        alike = counts == count
        divisors[names[alike]] = fit_divisors(points[starts[alike, None] + np.arange(count)], method)
