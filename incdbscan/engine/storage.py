"""Owns the engine's memory. Kernels never allocate: they ask a pool for more, and Python grows its tables."""

import ctypes
import functools
from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from incdbscan.engine.jit import LANES, stored_as
from incdbscan.engine.kernels.containers import NONE
from incdbscan.engine.kernels.state import FANOUT, OVERSHOOT, SLAB_CLASSES, Engine

CACHE_LINE = 64
SMALL_TABLE = 4096  # bytes; not worth aligning
SMALL_POOL = 4096  # rows; such a pool doubles, and a larger one grows by an eighth
DEEPEST_TREE = 32
LARGEST_POOL = (1 << 31) // FANOUT - 1  # rows, entries and slots are all numbered in int32

Length = Callable[[Engine, int], int]


def _rows(engine: Engine, rows: int) -> int:
    return rows


def _lanes(engine: Engine, rows: int) -> int:
    return rows * LANES


def _walk(engine: Engine, rows: int) -> int:
    return min(rows, DEEPEST_TREE) * FANOUT


# For each pool, its tables and how long they are for so many rows.
TABLES: dict[str, dict[str, Length]] = {
    "point_table.pool": {
        "point_table.pool.returned.items": _rows,
        "points": _rows,
        "point_table.buckets": lambda engine, rows: 1 << rows.bit_length(),
        "point_table.weights": lambda engine, rows: rows * engine.point_table.weighted,
        "point_table.given": lambda engine, rows: rows * engine.point_table.given_dimensions,
        "window.times": lambda engine, rows: rows * engine.window.timed,
        "trees.point_entries": _rows,
        "step.leaving.items": _rows,
        "step.to_recheck.items": _rows,
        "step.touched.items": _rows,
        "found.items": _rows,
        "nearest.entries": lambda engine, rows: min(rows, engine.min_samples) + 1,
    },
    "group_pool": {
        "group_pool.returned.items": _rows,
        "groups": _rows,
        "centres": lambda engine, rows: -(-rows // LANES) * LANES * engine.space.dimensions,
        "branches": _rows,
        "visits": lambda engine, rows: rows + 1,
        "walked.items": _rows,
        "hits.items": _rows,
        "step.cut_off.items": _rows,
        "step.moved.items": _rows,
        "links.lists": lambda engine, rows: rows * engine.links.enabled,
    },
    "slabs.pool": {
        "slabs.places": lambda engine, rows: rows * LANES * engine.space.dimensions,
        "slabs.counts": _lanes,
        "slabs.points": _lanes,
        "slabs.core_lanes": _rows,
    },
    "trees.pool": {
        "trees.pool.returned.items": _rows,
        "trees.nodes": _rows,
        "trees.children": lambda engine, rows: rows * FANOUT,
        "trees.boxes": lambda engine, rows: rows * FANOUT * 2 * engine.space.dimensions,
        "trees.queue": lambda engine, rows: rows * (FANOUT + 1) + OVERSHOOT,
        "trees.group_walk.pending": _walk,
        "trees.point_walk.pending": _walk,
        "trees.order": lambda engine, rows: FANOUT,
    },
    "component_pool": {
        "component_pool.returned.items": _rows,
        "components": _rows,
        "step.components.items": _rows,
    },
    "links.pool": {"links.pool.returned.items": _rows, "links.links": lambda engine, rows: 2 * rows},
    "window.pool": {"window.heap.entries": _rows},
    "overlap_pool": {"overlaps": _rows},
    "sort_pool": {"sorted": _rows},
    "change_pool": {"changes": _rows},
    "event_pool": {"events": _rows},
}
# A model may stay tiny, so pools with large rows start small; but each growth costs it as much as a call.
FIRST_ROWS = {"trees.pool": 3, "slabs.pool": 4, "component_pool": 8, "event_pool": 4}
SCRATCH_POOLS = ("overlap_pool", "sort_pool", "change_pool", "event_pool")
_POOLS = {name: attrgetter(name) for name in TABLES}


class _Layout(NamedTuple):
    span: Callable[[Engine], Any]
    dtype: np.dtype[Any]


@functools.cache
def _layout(path: str) -> _Layout:
    annotation: Any = Engine
    for name in path.split("."):
        annotation = annotation.__annotations__[name]
    return _Layout(attrgetter(path), np.dtype(stored_as(get_args(annotation)[0])))


def _allocate(size: int) -> NDArray[np.uint8]:
    if size < SMALL_TABLE:
        return np.zeros(size, np.uint8)
    padded = np.zeros(size + CACHE_LINE, np.uint8)
    start = -_address(padded) % CACHE_LINE
    return padded[start : start + size]


def _address(memory: NDArray[np.uint8]) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(memory.data))


class Storage:
    """An `Engine`, and the arrays behind its tables."""

    def __init__(self) -> None:
        self.engine = Engine()
        self.address = ctypes.addressof(self.engine)
        self._memory: dict[str, NDArray[np.uint8]] = {}
        for path, length in (("slabs.first_free", SLAB_CLASSES), ("point_table.buckets", 1)):
            self.lengthen(path, length)
            self.view(path)[:] = NONE

    @property
    def nbytes(self) -> int:
        return sum(map(len, self._memory.values()))

    def view(self, path: str) -> NDArray[Any]:
        """A table as an array, valid until the next growth."""
        dtype = _layout(path).dtype
        return self._memory[path].view(dtype) if path in self._memory else np.empty(0, dtype)

    def copy(self, path: str, length: int) -> NDArray[Any]:
        """The front of a table. Copying it as bytes is several times faster than by fields."""
        dtype = _layout(path).dtype
        return (
            np.ndarray(length, dtype, self._memory[path][: length * dtype.itemsize].copy())
            if length
            else np.empty(0, dtype)
        )

    def lengthen(self, path: str, length: int) -> None:
        layout, old = _layout(path), self._memory.get(path, ())
        if length * layout.dtype.itemsize > len(old):
            new = self._memory[path] = _allocate(length * layout.dtype.itemsize)
            if len(old):
                new[: len(old)] = old
            span = layout.span(self.engine)
            span.address, span.length = _address(new), length

    def fit(self, name: str, rows: int = 0) -> None:
        """Make a pool's tables as long as its capacity asks, which is raised to `rows` if less."""
        pool = _POOLS[name](self.engine)
        if rows > pool.capacity:
            if rows > LARGEST_POOL:
                raise MemoryError(f"a model holds at most about {LARGEST_POOL:,} points")
            spare = (
                pool.capacity // 8
                if pool.capacity > SMALL_POOL
                else pool.capacity or FIRST_ROWS.get(name, 16)
            )
            rows = max(rows, min(pool.capacity + spare, LARGEST_POOL))
        rows = max(rows, pool.capacity)
        for path, length in TABLES[name].items():
            if items := length(self.engine, rows):
                self.lengthen(path, items)
        pool.capacity = rows

    def grow(self) -> None:
        """Give every pool the room that a kernel asked for."""
        for name, find in _POOLS.items():
            pool = find(self.engine)
            if pool.wanted > pool.capacity:
                # A log may take all of a long call's output, so it doubles; it is freed afterwards.
                self.fit(name, pool.wanted * (2 if name in SCRATCH_POOLS else 1))

    def release(self, name: str) -> None:
        """Free the tables of a pool that is no longer in use."""
        pool = _POOLS[name](self.engine)
        pool.used = pool.capacity = pool.wanted = pool.returned.size = 0
        for path in TABLES[name]:
            self._memory.pop(path, None)
            _layout(path).span(self.engine).length = 0

    def trim_scratch(self) -> None:
        """One large call must not leave its working space behind."""
        for name in SCRATCH_POOLS:
            if _POOLS[name](self.engine).capacity > 4 * SMALL_POOL + self.engine.point_table.size // 4:
                self.release(name)
