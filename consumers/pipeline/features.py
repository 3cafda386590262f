"""From an event's values to a point: scaling and lags."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from consumers.pipeline.events import Floats
from consumers.pipeline.groups import Groups
from consumers.pipeline.settings import Settings

# Fitted divisors lie between this and its inverse. A power of two, so that scaling by it rounds nothing.
LARGEST_DIVISOR = 2.0**250


def fit_divisors(points: Floats, method: str) -> Floats:
    """A positive divisor for each feature: its interquartile range if `robust`, else its deviation.

    A zero range falls back to the standard deviation, and a constant feature to 1. A spread too small
    to divide by counts as zero.
    """
    if not len(points):
        return np.ones(points.shape[1])
    # A constant 0.1 has a deviation of 1e-17, not 0, unless it is first moved to the origin.
    divisors: Floats = np.ascontiguousarray(points - points[0]).std(axis=0)
    if method == "robust":
        lower, upper = np.percentile(points, [25, 75], axis=0)
        divisors = np.where(upper - lower >= 1 / LARGEST_DIVISOR, upper - lower, divisors)
    return np.where(divisors >= 1 / LARGEST_DIVISOR, divisors, 1.0)


def lagged(points: Floats, lags: int) -> Floats:
    """A row for each run of `lags` consecutive points, side by side and oldest first."""
    width = points.shape[1] * lags
    if len(points) < lags:
        return np.empty((0, width))
    return sliding_window_view(points, lags, axis=0).transpose(0, 2, 1).reshape(-1, width)


def lag_groups(points: Floats, groups: Groups, recent: Floats) -> Floats:
    """`lagged` within each group, going on from the points in `recent`, which is brought up to date.

    `recent` has the shape (groups, lags - 1, features).
    """
    count, memory, width = recent.shape
    if not memory:
        return points
    before = np.arange(count) * memory  # room taken by the `recent` of earlier groups
    series = np.empty((len(points) + count * memory, width))
    rows = np.arange(len(points)) + before[groups.codes]
    series[(groups.starts + before)[:, None] + np.arange(memory)] = recent
    series[rows + memory] = points
    recent[:] = series[(groups.ends + before)[:, None] + np.arange(memory)]
    runs: Floats = lagged(series, memory + 1)[rows]
    return runs


class Scaling:
    """The divisors of each key: one `common` set, or a set `fitted` to the key's first events."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.fitted: dict[str, Floats] = {}
        self.common: Floats | None = None
        if not isinstance(settings.scale, str):
            self.common = np.array(settings.scale or [1.0] * len(settings.features))

    def of(self, key: str) -> Floats | None:
        return self.fitted.get(key, self.common)

    def fit(self, key: str, points: Floats) -> None:
        self.fitted[key] = fit_divisors(points, str(self._settings.scale))

    def apply(self, points: Floats, groups: Groups) -> Floats:
        if self._settings.scale is None:
            return points
        divisors = self.common
        if divisors is None:
            divisors = np.reshape([self.fitted[key] for key in groups.keys], (-1, points.shape[1]))[
                groups.codes
            ]
        with np.errstate(over="ignore"):
            return points / divisors
