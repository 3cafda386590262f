"""Which groups are near this? The current key's source answers, in `engine.hits`.

An answer may hold groups that are too far, but misses none. A LIST, for a key with a few groups, gives them
all. TREE is an R-tree. SCAN goes through the whole table, so it serves one key only. EXTERNAL asks Python.
"""

import math

from incdbscan.engine.jit import LANES, block_of, inline, kernel, lane
from incdbscan.engine.kernels import rtree, search
from incdbscan.engine.kernels.containers import NONE, give_back, push
from incdbscan.engine.kernels.links import list_linked
from incdbscan.engine.kernels.packing import repack_if_worn
from incdbscan.engine.kernels.slabs import ALL_LANES
from incdbscan.engine.kernels.space import aim_at, ask, block_distances, distance_in, take_root
from incdbscan.engine.kernels.state import (
    ASK_ADD,
    ASK_REMOVE,
    ASK_SEARCH,
    ASK_WIDEN,
    CUSTOM,
    EXTERNAL,
    LIST,
    SCAN,
    TREE,
    Engine,
    current_key,
)

EVERY = 1 << 62
ROUNDING_MARGIN = 1 + 1e-9


@kernel
def scan_groups(engine: Engine, reach: float) -> None:
    space = engine.space
    engine.hits.size = 0
    if space.norm == CUSTOM:  # no triangle inequality, so nothing can be ruled out
        for group in range(engine.group_pool.used):
            if engine.groups[group].size:
                push(engine.hits, group)
        return
    for first in range(0, engine.group_pool.used, LANES):
        distances = block_distances(space, engine.centres, block_of(first), ALL_LANES)
        for group in range(first, min(first + LANES, engine.group_pool.used)):
            bound = (reach + engine.groups[group].radius) * ROUNDING_MARGIN
            if engine.groups[group].size and take_root(space, lane(distances, group - first)) <= bound:
                push(engine.hits, group)


@kernel
def find_within(engine: Engine, reach: float) -> None:
    """The groups with a member within `reach` of the probe, from a source other than the tree."""
    if current_key(engine).source == EXTERNAL:
        engine.space.probe_reach = reach * ROUNDING_MARGIN
        engine.hits.size = int(ask(engine.space, ASK_SEARCH, NONE))
    elif current_key(engine).source == SCAN:
        scan_groups(engine, reach)
    else:
        engine.hits.size, group = 0, current_key(engine).root
        while group != NONE:
            push(engine.hits, group)
            group = engine.groups[group].entry


@inline
def find_all(engine: Engine) -> None:
    space = engine.space
    if current_key(engine).source != TREE:
        space.probe_row = NONE
        find_within(engine, math.inf)
        return
    for axis in range(space.dimensions):
        space.probe[axis], space.probe_high[axis] = -math.inf, math.inf
    search.find_groups(engine, space.probe_high)


@inline
def find_near_probe(engine: Engine) -> None:
    key = current_key(engine)
    if key.source != TREE:
        find_within(engine, engine.space.eps)
    elif key.root == NONE:
        engine.hits.size = engine.trees.deepest_end = 0
    else:
        key.searches += 1
        search.find_groups(engine, engine.space.probe)


@kernel
def find_near_point(engine: Engine, point: int) -> None:
    """Aim at the point, and find the groups whose counts it is part of: all, if it is no core."""
    aim_at(engine.space, engine.slabs.places, engine.points[point].slot)
    if engine.links.enabled:
        list_linked(engine, engine.points[point].group)
    else:
        find_near_probe(engine)


@kernel
def find_near_group(engine: Engine, group: int) -> None:
    """The groups that hold a neighbour of any member."""
    space = engine.space
    if engine.links.enabled and not engine.links.lists[group].partial:
        list_linked(engine, group)
    elif current_key(engine).source != TREE:
        aim_at(space, engine.centres, group)
        find_within(engine, space.eps + engine.groups[group].radius)
    else:
        for axis in range(space.dimensions):
            at = rtree.low_index(engine, engine.groups[group].entry, axis)
            space.probe[axis], space.probe_high[axis] = engine.trees.boxes[at], engine.trees.boxes[at + LANES]
        search.find_groups(engine, space.probe_high)


@kernel
def register(engine: Engine, group: int) -> None:
    """Make known a group that is created at the probe, right after a search there."""
    key = current_key(engine)
    key.groups += 1
    if key.source == TREE:
        if key.root == NONE:
            key.root = rtree.new_node(engine, 0, False)
        rtree.insert(engine, rtree.leaf_near_search(engine), group)
        repack_if_worn(engine)
    elif key.source == LIST:
        engine.groups[group].entry, key.root = key.root, group
    elif key.source == EXTERNAL:
        ask(engine.space, ASK_ADD, group)


@inline
def cover_probe(engine: Engine, number: int) -> None:
    """Make known that the group has a new member at the probe."""
    group = engine.groups[number]
    if current_key(engine).source == TREE:
        rtree.widen(engine, group.entry)
        return
    distance = take_root(engine.space, distance_in(engine.space, engine.centres, number))
    if distance > group.radius:
        group.radius = distance
        if current_key(engine).source == EXTERNAL:
            ask(engine.space, ASK_WIDEN, number)


@kernel
def deregister(engine: Engine, group: int) -> None:
    """A key that loses its last group starts again with an empty list."""
    key = current_key(engine)
    key.groups -= 1
    if key.source == TREE:
        rtree.remove(engine, engine.groups[group].entry)
        if key.groups == 0:
            give_back(engine.trees.pool, key.root)
    elif key.source == EXTERNAL:
        ask(engine.space, ASK_REMOVE, group)
    elif key.root == group:
        key.root = engine.groups[group].entry
    elif key.source == LIST:
        before = key.root
        while engine.groups[before].entry != group:
            before = engine.groups[before].entry
        engine.groups[before].entry = engine.groups[group].entry
    if key.groups == 0:
        key.source, key.root, key.splits = LIST, NONE, 0
