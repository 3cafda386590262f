"""Candidates from libspatialindex, through the `rtree` package."""

import numpy as np
from rtree import index

from incdbscan.engine.arrays import Floats, Ints

# The library multiplies a box's sides, which must stay finite. Leaving out axes and clipping
# coordinates only shortens distances, so no neighbour is missed.
MOST_AXES = 8
FARTHEST = 1e30


class SpatialIndex:
    """Holds the groups' centres. No member is more than eps / 2 from its centre."""

    def __init__(self, dimensions: int, eps: float) -> None:
        # The library needs two axes, so a single one is repeated.
        self._axes = np.arange(max(2, min(dimensions, MOST_AXES))) % dimensions
        self._largest_radius = eps / 2
        self._tree = index.Index(properties=index.Property(dimension=len(self._axes)))
        self._boxes: dict[int, list[float]] = {}

    def _box(self, centre: Floats, reach: float) -> list[float]:
        kept = centre[self._axes]
        box: list[float] = np.concatenate([kept - reach, kept + reach]).clip(-FARTHEST, FARTHEST).tolist()
        return box

    def __len__(self) -> int:
        return len(self._boxes)

    def prepare(self, probes: Floats) -> int:
        return len(probes)

    def add(self, group: int, centre: Floats, row: int) -> None:
        self._boxes[group] = self._box(centre, 0.0)
        self._tree.insert(group, self._boxes[group])

    def widen(self, group: int, radius: float) -> None:
        """Every search already allows for the largest radius."""

    def remove(self, group: int) -> None:
        self._tree.delete(group, self._boxes.pop(group))

    def search(self, probe: Floats, row: int, reach: float) -> Ints:
        return np.fromiter(self._tree.intersection(self._box(probe, reach + self._largest_radius)), np.int64)

    def nearest(self, probe: Floats, row: int, count: int) -> Ints:
        return np.fromiter(self._tree.nearest(self._box(probe, 0.0), min(count, len(self._boxes))), np.int64)
