"""The live points, by id, by arrival and by time. Nothing here depends on where they lie."""

from incdbscan.engine.jit import inline, kernel
from incdbscan.engine.kernels.containers import NONE, push, take
from incdbscan.engine.kernels.state import Engine, current_key
from incdbscan.engine.kernels.time_heap import add_time, remove_time

GOLDEN_RATIO = 0x9E3779B97F4A7C15 - (1 << 64)
RUN_BITS = 6


@inline
def bucket_of(engine: Engine, id: int) -> int:
    """Scatters runs of ids but keeps each run together, so ids that count up share cache lines."""
    mixed = (id >> RUN_BITS) * GOLDEN_RATIO
    mixed = (mixed ^ mixed >> 32) * GOLDEN_RATIO
    mask = engine.point_table.bucket_mask
    bucket = (id + (mixed >> 32)) & mask
    return bucket if bucket <= engine.point_table.last_bucket else bucket & mask >> 1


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
    if earlier != NONE:  # else it was taken out before
        engine.points[earlier].next_in_bucket = point.next_in_bucket


@inline
def use_new_buckets(engine: Engine) -> None:
    """Linear hashing: each bucket that Python has added splits an old one, so the rest are not touched."""
    table = engine.point_table
    while table.last_bucket + 1 < len(table.buckets):
        table.last_bucket += 1
        table.bucket_mask |= table.last_bucket
        old = table.last_bucket & table.bucket_mask >> 1
        point, table.buckets[old], table.buckets[table.last_bucket] = table.buckets[old], NONE, NONE
        while point != NONE:
            following = engine.points[point].next_in_bucket
            index_by_id(engine, point)
            point = following


@kernel
def mark_leaving(engine: Engine, number: int) -> None:
    """The point no longer counts as live, and waits in `step.leaving` to be removed from its cluster."""
    key, point = current_key(engine), engine.points[number]
    if point.leaving:
        return
    point.leaving = True
    push(engine.step.leaving, number)
    key.size -= 1
    engine.point_table.size -= 1
    if point.older == NONE:
        key.oldest = point.newer
    else:
        engine.points[point.older].newer = point.newer
    if point.newer == NONE:
        key.newest = point.older
    else:
        engine.points[point.newer].older = point.older
    if engine.window.timed:
        remove_time(engine, number)


@inline
def add_point(engine: Engine, id: int, time: int, replaced: int) -> int:
    """The current key's newest point, not clustered yet. It takes over the id of `replaced`, if any."""
    table, key = engine.point_table, current_key(engine)
    if replaced != NONE:
        unindex(engine, replaced)
        mark_leaving(engine, replaced)
    number = take(table.pool)
    point = engine.points[number]
    point.id, point.arrival, point.leaving = id, table.arrivals, False
    index_by_id(engine, number)
    point.older, point.newer = key.newest, NONE
    if key.newest == NONE:
        key.oldest = number
    else:
        engine.points[key.newest].newer = number
    key.newest = number
    key.size += 1
    table.size += 1
    table.arrivals += 1
    if engine.window.timed:
        add_time(engine, number, time)
    return number
