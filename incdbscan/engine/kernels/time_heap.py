"""Each key's live points in a pairing heap, with the earliest time on top.

A point becomes the child of a recent one that is no later. So times in order form a chain, on which adding
and expiring take constant time, and only disorder costs a logarithm.
"""

from incdbscan.engine.jit import Table, inline, kernel
from incdbscan.engine.kernels.containers import NONE
from incdbscan.engine.kernels.state import Engine, TimeNode, current_key

LOOK_BACK = 8  # arrivals


@inline
def adopt(nodes: Table[TimeNode], parent: int, child: int) -> None:
    first = nodes[parent].first_child
    nodes[child].next, nodes[child].previous, nodes[parent].first_child = first, parent, child
    if first != NONE:
        nodes[first].previous = child


@kernel
def meld(nodes: Table[TimeNode], one: int, other: int) -> int:
    """Join two heaps, of which either may be NONE, and return the top."""
    if one == NONE or other == NONE:
        return max(one, other)
    top, below = (other, one) if nodes[other].time < nodes[one].time else (one, other)
    adopt(nodes, top, below)
    return top


@inline
def meld_siblings(nodes: Table[TimeNode], first: int) -> int:
    """In pairs from the left, and then the pairs from the right, which keeps the heap shallow."""
    pairs = top = NONE
    while first != NONE:
        second = nodes[first].next
        following = NONE if second == NONE else nodes[second].next
        pair = meld(nodes, first, second)
        nodes[pair].next, pairs, first = pairs, pair, following
    while pairs != NONE:
        pair, pairs = pairs, nodes[pairs].next
        top = meld(nodes, top, pair)
    return top


@kernel
def add_time(engine: Engine, point: int, time: int) -> None:
    """The points that arrived before it must be in the heap already."""
    nodes, recent = engine.window.times, engine.points[point].older
    nodes[point].time, nodes[point].first_child = time, NONE
    for _ in range(LOOK_BACK):
        if recent == NONE:
            break
        if nodes[recent].time <= time:
            adopt(nodes, recent, point)
            return
        recent = engine.points[recent].older
    key = current_key(engine)
    key.earliest = meld(nodes, key.earliest, point)


@kernel
def remove_time(engine: Engine, point: int) -> None:
    """The point's children, melded, take its place."""
    nodes, key = engine.window.times, current_key(engine)
    heir = meld_siblings(nodes, nodes[point].first_child)
    previous = nodes[point].previous
    following = nodes[point].next
    if key.earliest == point:
        key.earliest = heir
        return
    if heir == NONE:
        heir = following
    else:
        nodes[heir].next = following
    if following != NONE:
        nodes[following].previous = heir
    if heir != NONE:
        nodes[heir].previous = previous
    if nodes[previous].first_child == point:
        nodes[previous].first_child = heir
    else:
        nodes[previous].next = heir
