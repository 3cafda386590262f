"""What the charts of every page are built from."""

import numpy as np
from numpy.typing import NDArray

from incdbscan.plotting.style import ACCENT, ALERT, MUTED, PALETTE, chart, literal, styled

__all__ = ["ACCENT", "ALERT", "MUTED", "PALETTE", "chart", "literal", "peaks", "styled"]


def peaks(values: NDArray[np.floating], limit: int) -> NDArray[np.intp]:
    """At most `limit` ascending positions in a series: that of the greatest value in each stretch."""
    if len(values) <= limit:
        return np.arange(len(values))
    stretch = -(-len(values) // limit)
    starts = np.arange(0, len(values), stretch)
    padded = np.full(len(starts) * stretch, -np.inf)
    padded[: len(values)] = np.where(np.isnan(values), -np.inf, values)
    return starts + padded.reshape(-1, stretch).argmax(axis=1)
