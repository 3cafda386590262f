"""R-trees over groups, and over the points of a very large group.

A root keeps its node number for life. An empty entry's box runs from +inf to -inf, so it is
infinitely far from everything, and a node is searched without looking at which entries it has.
"""

import math

from incdbscan.engine.jit import (
    LANES,
    Table,
    block_of,
    count_lanes,
    first_lane,
    inline,
    kernel,
    lane,
    lane_of,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    spread,
)
from incdbscan.engine.kernels.containers import NONE, Entry, give_back, sort, take
from incdbscan.engine.kernels.state import FANOUT, Engine, current_key

FULL = (1 << FANOUT) - 1
SPARSE_NODE = FANOUT // 2 - 1  # a node with so few entries tries to join a sibling
SAMPLED_ENTRIES = 64
LAST_POSITION = (1 << 16) - 1  # two passes of the radix sort


@inline
def low_index(engine: Engine, entry: int, axis: int) -> int:
    """Where an entry's lower bound lies in `boxes`. Its upper bound lies LANES further."""
    return (block_of(entry) * engine.space.dimensions + axis) * 2 * LANES + lane_of(entry)


@kernel
def clear_entry(engine: Engine, entry: int) -> None:
    engine.trees.nodes[entry // FANOUT].occupied &= ~(1 << entry % FANOUT)
    for axis in range(engine.space.dimensions):
        at = low_index(engine, entry, axis)
        engine.trees.boxes[at], engine.trees.boxes[at + LANES] = math.inf, -math.inf


@kernel
def new_node(engine: Engine, level: int, of_points: bool) -> int:
    number = take(engine.trees.pool)
    node = engine.trees.nodes[number]
    node.entry, node.occupied, node.level, node.of_points = NONE, 0, level, of_points
    for entry in range(number * FANOUT, (number + 1) * FANOUT):
        clear_entry(engine, entry)
    return number


@kernel
def adopt(engine: Engine, number: int, child: int) -> int:
    """Give the child an entry of the node, with an empty box."""
    trees = engine.trees
    node = trees.nodes[number]
    place = first_lane(~node.occupied)
    node.occupied |= 1 << place
    node.with_cores |= 1 << place
    entry = number * FANOUT + place
    trees.children[entry] = child
    if node.level:
        trees.nodes[child].entry = entry
    elif node.of_points:
        trees.point_entries[child] = entry
    else:
        engine.groups[child].entry = entry
    return entry


@kernel
def move_entry(engine: Engine, entry: int, node: int) -> None:
    boxes = engine.trees.boxes
    moved = adopt(engine, node, engine.trees.children[entry])
    for axis in range(engine.space.dimensions):
        source, target = low_index(engine, entry, axis), low_index(engine, moved, axis)
        boxes[target], boxes[target + LANES] = boxes[source], boxes[source + LANES]
    clear_entry(engine, entry)


@kernel
def move_entries(engine: Engine, source: int, target: int) -> None:
    while engine.trees.nodes[source].occupied:
        move_entry(engine, source * FANOUT + first_lane(engine.trees.nodes[source].occupied), target)


@kernel
def refit(engine: Engine, node: int) -> None:
    """The boxes above the node fit what they hold."""
    boxes, changed = engine.trees.boxes, True
    while changed and engine.trees.nodes[node].entry != NONE:
        entry, changed = engine.trees.nodes[node].entry, False
        for axis in range(engine.space.dimensions):
            lows, highs = spread(math.inf), spread(-math.inf)
            for offset in range(0, FANOUT, LANES):
                at = low_index(engine, node * FANOUT + offset, axis)
                lows, highs = minimum(lows, load(boxes, at)), maximum(highs, load(boxes, at + LANES))
            at, low, high = low_index(engine, entry, axis), smallest(lows), largest(highs)
            changed |= (boxes[at] != low) | (boxes[at + LANES] != high)
            boxes[at], boxes[at + LANES] = low, high
        node = entry // FANOUT


@kernel
def widen(engine: Engine, entry: int) -> None:
    """The entry and those above it cover the probe."""
    boxes, grew = engine.trees.boxes, True
    while grew and entry != NONE:
        grew = False
        for axis in range(engine.space.dimensions):
            at, coordinate = low_index(engine, entry, axis), engine.space.probe[axis]
            grew |= (coordinate < boxes[at]) | (coordinate > boxes[at + LANES])
            boxes[at], boxes[at + LANES] = min(boxes[at], coordinate), max(boxes[at + LANES], coordinate)
        entry = engine.trees.nodes[entry // FANOUT].entry


@kernel
def mark_core(engine: Engine, entry: int) -> None:
    """The entry and those above it may hold a core."""
    while entry != NONE:
        node = engine.trees.nodes[entry // FANOUT]
        node.with_cores |= 1 << entry % FANOUT
        entry = node.entry


@kernel
def best_entry(engine: Engine, node: int, excluded: int) -> int:
    """The entry that would grow least to cover the probe, or of those that cover it the smallest."""
    boxes, best, least = engine.trees.boxes, NONE, math.inf
    for first in range(node * FANOUT, (node + 1) * FANOUT, LANES):
        costs = spread(0.0)
        for axis in range(engine.space.dimensions):
            at, coordinate = low_index(engine, first, axis), spread(engine.space.probe[axis])
            low, high = load(boxes, at), load(boxes, at + LANES)
            growth = maximum(maximum(low - coordinate, coordinate - high), spread(0.0))
            costs = costs + growth + maximum(high - low, spread(0.0)) * spread(1e-6)
        for offset in range(LANES):
            if lane(costs, offset) < least and first + offset != excluded:
                best, least = first + offset, lane(costs, offset)
    return best


@inline
def middle(engine: Engine, entry: int, axis: int) -> float:
    at = low_index(engine, entry, axis)
    return (engine.trees.boxes[at] + engine.trees.boxes[at + LANES]) / 2


@kernel
def order_entries(engine: Engine, entries: Table[Entry], count: int) -> None:
    """Sort tree entries, which are the items, along the axis where a sample of them spreads most."""
    widest, start, width = 0, 0.0, -1.0
    for axis in range(engine.space.dimensions):
        low, high = math.inf, -math.inf
        for index in range(0, count, count // SAMPLED_ENTRIES + 1):
            coordinate = middle(engine, entries[index].item, axis)
            low, high = min(low, coordinate), max(high, coordinate)
        if high - low > width:
            widest, start, width = axis, low, high - low
    for index in range(count):
        share = (middle(engine, entries[index].item, widest) - start) / width if width else 0.0
        entries[index].key = int(min(max(share, 0.0), 1.0) * LAST_POSITION)
    sort(entries, count)


@kernel
def deepen(engine: Engine, root: int) -> int:
    """Move the root's entries down into its one new child."""
    node = engine.trees.nodes[root]
    child = new_node(engine, node.level, node.of_points)
    move_entries(engine, root, child)
    node.level += 1
    engine.trees.height = max(engine.trees.height, node.level)
    adopt(engine, root, child)
    return child


@kernel
def split(engine: Engine, number: int) -> None:
    """Neither the node nor any above it is full."""
    nodes = engine.trees.nodes
    while nodes[number].occupied == FULL:
        if nodes[number].entry == NONE:
            number = deepen(engine, number)
        parent = nodes[number].entry // FANOUT
        sibling = new_node(engine, nodes[number].level, nodes[number].of_points)
        for place in range(FANOUT):
            engine.trees.order[place].item = number * FANOUT + place
        order_entries(engine, engine.trees.order, FANOUT)
        for place in range(FANOUT // 2, FANOUT):
            move_entry(engine, engine.trees.order[place].item, sibling)
        adopt(engine, parent, sibling)
        refit(engine, sibling)
        refit(engine, number)
        current_key(engine).splits += not nodes[number].of_points
        number = parent


@inline
def nodes_to_insert(engine: Engine) -> int:
    """The most that one insert takes: a split on each level, a new level, and a first root."""
    return engine.trees.height + 3


@kernel
def descend(engine: Engine, root: int) -> int:
    """A leaf that suits the probe."""
    node = root
    while engine.trees.nodes[node].level:
        node = engine.trees.children[best_entry(engine, node, NONE)]
    return node


@inline
def growth(engine: Engine, entry: int) -> float:
    total = 0.0
    for axis in range(engine.space.dimensions):
        at, coordinate = low_index(engine, entry, axis), engine.space.probe[axis]
        low, high = engine.trees.boxes[at], engine.trees.boxes[at + LANES]
        total += max(low - coordinate, coordinate - high, 0.0) + (high - low) * 1e-6
    return total


@kernel
def leaf_near_search(engine: Engine) -> int:
    """A leaf under the best of the deepest nodes searched. A descent from the root may miss it."""
    trees, best, least = engine.trees, current_key(engine).root, math.inf
    for index in range(max(trees.deepest_start, 1), trees.deepest_end):
        cost = growth(engine, trees.nodes[trees.queue[index]].entry)
        if cost < least:
            best, least = trees.queue[index], cost
    return descend(engine, best)


@kernel
def insert(engine: Engine, leaf: int, item: int) -> None:
    """Add an item whose box is the probe."""
    widen(engine, adopt(engine, leaf, item))
    split(engine, leaf)


@kernel
def join_sibling(engine: Engine, number: int) -> None:
    """Move the node's entries to the sibling nearest the probe, if that has room to spare."""
    trees = engine.trees
    node = trees.nodes[number]
    entry = best_entry(engine, node.entry // FANOUT, node.entry)
    if entry != NONE:
        sibling = trees.children[entry]
        if count_lanes(trees.nodes[sibling].occupied) + count_lanes(node.occupied) <= FANOUT - 2:
            move_entries(engine, number, sibling)
            refit(engine, sibling)
            mark_core(engine, entry)


@kernel
def remove(engine: Engine, entry: int) -> None:
    """Remove the entry of an item near the probe, and every node that this leaves empty."""
    while True:
        clear_entry(engine, entry)
        number = entry // FANOUT
        node = engine.trees.nodes[number]
        if node.entry == NONE:
            node.level = node.level if node.occupied else 0
            return
        if 0 < count_lanes(node.occupied) <= SPARSE_NODE:
            join_sibling(engine, number)
        if node.occupied:
            refit(engine, number)
            return
        entry = node.entry
        give_back(engine.trees.pool, number)
