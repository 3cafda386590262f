"""What the engine asks of an index outside the compiled code."""

from typing import Protocol

from incdbscan.engine.arrays import Floats, Ints


class ExternalIndex(Protocol):
    """Holds each group as a ball around its centre. `row` is one of the prepared probes, or is negative."""

    def __len__(self) -> int: ...

    def prepare(self, probes: Floats) -> int:
        """Get ready for as many of the coming probes as suits, and return their number."""

    def add(self, group: int, centre: Floats, row: int) -> None: ...

    def widen(self, group: int, radius: float) -> None: ...

    def remove(self, group: int) -> None: ...

    def search(self, probe: Floats, row: int, reach: float) -> Ints:
        """Every group whose ball comes within `reach` of the probe, and perhaps others."""

    def nearest(self, probe: Floats, row: int, count: int) -> Ints:
        """A few groups that are likely to include the `count` nearest."""
