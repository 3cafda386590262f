"""A column of strings in Arrow's layout, which kernels can read and which is quick to make for one event."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from incdbscan.engine.arrays import NO_BYTES, NO_INTS, Ints

TEXT = pa.large_string()


class Texts(NamedTuple):
    """String `n` is the UTF-8 bytes `data[offsets[n]:offsets[n + 1]]`."""

    offsets: Ints
    data: NDArray[np.uint8]

    @classmethod
    def of(cls, strings: pa.Array) -> Self:
        """Null strings count as empty."""
        strings = strings.cast(TEXT)
        strings = strings.fill_null("") if strings.null_count else strings
        if not len(strings):
            return cls(np.zeros(1, np.int64), NO_BYTES)
        _, offsets, data = strings.buffers()
        return cls(
            np.frombuffer(offsets, np.int64, len(strings) + 1, 8 * strings.offset),
            np.frombuffer(data, np.uint8),
        )

    @classmethod
    def one(cls, string: str) -> Self:
        data = string.encode()
        return cls(np.array((0, len(data))), np.frombuffer(data, np.uint8))

    def to_arrow(self) -> pa.Array:
        return pa.Array.from_buffers(TEXT, len(self.offsets) - 1, [None, *map(pa.py_buffer, self)])

    def get(self, row: int) -> str:
        return str(self.data.data[self.offsets.item(row) : self.offsets.item(row + 1)], "utf-8")

    def order(self) -> NDArray[np.uint64]:
        found: NDArray[np.uint64] = pc.sort_indices(self.to_arrow()).to_numpy()
        return found

    def take(self, rows: NDArray[np.integer] | slice) -> Self:
        if not len(self.offsets):
            return self
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(len(self.offsets) - 1)
            return self._replace(offsets=self.offsets[start : stop + 1])
        return self.of(self.to_arrow().take(rows))


NO_TEXTS = Texts(NO_INTS, NO_BYTES)  # a column that is absent
