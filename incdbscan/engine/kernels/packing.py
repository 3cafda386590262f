"""Rebuilds the upper levels of the tree of groups.

Splits leave inner nodes overlapping, which in time triples the cost of a search. The leaves stay
as they are, so packing touches about a tenth as many entries as there are groups.
"""

from incdbscan.engine.jit import inline, kernel, tail
from incdbscan.engine.kernels import rtree
from incdbscan.engine.kernels.containers import NONE, give_back, in_use, reserve, room_to_sort
from incdbscan.engine.kernels.state import FANOUT, Engine

PACKED = FANOUT - 3  # entries to a node, which leaves room for splits below it
FEWEST_SPLITS = 2 * FANOUT
NODES_PER_SPLIT = 8  # the tree is worn once it has had a split for so many nodes


@inline
def repack_if_worn(engine: Engine) -> None:
    trees = engine.trees
    nodes = in_use(trees.pool)
    if trees.splits < max(FEWEST_SPLITS, nodes // NODES_PER_SPLIT) or trees.nodes[trees.root].level == 0:
        return
    if reserve(trees.pool, nodes // (PACKED - 1) + FANOUT) & reserve(
        engine.sort_pool, nodes + room_to_sort(nodes)
    ):
        leaves = take_down(engine)
        order_leaves(engine, leaves)
        build_up(engine, leaves)
        trees.splits = 0


@kernel
def take_down(engine: Engine) -> int:
    """Free the nodes above level 1, list the leaves' entries in `sorted`, and return how many."""
    trees, leaves = engine.trees, 0
    for number in range(trees.pool.used):
        node = trees.nodes[number]
        if node.of_points or not node.occupied:
            continue
        if node.level == 0:
            engine.sorted[leaves].item = node.entry
            leaves += 1
        elif node.level > 1:
            node.occupied = 0
            give_back(trees.pool, number)
    return leaves


@kernel
def order_leaves(engine: Engine, leaves: int) -> None:
    """Halve space again and again, cutting only where a node of some level will end."""
    entries, work = engine.sorted, tail(engine.sorted, leaves)
    ends, start, pending = engine.trees.queue, 0, 1
    ends[0] = leaves
    while pending:
        count = ends[pending - 1] - start
        if count <= PACKED:
            start += count
            pending -= 1
            continue
        for index in range(count):
            work[index].item = entries[start + index].item
        rtree.order_entries(engine, work, count)
        for index in range(count):
            entries[start + index].item = work[index].item
        subtree = PACKED
        while subtree * PACKED < count:
            subtree *= PACKED
        ends[pending] = start + (count + subtree - 1) // subtree // 2 * subtree
        pending += 1


@kernel
def build_up(engine: Engine, count: int) -> None:
    """Give each run of PACKED items in `sorted` a parent, level after level."""
    trees, level, parent = engine.trees, 0, NONE
    while level == 0 or count > 1:
        level += 1
        for index in range(count):
            item = engine.sorted[index].item
            if index % PACKED == 0:
                parent = engine.sorted[index // PACKED].item = rtree.new_node(engine, level, False)
            if level > 1:
                rtree.adopt(engine, parent, item)
                rtree.refit(engine, item)
                continue
            rtree.move_entry(engine, item, parent)
            if not trees.nodes[item // FANOUT].occupied:
                give_back(trees.pool, item // FANOUT)
        count = (count + PACKED - 1) // PACKED
    trees.root, trees.height = parent, max(trees.height, level)
