"""Kafka messages as columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from incdbscan import Ints
from incdbscan.stream import Rows, Times

Objects = NDArray[np.object_]


@dataclass(frozen=True)
class Messages:
    """Consumed messages of one topic, as columns of one length."""

    partitions: Ints
    offsets: Ints
    timestamps: Ints  # milliseconds since 1970; negative if there is none
    sizes: Ints  # of the values, in bytes
    keys: Objects  # bytes or None
    values: Objects  # bytes, or None for a tombstone
    objects: Objects  # the values as dicts, once the decoder has parsed them
    flaws: Objects  # why it could not

    @classmethod
    def of(
        cls,
        partitions: Iterable[int] = (),
        offsets: Iterable[int] = (),
        timestamps: Iterable[int] = (),
        keys: Iterable[bytes | None] = (),
        values: Sequence[bytes | None] = (),
    ) -> "Messages":
        sizes = [len(value) if value else 0 for value in values]
        return cls(
            np.fromiter(partitions, np.int64),
            np.fromiter(offsets, np.int64),
            np.fromiter(timestamps, np.int64),
            np.array(sizes, np.int64),
            np.fromiter(keys, object),
            np.fromiter(values, object),
            *np.empty((2, len(sizes)), object),
        )

    @classmethod
    def concat(cls, parts: Sequence["Messages"]) -> "Messages":
        return cls(*map(np.concatenate, zip(*(part._columns() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.offsets)

    def take(self, rows: Rows) -> "Messages":
        return Messages(*(column[rows] for column in self._columns()))

    @property
    def times(self) -> Times:
        """The timestamps in microseconds, NaT where there is none."""
        usable = (self.timestamps >= 0) & (self.timestamps < np.iinfo(np.int64).max // 1000)
        return np.where(usable, (self.timestamps * 1000).view("datetime64[us]"), np.datetime64("NaT", "us"))

    def _columns(self) -> tuple[Any, ...]:
        return tuple(vars(self).values())
