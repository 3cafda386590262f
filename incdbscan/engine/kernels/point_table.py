"""The live points, by id and in order of arrival."""

import math

from incdbscan.engine.jit import inline, kernel
from incdbscan.engine.kernels.containers import NONE, push, take
from incdbscan.engine.kernels.state import ABSENT, NOISE, Engine
from incdbscan.engine.kernels.step_delta import remember, touch

GOLDEN_RATIO = 0x9E3779B97F4A7C15 - (1 << 64)
RUN_BITS = 6


@inline
def bucket_of(engine: Engine, id: int) -> int:
    """Scatters runs of ids but keeps each run together, so ids that count up share cache lines."""
    mixed = (id >> RUN_BITS) * GOLDEN_RATIO
    mixed = (mixed ^ mixed >> 32) * GOLDEN_RATIO
    return (id + (mixed >> 32)) & (len(engine.point_table.buckets) - 1)


@inline
def find_point(engine: Engine, id: int) -> int:
    point = engine.point_table.buckets[bucket_of(engine, id)]
    while point != NONE and engine.points[point].id != id:
        point = engine.points[point].next_in_bucket
    return point


@inline
def index_by_id(engine: Engine, point: int) -> None:
    bucket = bucket_of(engine, engine.points[point].id)
    engine.points[point].next_in_bucket = engine.point_table.buckets[bucket]
    engine.point_table.buckets[bucket] = point


@kernel
def unindex(engine: Engine, number: int) -> None:
    """The point's id no longer leads to it."""
    point = engine.points[number]
    bucket = bucket_of(engine, point.id)
    earlier = engine.point_table.buckets[bucket]
    if earlier == number:
        engine.point_table.buckets[bucket] = point.next_in_bucket
        return
    while earlier != NONE and engine.points[earlier].next_in_bucket != number:
        earlier = engine.points[earlier].next_in_bucket
    if earlier != NONE:  # else a move has taken its id over
        engine.points[earlier].next_in_bucket = point.next_in_bucket


@kernel
def rehash(engine: Engine) -> None:
    """Spread the points over the buckets that Python has added. The old ones are the front of the table."""
    point_table = engine.point_table
    for bucket in range(point_table.buckets_filled, len(point_table.buckets)):
        point_table.buckets[bucket] = NONE
    for bucket in range(point_table.buckets_filled):
        point, point_table.buckets[bucket] = point_table.buckets[bucket], NONE
        while point != NONE:
            following = engine.points[point].next_in_bucket
            index_by_id(engine, point)
            point = following
    point_table.buckets_filled = len(point_table.buckets)


@kernel
def mark_leaving(engine: Engine, number: int) -> None:
    """The point no longer counts as live, and will be removed before this step ends."""
    point_table, point = engine.point_table, engine.points[number]
    if point.leaving:
        return
    point.leaving = True
    push(engine.step.leaving, number)
    point_table.size -= 1
    if point.older == NONE:
        point_table.oldest = point.newer
    else:
        engine.points[point.older].newer = point.newer
    if point.newer == NONE:
        point_table.newest = point.older
    else:
        engine.points[point.newer].older = point.older


@kernel
def take_over(engine: Engine, new: int, old: int) -> None:
    """A move: the new point carries on the old one's history, and the old one leaves unreported."""
    touch(engine, old)
    before, after = engine.points[old], engine.points[new]
    after.old_role, after.old_component = before.old_role, before.old_component
    before.old_role, before.old_component = ABSENT, NONE
    unindex(engine, old)
    mark_leaving(engine, old)


@inline
def add_point(engine: Engine, row: int) -> int:
    """A new point for a row of the batch: the newest, touched, and noise so far."""
    point_table, batch = engine.point_table, engine.batch
    number = take(point_table.pool)
    point = engine.points[number]
    point.id, point.arrival, point.role = batch.ids[row], point_table.arrivals, ABSENT
    remember(engine, number, NONE)
    point.role, point.core, point.reach = NOISE, NONE, math.inf
    point.next_border = point.previous_border = number
    point.leaving = point.was_witness = False
    if point_table.weighted:
        point_table.weights[number] = batch.weights[row] if len(batch.weights) else 1
    for axis in range(point_table.given_dimensions):
        point_table.given[number * point_table.given_dimensions + axis] = batch.given[
            row * point_table.given_dimensions + axis
        ]

    previous = find_point(engine, point.id)
    if previous != NONE:
        take_over(engine, number, previous)
    index_by_id(engine, number)
    point.older, point.newer = point_table.newest, NONE
    if point_table.newest == NONE:
        point_table.oldest = number
    else:
        engine.points[point_table.newest].newer = number
    point_table.newest = number
    point_table.arrivals += 1
    point_table.size += 1
    return number
