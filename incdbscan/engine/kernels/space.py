"""Distances from the probe. Every index decides by `block_distances`, so all of them round alike."""

import math

from incdbscan.engine.jit import (
    LANES,
    Lanes,
    Table,
    added_up,
    block_of,
    call_back,
    first_lane,
    inline,
    kernel,
    lane,
    lane_of,
    largest,
    load,
    maximum,
    power,
    spread,
    tail,
    with_lane,
)
from incdbscan.engine.kernels.containers import NONE
from incdbscan.engine.kernels.state import (
    ASK_DISTANCE,
    CHEBYSHEV,
    CUSTOM,
    EUCLIDEAN,
    MANHATTAN,
    MINKOWSKI,
    Engine,
    Space,
)

LARGEST_MULTIPLIED_EXPONENT = 8  # `Metric` must raise eps to the power in the same way


@inline
def ask(space: Space, request: int, subject: int) -> float:
    return call_back(space.callback, request, subject)


@inline
def add_axis(space: Space, norm: int, total: Lanes, difference: Lanes) -> Lanes:
    if norm == EUCLIDEAN:
        return total + difference * difference
    length = maximum(difference, spread(0.0) - difference)
    if norm == MANHATTAN:
        return total + length
    if norm == CHEBYSHEV:
        return maximum(total, length)
    return total + raise_to_exponent(space, length * spread(space.scale))


@kernel
def raise_to_exponent(space: Space, length: Lanes) -> Lanes:
    whole = int(space.exponent)
    if whole != space.exponent or whole > LARGEST_MULTIPLIED_EXPONENT:
        return power(length, space.exponent)
    product = length
    for _ in range(1, whole):
        product = product * length
    return product


@kernel
def take_root(space: Space, distance: float) -> float:
    """A distance in which the triangle inequality holds."""
    if space.norm == EUCLIDEAN:
        return math.sqrt(distance)
    if space.norm == MINKOWSKI:
        return math.pow(distance, 1 / space.exponent) / space.scale
    return distance


@inline
def sum_axes(space: Space, norm: int, dimensions: int, places: Table[float], block: int) -> Lanes:
    total = spread(0.0)
    for axis in range(dimensions):
        coordinates = load(places, (block * dimensions + axis) * LANES)
        total = add_axis(space, norm, total, coordinates - spread(space.probe[axis]))
    return total


@inline
def sum_wide_axes(space: Space, norm: int, place: Table[float]) -> float:
    """For one place, with the lanes running over its axes."""
    parts, whole = spread(0.0), block_of(space.dimensions) * LANES
    for axis in range(0, whole, LANES):
        parts = add_axis(space, norm, parts, load(place, axis) - load(space.probe, axis))
    total = spread(largest(parts) if norm == CHEBYSHEV else added_up(parts))
    for axis in range(whole, space.dimensions):
        total = add_axis(space, norm, total, spread(place[axis] - space.probe[axis]))
    return lane(total, 0)


@inline
def sum_lanes(space: Space, norm: int, places: Table[float], block: int, wanted: int) -> Lanes:
    if not space.wide:
        return sum_axes(space, norm, space.dimensions, places, block)
    totals = spread(math.inf)
    while wanted:
        place = tail(places, (block * LANES + first_lane(wanted)) * space.dimensions)
        totals = with_lane(totals, first_lane(wanted), sum_wide_axes(space, norm, place))
        wanted &= wanted - 1
    return totals


@kernel
def sum_any_axes(space: Space, places: Table[float], block: int, wanted: int) -> Lanes:
    if space.norm == EUCLIDEAN:
        return sum_lanes(space, EUCLIDEAN, places, block, wanted)
    return sum_lanes(space, space.norm, places, block, wanted)


@inline
def block_distances(space: Space, places: Table[float], block: int, wanted: int) -> Lanes:
    """From the probe to a block of places. Only the `wanted` lanes mean anything."""
    # Constants let the compiler unroll the plane and the sphere, the commonest spaces.
    if space.euclidean_dimensions == 2:
        return sum_axes(space, EUCLIDEAN, 2, places, block)
    if space.euclidean_dimensions == 3:
        return sum_axes(space, EUCLIDEAN, 3, places, block)
    return sum_any_axes(space, places, block, wanted)


@inline
def coordinate_index(space: Space, slot: int, axis: int) -> int:
    if space.wide:
        return slot * space.dimensions + axis
    return (block_of(slot) * space.dimensions + axis) * LANES + lane_of(slot)


@inline
def distance_in(space: Space, places: Table[float], slot: int) -> float:
    return lane(block_distances(space, places, block_of(slot), 1 << lane_of(slot)), lane_of(slot))


@kernel
def distance_to(engine: Engine, slot: int) -> float:
    if engine.space.norm == CUSTOM:
        return ask(engine.space, ASK_DISTANCE, engine.slabs.points[slot])
    return distance_in(engine.space, engine.slabs.places, slot)


@inline
def aim_at(space: Space, places: Table[float], slot: int) -> None:
    space.probe_row = NONE
    for axis in range(space.dimensions):
        space.probe[axis] = places[coordinate_index(space, slot, axis)]


@inline
def aim_at_row(space: Space, rows: Table[float], row: int) -> None:
    space.probe_row = row
    for axis in range(space.dimensions):
        space.probe[axis] = rows[row * space.dimensions + axis]


@inline
def store_probe(space: Space, places: Table[float], slot: int) -> None:
    for axis in range(space.dimensions):
        places[coordinate_index(space, slot, axis)] = space.probe[axis]
