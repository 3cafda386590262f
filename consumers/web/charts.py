"""What the charts of several pages need."""

import numpy as np
from numpy.typing import NDArray

from incdbscan.stream import Settings


def peaks(values: NDArray[np.floating], limit: int) -> NDArray[np.intp]:
    """At most `limit` ascending positions in a series: that of the greatest value in each stretch."""
    if len(values) <= limit:
        return np.arange(len(values))
    stretch = -(-len(values) // limit)
    starts = np.arange(0, len(values), stretch)
    padded = np.full(len(starts) * stretch, -np.inf)
    padded[: len(values)] = np.where(np.isnan(values), -np.inf, values)
    starts += padded.reshape(-1, stretch).argmax(axis=1)
    return starts


def coordinate_names(settings: Settings, widths: tuple[int, ...] | None) -> list[str]:
    """A name for each coordinate of a point: the features, oldest lag first."""
    return [
        f"{name}, {lag} earlier" if lag else name
        for lag in reversed(range(settings.lags))
        for name in settings.value_names(widths)
    ]
