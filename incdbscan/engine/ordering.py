"""An order in which the rows of one step follow each other in space, so that they find the tables cached.

A step's outcome depends on the order in which its points arrive, but not on that in which they are clustered.
"""

import functools

import numpy as np

from incdbscan.engine.arrays import NO_INTS, Floats, Ints
from incdbscan.engine.kernels.state import WIDE

FEWEST_ROWS = 4096
MOST_BITS = 14  # of a cell's number on one axis
SAMPLE, OUTLIERS = 128, 2


@functools.cache
def _spread_bits(bits: int, gap: int) -> Ints:
    numbers = np.arange(1 << bits)
    return np.bitwise_or.reduce([(numbers >> bit & 1) << bit * gap for bit in range(bits)])


def morton_order(places: Floats, eps: float) -> Ints:
    """The rows along a Z-shaped curve through a grid, which repeats beyond the bulk of them."""
    rows, dimensions = places.shape
    row_bits = rows.bit_length()
    bits = min((63 - row_bits) // dimensions, MOST_BITS)
    sample = np.sort(places[:: rows // SAMPLE + 1], axis=0)
    lows, highs = sample[OUTLIERS], sample[-1 - OUTLIERS]
    cells_a_unit = 1 / max(eps / 4, (highs - lows).max() / (1 << bits))
    keys = np.arange(rows)
    for axis in range(dimensions):
        cells = ((places[:, axis] - lows[axis]) * cells_a_unit).clip(-(2.0**62), 2.0**62).astype(np.int64)
        keys |= _spread_bits(bits, dimensions)[cells & (1 << bits) - 1] << row_bits + axis
    keys.sort()
    return keys & (1 << row_bits) - 1


def is_worth_ordering(places: Floats) -> bool:
    return len(places) >= FEWEST_ROWS and places.shape[1] <= WIDE


def clustering_order(places: Floats, codes: Ints, eps: float) -> Ints:
    """Empty where the rows stay as they are. A row must follow one whose id it takes over."""
    if not is_worth_ordering(places):
        return NO_INTS
    distinct = (codes[1:] > codes[:-1]).all() or np.diff(np.sort(codes)).all()
    return morton_order(places, eps) if distinct else NO_INTS
