"""Measuring windows of points with the engine."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

import incdbscan
from incdbscan.engine.arrays import Floats
from incdbscan.engine.changes import Role
from incdbscan.tuning.results import Trial
from incdbscan.tuning.scoring import Clustering, scores

Metric: TypeAlias = str | Callable[[Floats, Floats], float]

COUNTED_SHARE = 0.01
WIDE = 32  # More dimensions mean embeddings or long lags, which fill far fewer than they have.
MAX_QUERIES = 10_000
PILOT_POINTS = 200
MAX_THREADS = 8


class Budget(NamedTuple):
    """So many points can be clustered so many times within a few seconds."""

    points: int
    trials: int


def budget(dimensions: int, metric: Metric) -> Budget:
    if callable(metric):
        return Budget(500, 20)
    if dimensions <= 3:
        return Budget(60_000, 50)
    return Budget(12_000, 36) if dimensions <= WIDE else Budget(3_500, 12)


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
        eps, queries = self._working_eps(), MAX_QUERIES // (10 if self.wide else 1) // len(self.windows) + 1
        return [
            np.sort(self._fill(window, eps, self.k).outlier_scores(sample(window, queries)) * eps)
            for window in self.windows
        ]

    def gaps(self) -> Floats:
        """The distance from each distinct point to the next. Empty if all points are in one place."""
        points = np.concatenate(self.windows)
        elsewhere = sample(points[(points != points[0]).any(axis=1)], MAX_QUERIES)
        distinct = np.unique(np.concatenate([points[:1], elsewhere]), axis=0)
        gaps = self._fill(distinct, 1.0, 2).outlier_scores(distinct)
        return gaps[np.isfinite(gaps) & (gaps > 0)]

    def trial(self, eps: float) -> Trial:
        """It has no score, which takes a ladder."""
        return self._summary(eps, [self._cluster(window, eps) for window in self.windows], 0.0)

    def ladder(self, steps: Sequence[float]) -> list[Trial]:
        """Scored trials of values of `eps` that rise by a constant factor."""
        # The engine releases the GIL, but a caller's own metric need not be safe on threads.
        threads = 1 if callable(self.metric) else min(MAX_THREADS, os.cpu_count() or 1)
        with ThreadPoolExecutor(threads) as pool:
            ladders = [list(pool.map(partial(self._cluster, window), steps)) for window in self.windows]
        factor = (steps[-1] / steps[0]) ** (1 / (len(steps) - 1))
        means = np.mean([scores(ladder, factor, self.wide) for ladder in ladders], axis=0).tolist()
        return list(map(self._summary, steps, zip(*ladders, strict=True), means))

    def _cluster(self, window: Floats, eps: float) -> Clustering:
        model = self._fill(window, eps, self.k)
        labels, cores = model.labels(), np.flatnonzero(model.roles() == Role.CORE)
        sizes = np.bincount(labels[labels >= 0])
        core_of = np.zeros(len(sizes), np.int64)
        core_of[labels[cores]] = cores
        counted = sizes >= COUNTED_SHARE * len(labels)
        return Clustering(labels, core_of[counted], sizes[counted])

    def _summary(self, eps: float, windows: Sequence[Clustering], score: float) -> Trial:
        """Shares are of all the windows' points; the number of clusters is that of the median window."""
        total = sum(len(each.labels) for each in windows)
        return Trial(
            eps,
            self.k,
            clusters=sorted(len(each.sizes) for each in windows)[len(windows) // 2],
            noise=sum(int(np.count_nonzero(each.labels < 0)) for each in windows) / total,
            covered=sum(int(each.sizes.sum()) for each in windows) / total,
            largest=sum(int(each.sizes.max(initial=0)) for each in windows) / total,
            score=score,
        )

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
