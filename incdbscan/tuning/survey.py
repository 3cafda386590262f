"""Measuring windows of points with the engine."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import incdbscan
from incdbscan.engine.arrays import Floats, Ints
from incdbscan.tuning.results import Trial

Metric: TypeAlias = str | Callable[[Floats, Floats], float]

COUNTED_SHARE = 0.01
WIDE = 32  # More dimensions mean embeddings or long lags, which fill far fewer than they have.
MAX_QUERIES = 10_000
MAX_COUNTED = 20_000_000  # neighbours, over all queries
PILOT_QUERIES = 30
PILOT_POINTS = 200
MAX_THREADS = 8


def point_limit(dimensions: int, metric: Metric) -> int:
    """The most points in a window that can be clustered some 25 times within seconds."""
    if callable(metric):
        return 500
    if dimensions <= 3:
        return 250_000
    return 20_000 if dimensions <= WIDE else 5_000


def sample(points: NDArray[Any], count: int) -> NDArray[Any]:
    """At most `count` of the rows, in their order, and the same ones on every call."""
    if count >= len(points):
        return points
    return points[np.sort(np.random.default_rng(0).choice(len(points), count, replace=False))]


@dataclass(frozen=True)
class Survey:
    """Windows of points, each clustered on its own with `min_samples` of `k`."""

    windows: Sequence[Floats]
    metric: Metric
    p: float | None
    k: int

    @property
    def wide(self) -> bool:
        return bool(self.windows[0].shape[1] > WIDE)

    def k_distances(self) -> list[Floats]:
        """For each window, in ascending order: the `eps` from which a point is core."""
        eps = self._working_eps()
        return [
            np.sort(self._fill(window, eps, self.k).outlier_scores(sample(window, self._queries)) * eps)
            for window in self.windows
        ]

    def neighbour_counts(self, eps: float) -> Ints:
        models = (self._fill(window, eps, self.k) for window in self.windows)
        return np.concatenate([self._some_counts(model) for model in models])

    def gaps(self) -> Floats:
        """The distance from each distinct point to the next. Empty if all points are in one place."""
        points = np.concatenate(self.windows)
        elsewhere = sample(points[(points != points[0]).any(axis=1)], MAX_QUERIES)
        distinct = np.unique(np.concatenate([points[:1], elsewhere]), axis=0)
        gaps = self._fill(distinct, 1.0, 2).outlier_scores(distinct)
        return gaps[np.isfinite(gaps) & (gaps > 0)]

    def trial(self, eps: float) -> Trial:
        """Shares are of all the windows' points; the numbers of clusters are those of the median window."""
        labels = [self._fill(window, eps, self.k).labels() for window in self.windows]
        sizes = [_counted_sizes(window_labels) for window_labels in labels]
        total = sum(map(len, labels))
        return Trial(
            eps,
            clusters=sorted(map(len, sizes))[len(sizes) // 2],
            noise=sum(int(np.count_nonzero(window_labels < 0)) for window_labels in labels) / total,
            covered=sum(int(window_sizes.sum()) for window_sizes in sizes) / total,
            variety=sorted(map(_effective_number, sizes))[len(sizes) // 2],
        )

    def trials(self, candidates: Sequence[float]) -> list[Trial]:
        # The engine releases the GIL, but a caller's own metric need not be safe on threads.
        threads = 1 if callable(self.metric) else min(MAX_THREADS, os.cpu_count() or 1)
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(self.trial, candidates))

    @property
    def _queries(self) -> int:
        return MAX_QUERIES // (10 if self.wide else 1) // len(self.windows) + 1

    def _some_counts(self, model: "incdbscan.IncrementalDBSCAN") -> Ints:
        """A count costs as much as it is high, so a dense window gets fewer queries."""
        typical = model.neighbour_counts(sample(model.ids, PILOT_QUERIES)).mean()
        affordable = max(PILOT_QUERIES, int(MAX_COUNTED / len(self.windows) / typical))
        return model.neighbour_counts(sample(model.ids, min(self._queries, affordable)))

    def _working_eps(self) -> float:
        """Distances do not depend on a model's `eps`, but they come faster if it suits the data's scale."""
        window = self.windows[0]
        pilot = sample(window, PILOT_POINTS)
        gaps = self._fill(pilot, 1.0, 2).outlier_scores(pilot)
        return float(np.median(gaps) * (len(pilot) / len(window)) ** 0.5) or 1.0

    def _fill(self, points: Floats, eps: float, min_samples: int) -> "incdbscan.IncrementalDBSCAN":
        model = incdbscan.IncrementalDBSCAN(eps, min_samples, metric=self.metric, p=self.p)
        model.insert(points)
        return model


def _counted_sizes(labels: Ints) -> Ints:
    sizes = np.bincount(labels[labels >= 0])
    return sizes[sizes > COUNTED_SHARE * len(labels)]


def _effective_number(sizes: Ints) -> float:
    return float(sizes.sum() ** 2 / np.square(sizes).sum()) if len(sizes) else 0.0
