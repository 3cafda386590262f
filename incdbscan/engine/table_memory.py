"""The memory behind one table. A large table is mapped, so that Linux can lengthen it without a copy."""

import contextlib
import ctypes
import mmap
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

CACHE_LINE = 64
SMALL_TABLE = 4096  # bytes; not worth aligning
LARGE_TABLE = 1 << 18
HUGE_PAGE = 1 << 21


def address_of(memory: NDArray[np.uint8]) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(memory.data))


def _allocate(size: int) -> NDArray[np.uint8]:
    if size < SMALL_TABLE:
        return np.zeros(size, np.uint8)
    padded = np.zeros(size + CACHE_LINE, np.uint8)
    start = -address_of(padded) % CACHE_LINE
    return padded[start : start + size]


def _mapped_size(size: int) -> int:
    """Whole huge pages are faster to reach and to move, so round up where that wastes little."""
    return size + -size % HUGE_PAGE if size >= 8 * HUGE_PAGE else size


def _map(size: int) -> mmap.mmap | None:
    pages = None
    if size >= LARGE_TABLE and sys.platform == "linux":
        with contextlib.suppress(OSError, AttributeError):  # not every build has huge pages
            pages = mmap.mmap(-1, _mapped_size(size), mmap.MAP_PRIVATE)
            pages.madvise(mmap.MADV_HUGEPAGE)
    return pages


class TableMemory:
    """`data` and `items` are two views of it. New bytes are zero."""

    __slots__ = ("_pages", "data", "items")

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._pages: mmap.mmap | None = None
        self.data: NDArray[np.uint8] = np.empty(0, np.uint8)
        self.items: NDArray[Any] = np.empty(0, dtype)

    def lengthen(self, length: int) -> None:
        dtype = self.items.dtype
        size = length * dtype.itemsize
        try:
            if not self._remap(size):
                self._move(size)
        finally:
            self.items = self.data.view(dtype)

    def _remap(self, size: int) -> bool:
        """It fails while anyone else holds a view, which must stay readable."""
        if self._pages is None:
            return False
        kept = len(self.data)
        del self.data, self.items
        with contextlib.suppress(BufferError, OSError):
            self._pages.resize(_mapped_size(size))
            kept = size
        self.data = np.frombuffer(self._pages, np.uint8, kept)
        return kept == size

    def _move(self, size: int) -> None:
        pages = _map(size)
        new = _allocate(size) if pages is None else np.frombuffer(pages, np.uint8, size)
        new[: len(self.data)] = self.data
        self._pages, self.data = pages, new
