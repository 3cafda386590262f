"""The live points, by id and in order of arrival."""

import math

from incdbscan.engine.containers import NONE, push, take
from incdbscan.engine.jit import inline, kernel
from incdbscan.engine.ledger import remember, touch
from incdbscan.engine.state import ABSENT, NOISE, Engine

GOLDEN_RATIO = 0x9E3779B97F4A7C15 - (1 << 64)
RUN_BITS = 6


@inline
def bucket_of(engine: Engine, id: int) -> int:
    """Scatters runs of ids but keeps each run together, so ids that count up share cache lines."""
    mixed = (id >> RUN_BITS) * GOLDEN_RATIO
    mixed = (mixed ^ mixed >> 32) * GOLDEN_RATIO
    return (id + (mixed >> 32)) & (len(engine.roster.buckets) - 1)


@inline
def find_point(engine: Engine, id: int) -> int:
    point = engine.roster.buckets[bucket_of(engine, id)]
    while point != NONE and engine.points[point].id != id:
        point = engine.points[point].next_in_bucket
    return point


@inline
def file_by_id(engine: Engine, point: int) -> None:
    bucket = bucket_of(engine, engine.points[point].id)
    engine.points[point].next_in_bucket = engine.roster.buckets[bucket]
    engine.roster.buckets[bucket] = point


@kernel
def unfile(engine: Engine, number: int) -> None:
    """The point's id no longer leads to it."""
    point = engine.points[number]
    bucket = bucket_of(engine, point.id)
    earlier = engine.roster.buckets[bucket]
    if earlier == number:
        engine.roster.buckets[bucket] = point.next_in_bucket
        return
    while earlier != NONE and engine.points[earlier].next_in_bucket != number:
        earlier = engine.points[earlier].next_in_bucket
    if earlier != NONE:  # else a move has taken its id over
        engine.points[earlier].next_in_bucket = point.next_in_bucket


@kernel
def refile(engine: Engine) -> None:
    """Spread the points over the buckets that Python has added. The old ones are the front of the table."""
    roster = engine.roster
    for bucket in range(roster.buckets_filled, len(roster.buckets)):
        roster.buckets[bucket] = NONE
    for bucket in range(roster.buckets_filled):
        point, roster.buckets[bucket] = roster.buckets[bucket], NONE
        while point != NONE:
            following = engine.points[point].next_in_bucket
            file_by_id(engine, point)
            point = following
    roster.buckets_filled = len(roster.buckets)


@kernel
def dismiss(engine: Engine, number: int) -> None:
    """The point no longer counts as live, and will be removed before this step ends."""
    roster, point = engine.roster, engine.points[number]
    if point.leaving:
        return
    point.leaving = True
    push(engine.step.leaving, number)
    roster.size -= 1
    if point.older == NONE:
        roster.oldest = point.newer
    else:
        engine.points[point.older].newer = point.newer
    if point.newer == NONE:
        roster.newest = point.older
    else:
        engine.points[point.newer].older = point.older


@kernel
def take_over(engine: Engine, new: int, old: int) -> None:
    """A move: the new point carries on the old one's history, and the old one leaves unreported."""
    touch(engine, old)
    before, after = engine.points[old], engine.points[new]
    after.old_role, after.old_component = before.old_role, before.old_component
    before.old_role, before.old_component = ABSENT, NONE
    unfile(engine, old)
    dismiss(engine, old)


@inline
def enrol(engine: Engine, row: int) -> int:
    """A new point for a row of the batch: the newest, touched, and noise so far."""
    roster, batch = engine.roster, engine.batch
    number = take(roster.pool)
    point = engine.points[number]
    point.id, point.arrival, point.role = batch.ids[row], roster.arrivals, ABSENT
    remember(engine, number, NONE)
    point.role, point.core, point.reach = NOISE, NONE, math.inf
    point.next_border = point.previous_border = number
    point.leaving = point.was_witness = False
    if roster.weighted:
        roster.weights[number] = batch.weights[row] if len(batch.weights) else 1
    for axis in range(roster.given_dimensions):
        roster.given[number * roster.given_dimensions + axis] = batch.given[
            row * roster.given_dimensions + axis
        ]

    previous = find_point(engine, point.id)
    if previous != NONE:
        take_over(engine, number, previous)
    file_by_id(engine, number)
    point.older, point.newer = roster.newest, NONE
    if roster.newest == NONE:
        roster.oldest = number
    else:
        engine.points[roster.newest].newer = number
    roster.newest = number
    roster.arrivals += 1
    roster.size += 1
    return number
