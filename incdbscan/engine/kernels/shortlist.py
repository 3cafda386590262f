"""From one row of the brute index's product to the groups that the engine must look at.

A slot's grid cell is its centre in whole steps on each axis, modulo 2**16. It has all axes at a quarter of
the bytes, and wrapping only shortens distances, so it rules out most of what the product lets through.
"""

import math

from incdbscan.engine.jit import (
    LANES,
    Float32,
    Int16,
    Table,
    at_most,
    entry,
    first_lane,
    load,
    load_singles,
    prefetch,
    spread,
    tail,
    wrapped_squared_distance,
)
from incdbscan.engine.kernels.state import PREFETCHED

WIDER = 1 + 1e-5
AXES_A_CACHE_LINE = 32


@entry
def list_within(squares: Table[Float32], radii: Table[float], reach: float, slots: Table[int]) -> int:
    """List the slots whose ball may come within reach, and return how many. There are whole blocks."""
    count = 0
    for first in range(0, len(squares), LANES):
        bounds = load(radii, first) + spread(reach)
        near = at_most(load_singles(squares, first), bounds * bounds * spread(WIDER))
        while near:
            slots[count] = first + first_lane(near)
            count += 1
            near &= near - 1
    return count


@entry
def recheck(
    cells: Table[Int16],
    probe: Table[Int16],
    steps: float,
    radii: Table[float],
    reach: float,
    slots: Table[int],
) -> int:
    """Keep the slots that the grid does not rule out, the nearest first, and count them. Eps has `steps`."""
    dimensions, kept, least = len(probe), 0, math.inf
    rounding = math.sqrt(dimensions)  # less than a step on each axis
    for index in range(len(slots)):
        upcoming = slots[min(index + PREFETCHED, len(slots) - 1)]
        for axis in range(0, dimensions, AXES_A_CACHE_LINE):
            prefetch(cells, upcoming * dimensions + axis)
        slot = slots[index]
        bound = (reach + radii[slot]) * steps * WIDER + rounding
        square = wrapped_squared_distance(tail(cells, slot * dimensions), probe)
        if square <= bound * bound:
            slots[kept] = slot
            if square < least:
                least, slots[kept], slots[0] = square, slots[0], slot
            kept += 1
    return kept
