"""Groups of points that are all neighbours of each other, and the search within one."""

import math

from incdbscan.engine import rtree, search, sources
from incdbscan.engine.containers import NONE, give_back, push, reserve, take
from incdbscan.engine.jit import LANES, at_most, bits_of, first_lane, float_from, inline, kernel, spread
from incdbscan.engine.links import start_list, unlink_all
from incdbscan.engine.slabs import (
    ALL_LANES,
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
from incdbscan.engine.space import (
    aim_at,
    block_distances,
    coordinate_index,
    distance_in,
    distance_to,
    store_probe,
)
from incdbscan.engine.state import CUSTOM, FANOUT, TREE, Engine, Group

SPARSE = 8  # times min_samples
LARGEST_CHECKED = 4 * LANES
LARGE_GROUP = 512
SCANS_WORTH_A_TREE = 200  # building a tree costs about as much as so many scans


@inline
def is_near_centre(engine: Engine, group: int) -> bool:
    return distance_in(engine.space, engine.centres, group) <= engine.space.join_limit


@inline
def is_sparse(engine: Engine) -> bool:
    """Whether the hits hold so few points that no group among them is likely to grow dense."""
    total = 0
    for hit in range(engine.hits.size):
        group = engine.groups[engine.hits.items[hit]]
        total += group.size
    return total <= SPARSE * engine.min_samples and engine.source == TREE


@inline
def all_near(engine: Engine, group: Group) -> bool:
    for block in range(first_block(group), end_block(group)):
        if near_lanes(engine, group, block) != member_lanes(group, block):
            return False
    return True


@kernel
def choose_group(engine: Engine) -> int:
    """A group among the hits whose members are all neighbours of the probe, or NONE.

    Near the centre of a compact group that needs no check. Where points are sparse, checking
    each member of a small group lets it reach further, which leaves fewer groups.
    """
    if engine.space.norm == CUSTOM:
        return NONE
    sparse = is_sparse(engine)
    for hit in range(engine.hits.size):
        number = engine.hits.items[hit]
        group = engine.groups[number]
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
        room = not is_full(engine.groups[group]) or reserve_slab(
            engine.slabs, engine.groups[group].slab_class + 1
        )
    if engine.source == TREE or (group != NONE and engine.groups[group].tree != NONE):
        room &= reserve(engine.trees.pool, rtree.nodes_to_insert(engine))
    return room


@kernel
def found_group(engine: Engine) -> int:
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
    group.scanned = max(group.scanned - SCANS_WORTH_A_TREE // LANES, 0)
    if group.tree != NONE:
        rtree.insert(engine, rtree.descend(engine, group.tree), point)


@inline
def leave_group(engine: Engine, point: int) -> None:
    """Remove the point, which is at the probe."""
    group = engine.groups[engine.points[point].group]
    drop_member(engine, group, engine.points[point].slot)
    if group.tree != NONE:
        rtree.remove(engine, engine.trees.point_entries[point])
    if engine.source == TREE and 0 < group.size <= LANES:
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
def disband(engine: Engine, number: int) -> None:
    """Free a group that has become empty."""
    group = engine.groups[number]
    sources.deregister(engine, number)
    if engine.links.enabled:
        unlink_all(engine.links, number)
    if group.tree != NONE:
        give_back(engine.trees.pool, group.tree)
    release_slab(engine.slabs, group.start, group.slab_class)
    give_back(engine.group_pool, number)


@inline
def near_among(engine: Engine, group: Group, block: int, among: int) -> int:
    """Which of these members of the group are neighbours of the probe."""
    space = engine.space
    if space.norm == CUSTOM:  # its groups are single points
        return among if among and distance_to(engine, group.start) <= space.limit else 0
    return at_most(block_distances(space, engine.slabs.places, block, among), spread(space.limit)) & among


@inline
def near_lanes(engine: Engine, group: Group, block: int) -> int:
    return near_among(engine, group, block, member_lanes(group, block))


@kernel
def plant_tree(engine: Engine, group: Group) -> None:
    space = engine.space
    for axis in range(space.dimensions):
        space.probe_high[axis] = space.probe[axis]
    row = space.probe_row
    group.tree = rtree.new_node(engine, 0, True)
    for slot in range(group.start, group.start + group.size):
        aim_at(space, engine.slabs.places, slot)
        rtree.insert(engine, rtree.descend(engine, group.tree), engine.slabs.points[slot])
    space.probe_row = row
    for axis in range(space.dimensions):
        space.probe[axis] = space.probe_high[axis]


@inline
def charge_scan(engine: Engine, group: Group, blocks: int) -> None:
    """Give a large group a tree once scanning it has cost as much as building one would."""
    if group.size >= LARGE_GROUP and group.tree == NONE and not engine.space.wide:
        group.scanned += blocks
        overdue = group.scanned * LANES > SCANS_WORTH_A_TREE * group.size
        if overdue and reserve(engine.trees.pool, group.size // (FANOUT // 2 - 1) + FANOUT):
            plant_tree(engine, group)


@kernel
def find_in_tree(engine: Engine, root: int, enough: int) -> int:
    walk, beyond_eps = engine.trees.point_walk, float_from(bits_of(engine.space.limit) + 1)
    engine.found.size = 0
    search.open_node(engine, walk, root, beyond_eps)
    while walk.size and engine.found.size < enough:
        point = search.next_nearer(engine, walk, beyond_eps)
        if point != NONE:
            push(engine.found, point)
    walk.size = 0
    return engine.found.size


@kernel
def find_members(engine: Engine, group: Group, enough: int, cores_only: bool) -> int:
    """List in `engine.found` the members near the probe, or at least `enough`, and return how many."""
    found, slabs = engine.found, engine.slabs
    if group.tree != NONE and (group.cores == group.size or not cores_only):
        return find_in_tree(engine, group.tree, enough)
    found.size, block = 0, end_block(group)
    while block > first_block(group) and found.size < enough:  # newer members first: they stay longer
        block -= 1
        among = member_lanes(group, block) & (slabs.core_lanes[block] if cores_only else ALL_LANES)
        near = near_among(engine, group, block, among)
        while near:
            push(found, slabs.points[block * LANES + first_lane(near)])
            near &= near - 1
    charge_scan(engine, group, end_block(group) - block)
    return found.size


@inline
def core_near_probe(engine: Engine, group: Group) -> int:
    """Any core of the group within eps of the probe, or NONE."""
    count = find_members(engine, group, 1, True)
    return engine.found.items[count - 1] if count else NONE
