"""Euclidean candidates from one float32 matrix product for many rows. The engine rechecks them in float64."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from incdbscan.engine.arrays import Floats, Ints
from incdbscan.engine.indexes.projection import (
    LARGEST_SAMPLE,
    PRODUCT_NANOSECONDS,
    SAMPLE_PROBES,
    Projection,
    Singles,
    as_probes,
    fit_projection,
)
from incdbscan.engine.jit import LANES, SHORT_LANES
from incdbscan.engine.kernels.shortlist import list_within, recheck

# A product over few axes waits on memory, so it should fit in the cache. One over many gains from more rows.
CELLS_AN_AXIS, FEWEST_CELLS, MOST_CELLS = 32_000, 2_000_000, 8_000_000
FEWEST_ROWS = 16
GRID_STEPS = 64  # on each axis, at least, between two places that lie eps apart on a diagonal
FARTHEST_STEP = 2.0**62
SHORTEST_REACH = 1e-9  # its square is far above what float32 loses to underflow
MOST_PATIENCE = 32  # searches take up to so many times as long as the fits between them
SAMPLE_STRIDE = 32
NEAREST_SURPLUS = 8  # the order along a few axes is only roughly the true one


class _Probes(NamedTuple):
    """Each has a row for each probe."""

    centres: Singles
    cells: NDArray[np.int16]
    to_slots: Singles  # squared distances
    to_probes: Singles


class BruteIndex:
    """Each group has a slot, with its projected centre and its cell of a grid. Distances are over eps."""

    def __init__(self, dimensions: int, eps: float, centres_of: Callable[[Ints], Floats]) -> None:
        self._dimensions, self._eps, self._centres_of = dimensions, eps, centres_of
        # A power of two, so that a place's cell has no rounding error.
        self._grid_scale = 2.0 ** math.ceil(math.log2(GRID_STEPS * math.sqrt(dimensions) / eps))
        self._recheck_nanoseconds = 10 + dimensions / 8
        self._projection: Projection | None = None
        self._centres: Singles = np.zeros((dimensions + 2, 0), np.float32)  # [axis, slot]
        self._cells = np.zeros((0, dimensions + -dimensions % SHORT_LANES), np.int16)
        self._radii: Floats = np.zeros(0)  # NaN in a free slot
        self._groups: Ints = np.zeros(0, np.int64)
        self._product: Singles = np.zeros(0, np.float32)  # kept, as fresh memory is slow to write
        self._slots: dict[int, int] = {}  # by group
        self._free: list[int] = []
        self._used = 0
        self._reaches = deque([1.0], SAMPLE_PROBES)  # of the last searches; scores look far beyond eps
        self._nanoseconds_since_fit, self._patience = 0.0, 1

    def __len__(self) -> int:
        return len(self._slots)

    def _make_room(self, slots: int) -> int:
        """Returns that number of slots in whole blocks."""
        slots += -slots % LANES
        if slots > len(self._radii):
            more = slots + slots // 4 - len(self._radii)
            self._centres = np.pad(self._centres, ((0, 0), (0, more)))
            self._cells = np.pad(self._cells, ((0, more), (0, 0)))
            self._groups = np.pad(self._groups, (0, more))
            self._radii = np.pad(self._radii, (0, more), constant_values=np.nan)
        return slots

    def _refit_if_due(self) -> None:
        """Due by the work done since the last fit, so it comes sooner when the projection has gone stale."""
        fit_nanoseconds = self._dimensions * (8 * len(self) + 60 * min(len(self), LARGEST_SAMPLE)) + 1e6
        if not len(self) or self._nanoseconds_since_fit < self._patience * fit_nanoseconds:
            return
        live = np.flatnonzero(self._radii >= 0)
        sample = self._centres_of(self._groups[np.random.default_rng(0).permutation(live)[:LARGEST_SAMPLE]])
        self._projection = projection = fit_projection(
            sample, self._eps, len(live), self._reaches, self._recheck_nanoseconds
        )
        self._nanoseconds_since_fit = 0.0
        self._patience = MOST_PATIENCE if projection.axes is None else min(2 * self._patience, MOST_PATIENCE)
        self._centres = np.zeros((projection.width, len(self._radii)), np.float32)
        for slots in np.array_split(live, len(live) // 128 + 1):
            self._centres[:, slots] = projection.as_centres(self._centres_of(self._groups[slots])).T

    def _encode(self, places: Floats) -> tuple[Singles, NDArray[np.int16]]:
        self._projection = self._projection or Projection(self._eps, np.median(places, axis=0))
        farthest = FARTHEST_STEP / self._grid_scale
        steps = np.floor(places.clip(-farthest, farthest) * self._grid_scale)
        cells = np.zeros((len(places), self._cells.shape[1]), np.int16)
        cells[:, : self._dimensions] = steps.astype(np.int64)  # which wraps
        return self._projection.as_centres(places), cells

    def _measure(self, places: Floats, memory: Singles | None = None) -> _Probes:
        slots = self._make_room(self._used + len(places))
        out = None if memory is None else memory[: len(places) * slots].reshape(-1, slots)
        centres, cells = self._encode(places)
        probes = as_probes(centres)
        self._nanoseconds_since_fit += probes.size * slots * PRODUCT_NANOSECONDS
        return _Probes(centres, cells, np.matmul(probes, self._centres[:, :slots], out), probes @ centres.T)

    def prepare(self, probes: Floats) -> int:
        self._refit_if_due()
        most_cells = min(max(CELLS_AN_AXIS * len(self._centres), FEWEST_CELLS), MOST_CELLS)
        rows = min(len(probes), max(most_cells // (self._used + 1), FEWEST_ROWS))
        if (cells := rows * (self._used + rows + LANES)) > len(self._product):
            self._product = np.empty(cells + cells // 4, np.float32)
        self._prepared = self._measure(probes[:rows], self._product)
        return rows

    def add(self, group: int, centre: Floats, row: int) -> None:
        slot = self._slots[group] = self._free.pop() if self._free else self._used
        self._used = max(self._used, slot + 1)
        if row < 0:
            self._make_room(self._used)
            (self._centres[:, slot],), (self._cells[slot],) = self._encode(centre[None])
        else:
            centres, cells, to_slots, to_probes = self._prepared
            self._centres[:, slot], self._cells[slot] = centres[row], cells[row]
            to_slots[row:, slot] = to_probes[row:, row]
        self._groups[slot], self._radii[slot] = group, 0.0

    def widen(self, group: int, radius: float) -> None:
        self._radii[self._slots[group]] = radius / self._eps

    def remove(self, group: int) -> None:
        self._free.append(slot := self._slots.pop(group))
        self._radii[slot] = np.nan

    def _look_up(self, probe: Floats, row: int) -> tuple[Singles, NDArray[np.int16]]:
        """The probe's squared distance to each slot, and its cell."""
        probes, row = (self._measure(probe[None]), 0) if row < 0 else (self._prepared, row)
        return probes.to_slots[row], probes.cells[row]

    def _slots_within(self, squares: Singles, reach: float) -> Ints:
        slots = np.empty(len(squares), np.int64)
        return slots[: list_within(squares, self._radii, reach, slots)]

    def search(self, probe: Floats, row: int, reach: float) -> Ints:
        (squares, cell), reach = self._look_up(probe, row), max(reach / self._eps, SHORTEST_REACH)
        slots = self._slots_within(squares, reach)
        self._nanoseconds_since_fit += len(slots) * self._recheck_nanoseconds
        self._reaches.append(reach)
        steps = self._eps * self._grid_scale
        kept = recheck(self._cells.ravel(), cell, steps, self._radii, reach, slots)
        return self._groups[slots[:kept]]

    def nearest(self, probe: Floats, row: int, count: int) -> Ints:
        """Ranking all slots would be slow, so a sample of them gives a bound first."""
        squares, count = self._look_up(probe, row)[0], count * NEAREST_SURPLUS
        sample = squares[::SAMPLE_STRIDE][self._radii[: len(squares) : SAMPLE_STRIDE] >= 0]
        rank = count // SAMPLE_STRIDE + 2
        reach = math.sqrt(max(np.partition(sample, rank)[rank], 0)) if rank < len(sample) else math.inf
        slots = self._slots_within(squares, reach)
        if len(slots) > count:
            slots = slots[np.argpartition(squares[slots], count)[:count]]
        return self._groups[slots]
