"""The distance from the probe at which the live weight reaches `min_samples`, and its outlier score."""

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
from incdbscan.engine.kernels.containers import NONE, heap_pop, heap_push
from incdbscan.engine.kernels.counts import weight_of
from incdbscan.engine.kernels.scans import charge_scan
from incdbscan.engine.kernels.slabs import end_block, first_block, member_lanes
from incdbscan.engine.kernels.sources import find_within
from incdbscan.engine.kernels.space import ask, block_distances, distance_to, take_root
from incdbscan.engine.kernels.state import (
    ASK_NEAREST,
    CUSTOM,
    EXTERNAL,
    TREE,
    Engine,
    Group,
    Space,
    current_key,
)

JUST_OVER_ONE = math.nextafter(1, 2)


@inline
def bound(engine: Engine) -> float:
    """The answer so far. Only nearer points can improve it."""
    return (
        float_from(-engine.nearest.entries[0].key)
        if engine.nearest_weight >= engine.min_samples
        else math.inf
    )


@kernel
def consider(engine: Engine, point: int, distance: float) -> None:
    """The heap keeps just enough of the nearest points. Distances sort as their bits do."""
    if distance < bound(engine):
        heap, weight = engine.nearest, weight_of(engine, point)
        heap_push(heap, -bits_of(distance), weight)
        engine.nearest_weight += weight
        while engine.nearest_weight - heap.entries[0].item >= engine.min_samples:
            engine.nearest_weight -= heap.entries[0].item
            heap_pop(heap)


@kernel
def consider_tree(engine: Engine, root: int) -> None:
    search.open_node(engine, engine.trees.point_walk, root, bound(engine))
    while engine.trees.point_walk.size:
        point = search.next_nearer(engine, engine.trees.point_walk, bound(engine))
        if point != NONE:
            consider(engine, point, distance_to(engine, engine.points[point].slot))


@kernel
def consider_group(engine: Engine, group: Group) -> None:
    slabs = engine.slabs
    if engine.space.norm == CUSTOM:
        consider(engine, slabs.points[group.start], distance_to(engine, group.start))
    elif group.tree != NONE:
        consider_tree(engine, group.tree)
    else:
        for block in range(first_block(group), end_block(group)):
            if bound(engine) == 0:  # among copies, the first few settle it
                return
            distances = block_distances(engine.space, slabs.places, block, member_lanes(group, block))
            nearer = member_lanes(group, block) & ~at_most(spread(bound(engine)), distances)
            while nearer:
                consider(
                    engine,
                    slabs.points[block * LANES + first_lane(nearer)],
                    lane(distances, first_lane(nearer)),
                )
                nearer &= nearer - 1
        charge_scan(engine, group, end_block(group) - first_block(group))


@kernel
def consider_hits(engine: Engine) -> None:
    engine.nearest.size = engine.nearest_weight = 0
    for hit in range(engine.hits.size):
        consider_group(engine, engine.groups[engine.hits.items[hit]])


@shared
def core_distance(engine: Engine) -> float:
    engine.nearest.size = engine.nearest_weight = 0
    if current_key(engine).groups == 0:
        return math.inf
    if current_key(engine).source == TREE:
        search.open_node(engine, engine.trees.group_walk, current_key(engine).root, math.inf)
        while engine.trees.group_walk.size:
            group = search.next_nearer(engine, engine.trees.group_walk, bound(engine))
            if group != NONE:
                consider_group(engine, engine.groups[group])
        return bound(engine)
    if current_key(engine).source == EXTERNAL:  # a few groups that are likely to be near give a first bound
        engine.hits.size = int(ask(engine.space, ASK_NEAREST, engine.min_samples))
        consider_hits(engine)
    find_within(engine, take_root(engine.space, bound(engine)))
    consider_hits(engine)
    return bound(engine)


@kernel
def outlier_score(space: Space, distance: float) -> float:
    """A core distance over eps, in the caller's unit. Rounding never carries it across 1."""
    if space.sphere_radius and distance < math.inf:
        score = 2 * math.asin(min(math.sqrt(distance) / 2, 1.0)) * space.sphere_radius / space.given_eps
    else:
        score = (distance / 2 if space.cosine else take_root(space, distance)) / space.given_eps
    return min(score, 1.0) if distance <= space.limit else max(score, JUST_OVER_ONE)
