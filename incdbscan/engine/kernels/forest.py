"""A spanning forest over the groups that hold a core, with a tree for each cluster; and merges.

Each edge keeps a witness: two cores within eps. A delete that touches no witness cannot split a cluster.
"""

import math

from incdbscan.engine.jit import inline, kernel
from incdbscan.engine.kernels.containers import NONE, Stack, push, take
from incdbscan.engine.kernels.scans import core_near_probe
from incdbscan.engine.kernels.state import Engine
from incdbscan.engine.kernels.step_delta import move_group

UNRANKED = math.inf


@kernel
def clear_parent(engine: Engine, group: int) -> None:
    branch = engine.branches[group]
    if branch.parent == NONE:
        return
    if branch.previous_sibling == NONE:
        engine.branches[branch.parent].first_child = branch.next_sibling
    else:
        engine.branches[branch.previous_sibling].next_sibling = branch.next_sibling
    if branch.next_sibling != NONE:
        engine.branches[branch.next_sibling].previous_sibling = branch.previous_sibling
    branch.parent = NONE


@kernel
def set_parent(engine: Engine, group: int, parent: int, own_witness: int, parent_witness: int) -> None:
    clear_parent(engine, group)
    branch, first = engine.branches[group], engine.branches[parent].first_child
    branch.parent, branch.previous_sibling, branch.next_sibling = parent, NONE, first
    if first != NONE:
        engine.branches[first].previous_sibling = group
    engine.branches[parent].first_child = group
    branch.own_witness, branch.parent_witness = own_witness, parent_witness
    engine.points[own_witness].was_witness = engine.points[parent_witness].was_witness = True


@inline
def push_children(engine: Engine, group: int, groups: Stack) -> None:
    child = engine.branches[group].first_child
    while child != NONE:
        push(groups, child)
        child = engine.branches[child].next_sibling


@kernel
def walk_tree(engine: Engine, root: int) -> None:
    """List the tree in `engine.walked`, parents before children."""
    walked, index = engine.walked, 0
    walked.size = 0
    push(walked, root)
    while index < walked.size:
        push_children(engine, walked.items[index], walked)
        index += 1


@kernel
def renew_ranks(engine: Engine, top: int) -> None:
    """From `top` down, each group is in its parent's component and outranks it."""
    walked, index = engine.walked, 0
    walked.size = 0
    push(walked, top)
    while index < walked.size:
        group = walked.items[index]
        index += 1
        branch = engine.branches[group]
        floor, component = engine.branches[branch.parent].rank, engine.groups[branch.parent].component
        if engine.groups[group].component != component:
            move_group(engine, group, component)
            branch.rank = floor + 1
        elif branch.rank == UNRANKED:
            branch.rank = floor + 1
        elif branch.rank <= floor:
            branch.rank = floor + max(1 / 64, floor * 1e-15)  # small, so that the rise soon dies out
        elif group != top:
            continue
        push_children(engine, group, walked)


@kernel
def graft(engine: Engine, group: int, parent: int, own_witness: int, parent_witness: int) -> None:
    """Turn the group's tree so that the group is its top, and put it under another tree's group."""
    top = group
    while group != NONE:
        branch = engine.branches[group]
        above, above_witness, below_witness = branch.parent, branch.parent_witness, branch.own_witness
        set_parent(engine, group, parent, own_witness, parent_witness)
        group, parent, own_witness, parent_witness = above, group, above_witness, below_witness
    renew_ranks(engine, top)


@inline
def set_root(engine: Engine, group: int) -> None:
    engine.components[engine.groups[group].component].root = group
    engine.branches[group].rank = 0.0


@kernel
def new_component(engine: Engine) -> int:
    number = take(engine.component_pool)
    component = engine.components[number]
    component.label = component.new_label = NONE
    component.groups = component.size = component.cores = 0
    return number


@inline
def tree_size(engine: Engine, group: int) -> int:
    component = engine.groups[group].component
    return 0 if component == NONE else engine.components[component].groups


@kernel
def connect(engine: Engine, core: int) -> None:
    """Join the trees around a new core at the probe. Only the smaller of two is ever walked."""
    own = engine.points[core].group
    group = engine.groups[own]
    if group.component == NONE:
        engine.branches[own].parent = engine.branches[own].first_child = NONE
    for hit in range(engine.hits.size):
        other = engine.hits.items[hit]
        if engine.groups[other].component in (group.component, NONE):
            continue
        witness = core_near_probe(engine, engine.groups[other])
        if witness == NONE:
            continue
        if tree_size(engine, own) <= tree_size(engine, other):
            graft(engine, own, other, core, witness)
        else:
            graft(engine, other, own, witness, core)
    if group.component == NONE:
        move_group(engine, own, new_component(engine))
        set_root(engine, own)


@inline
def cut(engine: Engine, group: int) -> None:
    engine.branches[group].former_parent = engine.branches[group].parent
    clear_parent(engine, group)
    push(engine.step.cut_off, group)


@kernel
def disconnect(engine: Engine, core: int) -> None:
    """Cut the edges that a former core witnessed. A group without cores leaves the forest."""
    own = engine.points[core].group
    if engine.points[core].was_witness:
        branch = engine.branches[own]
        if branch.parent != NONE and branch.own_witness == core:
            cut(engine, own)
        child = branch.first_child
        while child != NONE:
            following = engine.branches[child].next_sibling
            if engine.branches[child].parent_witness == core:
                cut(engine, child)
            child = following
    if engine.groups[own].cores == 0:
        component = engine.components[engine.groups[own].component]
        if component.root == own:
            component.root = NONE
        move_group(engine, own, NONE)
