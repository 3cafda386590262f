"""Owns the kernels' memory. Kernels never allocate: they ask a pool for more, and Python grows its tables."""

import ctypes
import functools
from collections.abc import Callable, Collection, Mapping
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from incdbscan.engine.jit import Struct, stored_as
from incdbscan.engine.kernels.state import FANOUT
from incdbscan.engine.table_memory import TableMemory, address_of

SMALL_POOL = 4096  # rows; such a pool doubles, and a larger one grows by an eighth
LONG_LOG = 1 << 16  # rows
LARGEST_POOL = (1 << 31) // FANOUT - 1  # rows, entries and slots are all numbered in int32

Root = TypeVar("Root", bound=Struct)
Length = Callable[[Root, int], int]  # of a table, given its pool's rows

_getter = functools.cache(attrgetter)


def each_row(root: object, rows: int) -> int:
    return rows


class _TableType(NamedTuple):
    span: Callable[[Any], Any]
    dtype: np.dtype[Any]


@functools.cache
def _table_type(annotation: Any, path: str) -> _TableType:
    for name in path.split("."):
        annotation = annotation.__annotations__[name]
    return _TableType(attrgetter(path), np.dtype(stored_as(get_args(annotation)[0])))


class Storage(Generic[Root]):
    """A struct, and the arrays behind its tables. Pools and tables are named by their paths from it.

    New rows are zero, unless `blank_rows` has another value for their table.
    """

    def __init__(
        self,
        root: Root,
        tables: Mapping[str, Mapping[str, Length[Root]]],
        scratch_pools: Collection[str],
        first_rows: Mapping[str, int],
        blank_rows: Mapping[str, Any],
    ) -> None:
        self.root, self.address = root, ctypes.addressof(root)
        self._tables, self._scratch_pools = tables, scratch_pools
        self._first_rows, self._blank_rows = first_rows, blank_rows
        self._memory: dict[str, TableMemory] = {}

    @property
    def nbytes(self) -> int:
        return sum(len(memory.data) for memory in self._memory.values())

    def view(self, path: str) -> NDArray[Any]:
        """A table as an array, valid until the next growth."""
        if path in self._memory:
            return self._memory[path].items
        return np.empty(0, _table_type(type(self.root), path).dtype)

    def copy(self, path: str, length: int, width: int | None = None) -> NDArray[Any]:
        """The front of a table, in rows of `width` if given. As bytes it copies faster than by fields."""
        shape, count = (length, length) if width is None else ((length, width), length * width)
        if not count:
            return np.empty(shape, _table_type(type(self.root), path).dtype)
        memory = self._memory[path]
        dtype = memory.items.dtype
        return np.ndarray(shape, dtype, memory.data[: count * dtype.itemsize].copy())

    def lengthen(self, path: str, length: int) -> None:
        find_span, dtype = _table_type(type(self.root), path)
        span = find_span(self.root)
        if length > span.length:
            memory = self._memory[path] = self._memory.get(path) or TableMemory(dtype)
            memory.lengthen(length)
            if path in self._blank_rows:
                memory.items[span.length :] = self._blank_rows[path]
            span.address, span.length = address_of(memory.data), length

    def fit(self, name: str, rows: int = 0) -> None:
        """Make a pool's tables as long as its capacity asks, which is raised to `rows` if less."""
        pool = _getter(name)(self.root)
        if rows > pool.capacity and name in self._scratch_pools:
            rows *= 2  # a log may take all of a long call's output, and is freed afterwards
        elif rows > pool.capacity:
            if rows > LARGEST_POOL:
                raise MemoryError(f"a model or a stream holds at most about {LARGEST_POOL:,} points")
            spare = pool.capacity // 8 if pool.capacity > SMALL_POOL else pool.capacity
            rows = max(rows, min(pool.capacity + (spare or self._first_rows.get(name, 16)), LARGEST_POOL))
        rows = max(rows, pool.capacity)
        for path, length in self._tables[name].items():
            if items := length(self.root, rows):
                self.lengthen(path, items)
        pool.capacity = rows

    def grow(self) -> None:
        """Give every pool the room that a kernel asked for."""
        for name in self._tables:
            pool = _getter(name)(self.root)
            if pool.wanted > pool.capacity:
                self.fit(name, pool.wanted)

    def trim_scratch(self, live_points: int) -> None:
        """One large call must not leave its working space behind."""
        for name in self._scratch_pools:
            if _getter(name)(self.root).capacity > 4 * SMALL_POOL + live_points // 4:
                self._release(name)

    def hand_over(self, name: str, path: str, length: int) -> NDArray[Any]:
        """The front of a scratch pool's table. A long one is not copied: the pool starts afresh."""
        if length < LONG_LOG:
            return self.copy(path, length)
        log = self.view(path)[:length]
        self._release(name)
        return log

    def _release(self, name: str) -> None:
        pool = _getter(name)(self.root)
        pool.used = pool.capacity = pool.wanted = 0
        for path in self._tables[name]:
            self._memory.pop(path, None)
            _table_type(type(self.root), path).span(self.root).length = 0
