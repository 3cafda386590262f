"""What the charts of every page are built from."""

import numpy as np
from numpy.typing import NDArray

from consumers.pipeline import Settings
from incdbscan.plotting.style import ACCENT, ALERT, MUTED, PALETTE, chart, literal, styled

__all__ = ["ACCENT", "ALERT", "MUTED", "PALETTE", "chart", "coordinate_names", "literal", "peaks", "styled"]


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


def coordinate_names(settings: Settings) -> list[str]:
    """A name for each coordinate of a point: the features, oldest lag first."""
    return [
        f"{name}, {lag} earlier" if lag else name
        for lag in reversed(range(settings.lags))
        for name in settings.features
    ]
