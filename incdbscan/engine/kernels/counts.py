"""Neighbour counts, which decide what is core.

A count is a lower bound on the weight within eps, and exact for a point that is no core. Counting
stops at twice `min_samples`, and the counts of a dense group are not updated, so density costs nothing more.
"""

from incdbscan.engine.jit import LANES, add_to_lanes, below, count_lanes, first_lane, inline, kernel
from incdbscan.engine.kernels.containers import push
from incdbscan.engine.kernels.links import is_linked, leave_unlinked, link_once, mark_linked
from incdbscan.engine.kernels.scans import LARGE_GROUP, find_members, near_lanes
from incdbscan.engine.kernels.slabs import end_block, first_block
from incdbscan.engine.kernels.state import Engine, Group

LARGEST_COUNT = 1 << 30
SPARE_LINKS = 16


@inline
def count_cap(engine: Engine) -> int:
    """Far enough above `min_samples` that deletes seldom force a recount."""
    return 2 * engine.min_samples


@inline
def weight_of(engine: Engine, point: int) -> int:
    """More than `min_samples` would change no role, and could overflow a count."""
    return min(engine.point_table.weights[point], engine.min_samples) if engine.point_table.weighted else 1


@inline
def weight_in_lanes(engine: Engine, block: int, lanes: int) -> int:
    if not engine.point_table.weighted:
        return count_lanes(lanes)
    total = 0
    while lanes:
        total += weight_of(engine, engine.slabs.points[block * LANES + first_lane(lanes)])
        lanes &= lanes - 1
    return total


@kernel
def weight_near_probe(engine: Engine, group: Group, enough: int) -> int:
    """The weight of the group's members near the probe, or at least `enough` of it."""
    total = 0
    if group.size < LARGE_GROUP:
        for block in range(first_block(group), end_block(group)):
            total += weight_in_lanes(engine, block, near_lanes(engine, group, block))
            if total >= enough:
                break
    else:
        for index in range(find_members(engine, group, enough, False)):
            total += weight_of(engine, engine.found.items[index])
    return total


@inline
def queue_lanes(engine: Engine, block: int, lanes: int) -> None:
    while lanes:
        push(engine.step.to_recheck, engine.slabs.points[block * LANES + first_lane(lanes)])
        lanes &= lanes - 1


@inline
def shift_counts(engine: Engine, group: Group, amount: int) -> int:
    """Add to the counts near the probe, queue those that cross `min_samples`, and return the weight met."""
    counts, total = engine.slabs.counts, 0
    for block in range(first_block(group), end_block(group)):
        near = near_lanes(engine, group, block)
        were_short = below(counts, block * LANES, engine.min_samples)
        add_to_lanes(counts, block * LANES, near, amount, LARGEST_COUNT)
        queue_lanes(engine, block, were_short ^ below(counts, block * LANES, engine.min_samples))
        total += weight_in_lanes(engine, block, near)
    return total


@inline
def worth_a_link(engine: Engine, own: int, other: int) -> bool:
    lists, group = engine.links.lists, engine.groups[other]
    if is_linked(engine, other) or group.cores < group.size:
        return True
    return min(lists[own].length, lists[other].length) < count_cap(engine) + SPARE_LINKS


@kernel
def count_arrival(engine: Engine, own: int, weight: int) -> int:
    """Raise the counts around a point that will join group `own` at the probe, and return its own."""
    links = engine.links
    if links.enabled:
        mark_linked(engine, own)
    count = count_cap(engine) if engine.groups[own].dense else weight
    any_dense = False
    for hit in range(engine.hits.size):
        other = engine.hits.items[hit]
        if engine.groups[other].dense:
            any_dense = True
        elif links.enabled and count >= count_cap(engine) and not worth_a_link(engine, own, other):
            leave_unlinked(engine, own, other)
        else:
            met = shift_counts(engine, engine.groups[other], weight)
            count += met
            if links.enabled and met:
                link_once(engine, own, other)
    if any_dense and (links.enabled or count < count_cap(engine)):
        count = count_further(engine, own, count, True)
    return min(count, LARGEST_COUNT)


@kernel
def count_further(engine: Engine, own: int, count: int, dense_only: bool) -> int:
    """Add the hits' weight near the probe to `count`, until that reaches the cap."""
    links = engine.links
    for hit in range(engine.hits.size):
        other = engine.hits.items[hit]
        if dense_only and not engine.groups[other].dense:
            continue
        if count < count_cap(engine):
            met = weight_near_probe(engine, engine.groups[other], count_cap(engine) - count)
            count += met
            if links.enabled and met:
                link_once(engine, own, other)
        elif links.enabled:
            leave_unlinked(engine, own, other)
    return count


@kernel
def recount(engine: Engine, point: int) -> int:
    """Count afresh among the hits, for the point at the probe."""
    own = engine.points[point].group
    if engine.links.enabled:
        mark_linked(engine, own)
    count = min(count_further(engine, own, 0, False), LARGEST_COUNT)
    engine.slabs.counts[engine.points[point].slot] = count
    return count


@kernel
def count_departure(engine: Engine, weight: int) -> None:
    """Lower the counts around a point that has left the probe, and queue the cores that fall short."""
    for hit in range(engine.hits.size):
        group = engine.groups[engine.hits.items[hit]]
        if not group.dense:
            shift_counts(engine, group, -weight)


@kernel
def reset_counts(engine: Engine, group: Group) -> None:
    """The group is now too small to prove that its members are cores, so each is counted again."""
    group.dense = False
    for slot in range(group.start, group.start + group.size):
        engine.slabs.counts[slot] = 0
        push(engine.step.to_recheck, engine.slabs.points[slot])
