"""Rebuilds the upper levels of the tree of groups.

Splits leave inner nodes overlapping, which in time triples the cost of a search. The leaves stay
as they are, so packing touches about a tenth as many entries as there are groups.
"""

from incdbscan.engine.jit import inline, kernel, tail
from incdbscan.engine.kernels import rtree
from incdbscan.engine.kernels.containers import NONE, give_back, in_use, reserve, room_to_sort
from incdbscan.engine.kernels.search import append_children
from incdbscan.engine.kernels.state import FANOUT, Engine, current_key

PACKED = FANOUT - 3  # entries to a node, which leaves room for splits below it
FEWEST_SPLITS = 2 * FANOUT
GROUPS_PER_SPLIT = 72  # the tree is worn once it has had a split for so many groups


@inline
def repack_if_worn(engine: Engine) -> None:
    trees, key = engine.trees, current_key(engine)
    if key.splits < max(FEWEST_SPLITS, key.groups // GROUPS_PER_SPLIT) or trees.nodes[key.root].level == 0:
        return
    inner_nodes = list_inner_nodes(engine)
    most_leaves = min(inner_nodes * FANOUT, in_use(trees.pool))
    room = reserve(trees.pool, most_leaves // (PACKED - 1) + FANOUT)
    if room & reserve(engine.sort_pool, most_leaves + room_to_sort(most_leaves)):
        leaves = take_down(engine, inner_nodes)
        order_leaves(engine, leaves)
        build_up(engine, leaves)
        key.splits = 0


@kernel
def list_inner_nodes(engine: Engine) -> int:
    """List the nodes that are no leaves in `trees.queue`, and return how many."""
    trees, index, count = engine.trees, 0, 1
    trees.queue[0] = current_key(engine).root
    while index < count and trees.nodes[trees.queue[index]].level > 1:
        count = append_children(
            engine, trees.queue[index] * FANOUT, trees.nodes[trees.queue[index]].occupied, count
        )
        index += 1
    return count


@kernel
def take_down(engine: Engine, inner_nodes: int) -> int:
    """Free the listed nodes above level 1, list the leaves' entries in `sorted`, and return how many."""
    trees, leaves = engine.trees, 0
    for index in range(inner_nodes):
        number = trees.queue[index]
        if trees.nodes[number].level > 1:
            give_back(trees.pool, number)
            continue
        for place in range(FANOUT):
            if trees.nodes[number].occupied >> place & 1:
                engine.sorted[leaves].item = number * FANOUT + place
                leaves += 1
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
    current_key(engine).root, trees.height = parent, max(trees.height, level)
