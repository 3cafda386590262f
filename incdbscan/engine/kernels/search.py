"""Searches of an R-tree: all groups within eps, or a walk that meets near items first."""

from incdbscan.engine.jit import (
    LANES,
    Lanes,
    Table,
    at_most,
    block_of,
    count_lanes,
    first_lane,
    inline,
    kernel,
    lane,
    load,
    maximum,
    minimum,
    prefetch,
    spread,
)
from incdbscan.engine.kernels.containers import NONE
from incdbscan.engine.kernels.index_state import Walk
from incdbscan.engine.kernels.slabs import prefetch_slab
from incdbscan.engine.kernels.space import add_axis
from incdbscan.engine.kernels.state import EUCLIDEAN, FANOUT, OVERSHOOT, WIDE, Engine, current_key


@inline
def box_distances(engine: Engine, norm: int, dimensions: int, block: int, high: Table[float]) -> Lanes:
    """From the box between the probe and `high` to a block of entries.

    Rounding is monotonic, so no point inside an entry comes out nearer.
    """
    boxes, low, total = engine.trees.boxes, engine.space.probe, spread(0.0)
    for axis in range(dimensions):
        at = (block * dimensions + axis) * 2 * LANES
        start = maximum(load(boxes, at), spread(low[axis]))  # of the two boxes' overlap on this axis
        end = minimum(load(boxes, at + LANES), spread(high[axis]))
        total = add_axis(engine.space, norm, total, maximum(start, end) - end)
    return total * spread(1 - 1e-9) if dimensions > WIDE else total  # wide points add up in another order


@inline
def search_space(engine: Engine, norm: int, dimensions: int, high: Table[float]) -> None:
    """Breadth first, so the queue holds the inner nodes, then the leaves, and then the groups."""
    trees, key, limit = engine.trees, current_key(engine), spread(engine.space.limit)
    queue, head, queued = trees.queue, 0, 1
    queue[0] = key.root
    for _ in range(trees.nodes[key.root].level + 1):
        start, head = head, queued
        if start == head:
            break
        trees.deepest_start, trees.deepest_end = start, head
        for index in range(start, head):
            first, near = queue[index] * FANOUT, 0
            prefetch(trees.children, first)
            for offset in range(0, FANOUT, LANES):
                distances = box_distances(engine, norm, dimensions, block_of(first + offset), high)
                near |= at_most(distances, limit) << offset
            queued = append_children(engine, first, near, queued)
    engine.hits.size = queued - head
    for hit in range(queued - head):
        engine.hits.items[hit] = queue[head + hit]
        prefetch_slab(engine, dimensions, engine.groups[queue[head + hit]].start)
    key.nodes_searched += head


@inline
def append_children(engine: Engine, first: int, chosen: int, queued: int) -> int:
    end = queued + count_lanes(chosen)
    while True:  # writing past the end is cheaper than a mispredicted branch
        for offset in range(OVERSHOOT):
            place = first_lane(chosen | 1 << FANOUT - 1)
            engine.trees.queue[queued + offset] = engine.trees.children[first + place]
            chosen &= chosen - 1
        queued += OVERSHOOT
        if queued >= end:
            return end


@kernel
def find_groups(engine: Engine, high: Table[float]) -> None:
    """The hits are the groups within eps of the box from the probe to `high`."""
    space = engine.space
    if space.euclidean_dimensions == 2:
        search_space(engine, EUCLIDEAN, 2, high)
    elif space.euclidean_dimensions == 3:
        search_space(engine, EUCLIDEAN, 3, high)
    elif space.norm == EUCLIDEAN:
        search_space(engine, EUCLIDEAN, space.dimensions, high)
    else:
        search_space(engine, space.norm, space.dimensions, high)


@kernel
def open_node(engine: Engine, walk: Walk, node: int, bound: float) -> None:
    """Queue the node's entries that are nearer than `bound`, the nearest on top."""
    space, bottom = engine.space, walk.size
    for first in range(node * FANOUT, (node + 1) * FANOUT, LANES):
        distances = box_distances(engine, space.norm, space.dimensions, block_of(first), space.probe)
        near = at_most(spread(bound), distances) ^ ((1 << LANES) - 1)
        while near:
            distance, hole = lane(distances, first_lane(near)), walk.size
            while hole > bottom and walk.pending[hole - 1].distance < distance:
                walk.pending[hole].distance = walk.pending[hole - 1].distance
                walk.pending[hole].entry = walk.pending[hole - 1].entry
                hole -= 1
            walk.pending[hole].distance, walk.pending[hole].entry = distance, first + first_lane(near)
            walk.size += 1
            near &= near - 1


@kernel
def next_nearer(engine: Engine, walk: Walk, bound: float) -> int:
    """The next item nearer than `bound`, near ones early, or NONE. Start a walk with `open_node`."""
    while walk.size:
        walk.size -= 1
        pending = walk.pending[walk.size]
        if pending.distance < bound:
            child = engine.trees.children[pending.entry]
            if engine.trees.nodes[pending.entry // FANOUT].level == 0:
                return child
            open_node(engine, walk, child, bound)
    return NONE
