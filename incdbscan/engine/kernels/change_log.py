"""Ends a step: settles the labels, logs every point that changed, and clears the step's delta."""

from incdbscan.engine.jit import inline, kernel
from incdbscan.engine.kernels.containers import NONE, give_back, push, put, reserve, room_to_sort, sort, take
from incdbscan.engine.kernels.forest import walk_tree
from incdbscan.engine.kernels.labels import match_clusters, nothing_to_decide, reserve_labelling, update_sizes
from incdbscan.engine.kernels.slabs import is_core
from incdbscan.engine.kernels.state import ABSENT, NOISE, UNTOUCHED, Engine, Group
from incdbscan.engine.kernels.step_delta import component_of, remember


@inline
def old_label(engine: Engine, component: int) -> int:
    return NONE if component == NONE else engine.components[component].label


@inline
def new_label(engine: Engine, component: int) -> int:
    return NONE if component == NONE else engine.components[component].new_label


@inline
def label_of(engine: Engine, point: int) -> int:
    """Between two steps."""
    return old_label(engine, component_of(engine, point))


@kernel
def push_members(engine: Engine, group: Group) -> None:
    """Add the group's cores and their borders to `engine.found`."""
    for slot in range(group.start, group.start + group.size):
        if is_core(engine.slabs, slot):
            core = point = engine.slabs.points[slot]
            while True:
                push(engine.found, point)
                point = engine.points[point].next_border
                if point == core:
                    break


@inline
def remember_if_relabelled(engine: Engine, number: int) -> None:
    group = engine.groups[number]
    if group.home != NONE and old_label(engine, group.home) != new_label(engine, group.component):
        engine.found.size = 0
        push_members(engine, group)
        for index in range(engine.found.size):
            if engine.points[engine.found.items[index]].old_role == UNTOUCHED:
                remember(engine, engine.found.items[index], group.home)


@kernel
def remember_relabelled(engine: Engine) -> None:
    """Every point whose label changes is among the touched ones."""
    step = engine.step
    for index in range(step.components.size):
        component = engine.components[step.components.items[index]]
        if component.groups and component.label not in (NONE, component.new_label):
            walk_tree(engine, component.root)
            for walked in range(engine.walked.size):
                if not engine.groups[engine.walked.items[walked]].moved:
                    remember_if_relabelled(engine, engine.walked.items[walked])
    for index in range(step.moved.size):
        remember_if_relabelled(engine, step.moved.items[index])


@kernel
def log_changes(engine: Engine) -> None:
    """Log the touched points that changed, in order of arrival."""
    touched = engine.step.touched
    for index in range(touched.size):
        put(engine.sorted, index, engine.points[touched.items[index]].arrival, touched.items[index])
    sort(engine.sorted, touched.size)
    for index in range(touched.size):
        number = engine.sorted[index].item
        point = engine.points[number]
        before = old_label(engine, point.old_component)
        after = new_label(engine, component_of(engine, number))
        if before != after or point.old_role != point.role:
            change = engine.changes[take(engine.change_pool)]
            change.step, change.id, change.point = engine.step.number, point.id, number
            change.old_label, change.new_label = before, after
            change.old_role, change.new_role = point.old_role, point.role
            engine.noise_count += (point.role == NOISE) - (point.old_role == NOISE)
        point.old_role = UNTOUCHED
        if point.role == ABSENT:
            give_back(engine.point_table.pool, number)
    touched.size = 0


@inline
def clear_delta(engine: Engine) -> None:
    step = engine.step
    for index in range(step.moved.size):
        group = engine.groups[step.moved.items[index]]
        group.home, group.moved = group.component, False
    for index in range(step.components.size):
        component = engine.components[step.components.items[index]]
        component.label, component.born, component.touched = component.new_label, component.new_born, False
        if component.groups == 0:
            give_back(engine.component_pool, step.components.items[index])
    step.settled, step.moved.size, step.components.size = step.components.size, 0, 0


@kernel
def report(engine: Engine) -> bool:
    """The step is over, unless room ran out."""
    step = engine.step
    if not step.labelled:
        if not reserve_labelling(engine):
            return False
        update_sizes(engine)
        if not nothing_to_decide(engine):
            match_clusters(engine)
            remember_relabelled(engine)
        step.labelled = True
    if not reserve(engine.change_pool, step.touched.size) & reserve(
        engine.sort_pool, room_to_sort(step.touched.size)
    ):
        return False
    log_changes(engine)
    clear_delta(engine)
    step.labelled = step.under_way = False
    step.number += 1
    return True
