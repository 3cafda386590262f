"""The core that is nearest to the probe, however far. Of two that are as near, the older counts."""

import math

from incdbscan.engine.jit import (
    LANES,
    at_most,
    bits_of,
    first_lane,
    float_from,
    inline,
    kernel,
    lane,
    shared,
    spread,
)
from incdbscan.engine.kernels import search
from incdbscan.engine.kernels.containers import NONE
from incdbscan.engine.kernels.scans import charge_scan
from incdbscan.engine.kernels.slabs import end_block, first_block, member_lanes
from incdbscan.engine.kernels.sources import find_within
from incdbscan.engine.kernels.space import ask, block_distances, distance_to, take_root
from incdbscan.engine.kernels.state import (
    ASK_NEAREST,
    CORE,
    CUSTOM,
    EXTERNAL,
    FANOUT,
    TREE,
    Engine,
    Group,
    current_key,
)

FIRST_GROUPS = 64  # to ask an external index for; it is asked for more until one has a core
MORE_GROUPS = 16


@inline
def forget_candidate(engine: Engine, excluded: int) -> None:
    engine.candidate.point, engine.candidate.distance, engine.candidate.excluded = NONE, math.inf, excluded


@inline
def beyond_candidate(engine: Engine) -> float:
    return float_from(bits_of(engine.candidate.distance) + (engine.candidate.distance < math.inf))


@kernel
def consider_core(engine: Engine, number: int, distance: float) -> None:
    best, point = engine.candidate, engine.points[number]
    if point.role != CORE or number == best.excluded or distance > best.distance:
        return
    if best.point == NONE or distance < best.distance or point.arrival < engine.points[best.point].arrival:
        best.point, best.distance = number, distance


@kernel
def scan_cores(engine: Engine, group: Group) -> None:
    slabs = engine.slabs
    for block in range(first_block(group), end_block(group)):
        cores = member_lanes(group, block) & slabs.core_lanes[block]
        distances = block_distances(engine.space, slabs.places, block, cores)
        cores &= at_most(distances, spread(engine.candidate.distance))
        while cores:
            consider_core(
                engine, slabs.points[block * LANES + first_lane(cores)], lane(distances, first_lane(cores))
            )
            cores &= cores - 1
    charge_scan(engine, group, end_block(group) - first_block(group))


@kernel
def consider_cores(engine: Engine, group: Group) -> None:
    walk = engine.trees.point_walk
    if engine.space.norm == CUSTOM:
        consider_core(engine, engine.slabs.points[group.start], distance_to(engine, group.start))
    elif group.tree == NONE:
        scan_cores(engine, group)
    else:
        search.open_node(engine, walk, group.tree, beyond_candidate(engine))
        while walk.size:
            point = search.next_nearer(engine, walk, beyond_candidate(engine))
            if point != NONE:
                consider_core(engine, point, distance_to(engine, engine.points[point].slot))


@kernel
def nearest_hit_core(engine: Engine, excluded: int, limit: float) -> int:
    forget_candidate(engine, excluded)
    engine.candidate.distance = limit
    for hit in range(engine.hits.size):
        if engine.groups[engine.hits.items[hit]].cores:
            consider_cores(engine, engine.groups[engine.hits.items[hit]])
    return engine.candidate.point


@inline
def walk_to_cores(engine: Engine) -> None:
    """Parts of the tree that hold only noise are passed over, once a search has found that out."""
    trees, walk = engine.trees, engine.trees.group_walk
    search.open_node(engine, walk, current_key(engine).root, math.inf)
    while walk.size:
        walk.size -= 1
        entry, distance = walk.pending[walk.size].entry, walk.pending[walk.size].distance
        node, child, bit = trees.nodes[entry // FANOUT], trees.children[entry], 1 << entry % FANOUT
        if distance > engine.candidate.distance or not node.with_cores & bit:
            continue
        if node.level and trees.nodes[child].with_cores & trees.nodes[child].occupied:
            search.open_node(engine, walk, child, beyond_candidate(engine))
        elif node.level == 0 and engine.groups[child].cores:
            consider_cores(engine, engine.groups[child])
        else:
            node.with_cores &= ~bit


@shared
def nearest_core(engine: Engine, excluded: int) -> int:
    """NONE if the key has no core but `excluded`."""
    key, count = current_key(engine), FIRST_GROUPS
    forget_candidate(engine, excluded)
    if key.groups == 0 or engine.cluster_count == 0:
        return NONE
    if key.source == TREE:
        walk_to_cores(engine)
        return engine.candidate.point
    while key.source == EXTERNAL and engine.candidate.point == NONE and count < key.groups:
        engine.hits.size = int(ask(engine.space, ASK_NEAREST, count))
        nearest_hit_core(engine, excluded, math.inf)
        count *= MORE_GROUPS
    find_within(engine, take_root(engine.space, engine.candidate.distance))
    return nearest_hit_core(engine, excluded, math.inf)
