"""What the engine asks of an index outside the compiled code."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


class ExternalIndex(Protocol):
    """Holds each group as a ball around its centre. `row` is the probe's row in the batch, or negative."""

    def expect(self, places: Floats, start: int) -> int:
        """Get ready for the batch's rows from `start` on, and return the row before which to stop."""

    def add(self, group: int, centre: Floats, row: int) -> None: ...

    def widen(self, group: int, radius: float) -> None: ...

    def remove(self, group: int) -> None: ...

    def search(self, probe: Floats, row: int, reach: float) -> Ints:
        """Every group whose ball comes within `reach` of the probe, and perhaps others."""

    def nearest(self, probe: Floats, row: int, count: int) -> Ints:
        """Up to `count` groups that are likely to be the nearest."""
