"""From an event's values to a point: scaling and lags."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from consumers.pipeline.events import Floats


def fit_divisors(points: Floats, method: str) -> Floats:
    """A positive divisor for each feature: its interquartile range if `robust`, else its deviation.

    A zero range falls back to the standard deviation, and a constant feature to 1.
    """
    if not len(points):
        return np.ones(points.shape[1])
    # A constant 0.1 has a deviation of 1e-17, not 0, unless it is first moved to the origin.
    divisors: Floats = np.ascontiguousarray(points - points[0]).std(axis=0)
    if method == "robust":
        lower, upper = np.percentile(points, [25, 75], axis=0)
        divisors = np.where(upper > lower, upper - lower, divisors)
    return np.where(divisors > 0, divisors, 1.0)


def lagged(points: Floats, lags: int) -> Floats:
    """A row for each run of `lags` consecutive points, side by side and oldest first."""
    width = points.shape[1] * lags
    if len(points) < lags:
        return np.empty((0, width))
    return sliding_window_view(points, lags, axis=0).transpose(0, 2, 1).reshape(-1, width)
