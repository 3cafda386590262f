"""What a step has touched, and how it stood before. Labels are settled from this alone."""

from incdbscan.engine.jit import inline, kernel
from incdbscan.engine.kernels.containers import NONE, push
from incdbscan.engine.kernels.state import CORE, UNTOUCHED, Engine


@inline
def touch_component(engine: Engine, number: int) -> None:
    component = engine.components[number]
    if not component.touched:
        component.touched = True
        component.old_size = component.kept = component.size
        component.kept_cores = component.cores
        push(engine.step.components, number)


@inline
def withdraw(engine: Engine, number: int, members: int, cores: int) -> None:
    """Stop counting members towards a component, until the step's end shows where they belong."""
    touch_component(engine, number)
    component = engine.components[number]
    component.size -= members
    component.kept -= members
    component.cores -= cores
    component.kept_cores -= cores


@inline
def remember(engine: Engine, number: int, component: int) -> None:
    point = engine.points[number]
    point.old_role, point.old_component = point.role, component
    push(engine.step.touched, number)


@kernel
def touch(engine: Engine, number: int) -> None:
    """Call before a point's role or core changes."""
    point = engine.points[number]
    if point.old_role != UNTOUCHED:
        return
    if point.core == NONE:
        remember(engine, number, NONE)
        return
    holder = engine.groups[engine.points[point.core].group]
    holder.members -= 1
    holder.member_cores -= point.role == CORE
    withdraw(engine, holder.home, 1, point.role == CORE)
    remember(engine, number, holder.home)


@kernel
def move_group(engine: Engine, number: int, component: int) -> None:
    """Put a group in another component, or in NONE."""
    group = engine.groups[number]
    if not group.moved:
        group.moved = True
        push(engine.step.moved, number)
    if group.component != NONE:
        touch_component(engine, group.component)
        engine.components[group.component].groups -= 1
    if component != NONE:
        touch_component(engine, component)
        engine.components[component].groups += 1
    group.component = component


@inline
def component_of(engine: Engine, point: int) -> int:
    core = engine.points[point].core
    return NONE if core == NONE else engine.groups[engine.points[core].group].component
