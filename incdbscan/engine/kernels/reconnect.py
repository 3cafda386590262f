"""Joins each cut-off group to the forest again, or finds that its cluster has split.

Ranks rise from the root, so a group of lower rank is no descendant. A cut-off group searches outwards
for one, which is nearly always next to it. A search that finds none has listed a whole new cluster.
The root's own tree is walked in step with the search, so a split costs only its smaller side.
"""

from incdbscan.engine.jit import bits_of, inline, kernel
from incdbscan.engine.kernels.containers import NONE, push, put, reserve, room_to_sort, sort
from incdbscan.engine.kernels.forest import (
    UNRANKED,
    new_component,
    push_children,
    renew_ranks,
    set_parent,
    set_root,
)
from incdbscan.engine.kernels.links import list_linked
from incdbscan.engine.kernels.scans import core_near_probe
from incdbscan.engine.kernels.slabs import is_core
from incdbscan.engine.kernels.sources import find_near_group
from incdbscan.engine.kernels.space import aim_at
from incdbscan.engine.kernels.state import Engine, Visit
from incdbscan.engine.kernels.step_delta import move_group

HEAD_START = 4  # visits before the root's tree is walked; most searches need fewer
WALKED_PER_VISIT = 2


@kernel
def find_witness(engine: Engine, visit: Visit, previous: int) -> bool:
    """Look for two cores within eps, one of the visited group and one of `previous`, and note them."""
    own, theirs = engine.groups[visit.group], engine.groups[previous]
    small, large = (own, theirs) if own.size <= theirs.size else (theirs, own)
    for slot in range(small.start + small.size - 1, small.start - 1, -1):
        if is_core(engine.slabs, slot):
            aim_at(engine.space, engine.slabs.places, slot)
            core, partner = engine.slabs.points[slot], core_near_probe(engine, large)
            if partner != NONE:
                pair = (core, partner) if own.size <= theirs.size else (partner, core)
                visit.own_witness, visit.previous_witness = pair
                return True
    return False


@kernel
def reach(engine: Engine, visit: Visit, group: int, previous: int) -> bool:
    """Whether an edge leads to the group from an earlier visit. If so, `visit` describes it."""
    visit.group, visit.previous = group, previous
    start = engine.visits[previous].group
    branch = engine.branches[group]
    if branch.parent == start:
        visit.own_witness, visit.previous_witness = branch.own_witness, branch.parent_witness
        return True
    return find_witness(engine, visit, start)


@inline
def is_open(engine: Engine, group: int, component: int) -> bool:
    return engine.groups[group].component == component and engine.groups[group].visit != engine.last_visit


@kernel
def reach_lower(engine: Engine, index: int, count: int) -> bool:
    """Whether an edge leads from visit `index` to a hit ranked below the start. It becomes visit `count`."""
    start = engine.visits[0].group
    component, rank = engine.groups[start].component, engine.branches[start].rank
    for hit in range(engine.hits.size):
        group = engine.hits.items[hit]
        lower = is_open(engine, group, component) and engine.branches[group].rank < rank
        if lower and reach(engine, engine.visits[count], group, index):
            return True
    return False


@kernel
def reach_others(engine: Engine, index: int, count: int) -> int:
    """Add a visit for each other hit that an edge leads to, and return the new number of visits."""
    start = engine.visits[0].group
    component, rank = engine.groups[start].component, engine.branches[start].rank
    for hit in range(engine.hits.size):
        group = engine.hits.items[hit]
        higher = is_open(engine, group, component) and engine.branches[group].rank >= rank
        if higher and reach(engine, engine.visits[count], group, index):
            engine.groups[group].visit = engine.last_visit
            count += 1
    return count


@kernel
def attach_path(engine: Engine, end: Visit) -> None:
    """Put the search's path under its end. Its ranks only fall, so the groups below need no new ones."""
    visits, length, visit = engine.visits, 0, end
    while visit.previous != NONE:
        length += 1
        visit = visits[visit.previous]
    rank = engine.branches[end.group].rank
    rise = (engine.branches[visit.group].rank - rank) / length
    fits = rank * 1e-12 + 1e-12 < rise < UNRANKED
    visit = end
    while visit.previous != NONE:
        group = visits[visit.previous].group
        set_parent(engine, group, visit.group, visit.previous_witness, visit.own_witness)
        rank += rise
        engine.branches[group].rank = min(rank, engine.branches[group].rank) if fits else UNRANKED
        visit = visits[visit.previous]
    if not fits:
        renew_ranks(engine, visits[end.previous].group)


@kernel
def split_off(engine: Engine, count: int) -> None:
    """The visited groups are a cluster of their own."""
    start, component = engine.visits[0].group, new_component(engine)
    unranked = engine.branches[start].rank == UNRANKED
    for index in range(count):
        move_group(engine, engine.visits[index].group, component)
    set_root(engine, start)
    if unranked:
        for index in range(1, count):
            visit = engine.visits[index]
            parent = engine.visits[visit.previous].group
            set_parent(engine, visit.group, parent, visit.own_witness, visit.previous_witness)
            engine.branches[visit.group].rank = engine.branches[parent].rank + 1


@kernel
def reconnect(engine: Engine, start: int, root: int) -> bool:
    """Rejoin `start`, or split its cluster off. Give up if `root`'s tree, in `walked`, ends first."""
    engine.last_visit += 1
    engine.groups[start].visit = engine.last_visit
    engine.visits[0].group, engine.visits[0].previous = start, NONE
    engine.walked.size = 0
    push(engine.walked, root)
    count, walked, any_partial = 1, 0, False
    # Links are cheap but may be partial, so they get a round of their own before any search.
    for by_links in range(engine.links.enabled, -1, -1):
        index = 0
        while index < count:
            if by_links:
                list_linked(engine, engine.visits[index].group)
                any_partial |= engine.links.lists[engine.visits[index].group].partial
            else:
                find_near_group(engine, engine.visits[index].group)
            if reach_lower(engine, index, count):
                attach_path(engine, engine.visits[count])
                return True
            count = reach_others(engine, index, count)
            index += 1
            while root != NONE and walked < WALKED_PER_VISIT * (index - HEAD_START):
                if walked == engine.walked.size:
                    return False
                push_children(engine, engine.walked.items[walked], engine.walked)
                walked += 1
        if not any_partial:
            break
    split_off(engine, count)
    return True


@inline
def rejoin_former_parent(engine: Engine, group: int) -> bool:
    """Try another witness for the lost edge, which needs no search."""
    branch, visit = engine.branches[group], engine.visits[0]
    parent, visit.group = branch.former_parent, group
    if (
        engine.groups[parent].cores
        and engine.branches[parent].rank < branch.rank
        and find_witness(engine, visit, parent)
    ):
        set_parent(engine, group, parent, visit.own_witness, visit.previous_witness)
        return True
    return False


@kernel
def change_root(engine: Engine, group: int) -> None:
    """The root's tree, in `walked`, is the smaller side. So it is the one to reconnect, under the group."""
    old_root = engine.walked.items[0]
    for index in range(engine.walked.size):
        engine.branches[engine.walked.items[index]].rank = UNRANKED
    set_root(engine, group)
    reconnect(engine, old_root, NONE)


@kernel
def reconnect_all(engine: Engine) -> bool:
    """Each cluster is one tree again, unless room ran out."""
    cut_off = engine.step.cut_off
    if not reserve(engine.component_pool, cut_off.size) & reserve(
        engine.sort_pool, room_to_sort(cut_off.size)
    ):
        return False
    # Outer pieces go first: once split off, they are not searched again as part of an inner piece.
    for index in range(cut_off.size):
        group = cut_off.items[index]
        put(engine.sorted, index, -bits_of(engine.branches[group].rank) >> 32, group)
    sort(engine.sorted, cut_off.size)
    for index in range(cut_off.size):
        group = engine.sorted[index].item
        component = engine.groups[group].component
        if component == NONE or engine.branches[group].parent != NONE:
            continue
        root = engine.components[component].root
        if root == NONE:
            set_root(engine, group)
        elif root != group and not rejoin_former_parent(engine, group) and not reconnect(engine, group, root):
            change_root(engine, group)
    cut_off.size = 0
    return True
