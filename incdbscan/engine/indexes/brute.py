"""Euclidean candidates from one float32 matrix product for many rows. The engine rechecks them in float64."""

import numpy as np
from numpy.typing import NDArray

from incdbscan.engine.arrays import Floats, Ints

Singles = NDArray[np.float32]

PRODUCT_CELLS = 8_000_000
FEWEST_ROWS = 16
FARTHEST = 1e15  # in units of eps; clipping only shortens distances, and keeps squares finite
WIDER = 1 + 1e-5


class BruteIndex:
    """A probe times a centre gives their closeness: at least minus half their squared distance over eps.

    Both carry two extra columns, which add in their squared lengths, less a bound on float32's error.
    """

    def __init__(self, dimensions: int, eps: float) -> None:
        self._eps = eps
        self._trusted = 1 - (dimensions + 8) * 2.0**-22
        self._origin: Floats | None = None  # near the data, since the error grows with the distance from it
        self._centres: Singles = np.zeros((0, dimensions + 2), np.float32)
        self._radii: Singles = np.zeros(0, np.float32)  # NaN in a free slot
        self._floors: Singles = np.zeros(0, np.float32)  # the least closeness of a group within eps
        self._groups: Ints = np.zeros(0, np.int64)  # all four tables are by slot
        self._slots: dict[int, int] = {}  # by group
        self._free: list[int] = []
        self._used = 0
        self._expected = self._closeness = self._among_expected = self._centres

    def _as_centres(self, places: Floats) -> Singles:
        if self._origin is None:
            self._origin = np.median(places, axis=0)
        vectors = np.ones((len(places), places.shape[1] + 2), np.float32)
        scaled = np.clip((places - self._origin) / self._eps, -FARTHEST, FARTHEST)
        vectors[:, :-2] = scaled
        vectors[:, -1] = np.einsum("ij,ij->i", scaled, scaled) * (-self._trusted / 2)
        return vectors

    @staticmethod
    def _as_probes(centres: Singles) -> Singles:
        probes = centres.copy()
        probes[:, -2:] = centres[:, :-3:-1]
        return probes

    def __len__(self) -> int:
        return len(self._slots)

    def _make_room(self, slots: int) -> None:
        if slots > len(self._radii):
            more = slots + slots // 4 - len(self._radii)
            self._centres = np.pad(self._centres, ((0, more), (0, 0)))
            self._groups = np.pad(self._groups, (0, more))
            self._radii = np.pad(self._radii, (0, more), constant_values=np.nan)
            self._floors = np.pad(self._floors, (0, more), constant_values=np.nan)

    def prepare(self, probes: Floats) -> int:
        rows = probes[: max(PRODUCT_CELLS // (self._used + 1), FEWEST_ROWS)]
        self._make_room(self._used + len(rows))
        self._expected = self._as_centres(rows)
        vectors = self._as_probes(self._expected)
        self._closeness = vectors @ self._centres[: self._used + len(rows)].T
        self._among_expected = vectors @ self._expected.T
        return len(rows)

    def add(self, group: int, centre: Floats, row: int) -> None:
        slot = self._slots[group] = self._free.pop() if self._free else self._used
        self._used = max(self._used, slot + 1)
        if row < 0:
            self._make_room(self._used)
            self._centres[slot] = self._as_centres(centre[None])
        else:
            self._centres[slot] = self._expected[row]
            self._closeness[row:, slot] = self._among_expected[row:, row]
        self._groups[slot] = group
        self.widen(group, 0.0)

    def widen(self, group: int, radius: float) -> None:
        self._radii[self._slots[group]] = radius / self._eps
        self._floors[self._slots[group]] = (1 + radius / self._eps) ** 2 * (-WIDER / 2)

    def remove(self, group: int) -> None:
        self._free.append(slot := self._slots.pop(group))
        self._radii[slot] = self._floors[slot] = np.nan

    def _closeness_to(self, probe: Floats, row: int) -> Singles:
        if row < 0:
            vector: Singles = self._as_probes(self._as_centres(probe[None]))[0]
            return self._centres[: self._used] @ vector
        return self._closeness[row, : self._used]

    def search(self, probe: Floats, row: int, reach: float) -> Ints:
        floors: NDArray[np.floating] = self._floors[: self._used]
        if reach > self._eps * (1 + 1e-8):
            floors = (min(reach / self._eps, 1e19) + self._radii[: self._used]) ** 2 * (-WIDER / 2)
        return self._groups[(self._closeness_to(probe, row) >= floors).nonzero()[0]]

    def nearest(self, probe: Floats, row: int, count: int) -> Ints:
        live = np.flatnonzero(~np.isnan(self._radii[: self._used]))
        if len(live) > count:
            live = live[np.argpartition(self._closeness_to(probe, row)[live], -count)[-count:]]
        return self._groups[live]
