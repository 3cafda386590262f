"""Groups of points that are all neighbours of each other."""

import math

from incdbscan.engine.jit import LANES, inline, kernel
from incdbscan.engine.kernels import rtree, sources
from incdbscan.engine.kernels.containers import NONE, give_back, reserve, take
from incdbscan.engine.kernels.links import start_list, unlink_all
from incdbscan.engine.kernels.scans import credit_upkeep, near_lanes
from incdbscan.engine.kernels.slabs import (
    append_member,
    drop_member,
    end_block,
    first_block,
    is_full,
    member_lanes,
    release_slab,
    reserve_slab,
    take_slab,
)
from incdbscan.engine.kernels.space import coordinate_index, distance_in, store_probe
from incdbscan.engine.kernels.state import CUSTOM, EXTERNAL, LIST, TREE, Engine, Group, current_key

# The most points in the hits, over min_samples, at which a group may stop being compact, or go on so.
SPARSE, SPARSE_IF_LOOSE = 8, 48
LARGEST_CHECKED = 4 * LANES
FEW_HITS = 128
COPY_SHARE = 1 / 16  # of the join limit


@inline
def is_near_centre(engine: Engine, group: int) -> bool:
    return distance_in(engine.space, engine.centres, group) <= engine.space.join_limit


@inline
def points_in_hits(engine: Engine) -> int:
    total = 0
    for hit in range(engine.hits.size):
        total += engine.groups[engine.hits.items[hit]].size
    return total


@inline
def all_near(engine: Engine, group: Group) -> bool:
    for block in range(first_block(group), end_block(group)):
        if near_lanes(engine, group, block) != member_lanes(group, block):
            return False
    return True


@inline
def group_of_copies(engine: Engine) -> int:
    """The first hit, if the probe is almost at its centre. The brute index puts the nearest first."""
    if engine.hits.size and engine.groups[engine.hits.items[0]].compact:
        distance = distance_in(engine.space, engine.centres, engine.hits.items[0])
        if distance <= engine.space.join_limit * COPY_SHARE:
            return engine.hits.items[0]
    return NONE


@kernel
def choose_group(engine: Engine) -> int:
    """A group among the hits whose members are all neighbours of the probe, or NONE.

    Near the centre of a compact group that needs no check. Where points are sparse, checking
    each member of a small group lets it reach further, which leaves fewer groups. In many dimensions
    a wider ball meets far more probes, so there groups form only in crowds.
    """
    if engine.space.norm == CUSTOM:
        return NONE
    if engine.space.wide and current_key(engine).source == EXTERNAL and engine.hits.size <= FEW_HITS:
        return group_of_copies(engine)
    crowd = points_in_hits(engine) if current_key(engine).source in (LIST, TREE) else sources.EVERY
    for hit in range(engine.hits.size):
        number = engine.hits.items[hit]
        group = engine.groups[number]
        sparse = crowd <= (SPARSE if group.compact else SPARSE_IF_LOOSE) * engine.min_samples
        if sparse and group.size < LARGEST_CHECKED:
            if all_near(engine, group):
                group.compact = group.compact and is_near_centre(engine, number)
                return number
        elif group.compact and is_near_centre(engine, number):
            return number
    return NONE


@inline
def reserve_membership(engine: Engine, group: int) -> bool:
    """Room for a point in the group, or in a new one if that is NONE."""
    if group == NONE:
        room = reserve(engine.group_pool, 1) & reserve_slab(engine.slabs, 0)
    else:
        chosen = engine.groups[group]
        room = not is_full(chosen) or reserve_slab(engine.slabs, chosen.slab_class + 1)
    if current_key(engine).source == TREE or (group != NONE and engine.groups[group].tree != NONE):
        room &= reserve(engine.trees.pool, rtree.nodes_to_insert(engine))
    return room


@kernel
def create_group(engine: Engine) -> int:
    """An empty group centred at the probe."""
    number = take(engine.group_pool)
    group = engine.groups[number]
    group.start, group.slab_class = take_slab(engine.slabs, 0), 0
    group.size = group.cores = group.members = group.member_cores = group.scanned = 0
    group.component = group.home = group.tree = NONE
    group.dense, group.compact, group.radius = False, True, 0.0
    store_probe(engine.space, engine.centres, number)
    if engine.links.enabled:
        start_list(engine.links, number)
    sources.register(engine, number)
    return number


@inline
def join_group(engine: Engine, number: int, point: int, count: int) -> None:
    """Add the point, which is at the probe."""
    group = engine.groups[number]
    engine.points[point].group = number
    append_member(engine, group, point, count)
    sources.cover_probe(engine, number)
    credit_upkeep(group)
    if group.tree != NONE:
        rtree.insert(engine, rtree.descend(engine, group.tree), point)


@inline
def leave_group(engine: Engine, point: int) -> None:
    """Remove the point, which is at the probe."""
    group = engine.groups[engine.points[point].group]
    drop_member(engine, group, engine.points[point].slot)
    if group.tree != NONE:
        rtree.remove(engine, engine.trees.point_entries[point])
    if current_key(engine).source == TREE and 0 < group.size <= LANES:
        tighten_box(engine, group)


@kernel
def tighten_box(engine: Engine, group: Group) -> None:
    for axis in range(engine.space.dimensions):
        low, high = math.inf, -math.inf
        for slot in range(group.start, group.start + group.size):
            coordinate = engine.slabs.places[coordinate_index(engine.space, slot, axis)]
            low, high = min(low, coordinate), max(high, coordinate)
        at = rtree.low_index(engine, group.entry, axis)
        engine.trees.boxes[at], engine.trees.boxes[at + LANES] = low, high


@kernel
def free_group(engine: Engine, number: int) -> None:
    """Free a group that has become empty."""
    group = engine.groups[number]
    sources.deregister(engine, number)
    if engine.links.enabled:
        unlink_all(engine.links, number)
    if group.tree != NONE:
        give_back(engine.trees.pool, group.tree)
    release_slab(engine.slabs, group.start, group.slab_class)
    give_back(engine.group_pool, number)
