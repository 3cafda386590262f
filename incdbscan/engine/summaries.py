"""Size, centre and extent of each cluster."""

from typing import NamedTuple

import numpy as np

from incdbscan.engine.arrays import Floats, Ints, Mask
from incdbscan.engine.metrics import HALF_TURN, Metric


class Cluster(NamedTuple):
    """`bounds` has the lowest coordinates in row 0 and the highest in row 1.

    On a sphere, longitudes run east from row 0 to row 1, so across the date line the first is the greater.
    """

    size: int
    cores: int
    centroid: Floats
    bounds: Floats


def summarise(points: Floats, labels: Ints, is_core: Mask, metric: Metric) -> dict[int, Cluster]:
    names, sizes, cores, centroids, bounds = summary_columns(points, labels, is_core, metric)
    return dict(
        zip(names.tolist(), map(Cluster, sizes.tolist(), cores.tolist(), centroids, bounds), strict=True)
    )


def summary_columns(
    points: Floats, labels: Ints, is_core: Mask, metric: Metric
) -> tuple[Ints, Ints, Ints, Floats, Floats]:
    """The labels in order, and the fields of `Cluster` for each."""
    order = np.argsort(labels, kind="stable")[np.count_nonzero(labels < 0) :]
    points = points[order]
    if not len(order):
        return order, order, order, points, np.stack([points, points], axis=1)
    names, starts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
    cores = np.add.reduceat(is_core[order], starts, dtype=np.int64)
    bounds = np.stack([np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)], axis=1)
    if metric.is_spherical:
        half_turn = HALF_TURN[metric.name]
        x, y, z = np.add.reduceat(metric.places(points), starts).T
        centroids = np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]) * (half_turn / np.pi)
        for cluster in np.flatnonzero(bounds[:, 1, 1] - bounds[:, 0, 1] > half_turn):
            longitudes = points[starts[cluster] : starts[cluster] + sizes[cluster], 1]
            bounds[cluster, :, 1] = _shortest_arc(longitudes, 2 * half_turn)
    else:
        centroids = np.add.reduceat(points, starts) / sizes[:, None]
    return names, sizes, cores, centroids, bounds


def _shortest_arc(longitudes: Floats, turn: float) -> tuple[float, float]:
    """West and east end: the two sides of the widest gap."""
    around = longitudes[np.argsort(longitudes % turn)]
    widest = np.diff(around % turn, append=around[0] % turn + turn).argmax()
    return around[(widest + 1) % len(around)], around[widest]
