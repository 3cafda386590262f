"""Makes a clustering that was built afresh, under other settings, look like one step from the former one."""

from incdbscan.engine.jit import Table, inline, shared
from incdbscan.engine.kernels.containers import NONE, reserve
from incdbscan.engine.kernels.forest import new_component
from incdbscan.engine.kernels.state import NOISE, Engine, FormerState
from incdbscan.engine.kernels.step_delta import touch, touch_component


@inline
def starts_cluster(former: Table[FormerState], row: int) -> bool:
    return former[row].label != NONE and (row == 0 or former[row].label != former[row - 1].label)


@inline
def add_former_cluster(engine: Engine, state: FormerState) -> int:
    """A component with no groups, which the step will hand its label on from."""
    number = new_component(engine)
    component = engine.components[number]
    component.label, component.born = state.label, state.born
    touch_component(engine, number)
    return number


@shared
def recall_former(engine: Engine, former: Table[FormerState]) -> bool:
    """Begin a step, unless there is no room. `former` has all of the current key's points, by label."""
    clusters, component = 0, NONE
    for row in range(len(former)):
        clusters += starts_cluster(former, row)
    if not reserve(engine.component_pool, clusters):
        return False
    for row in range(len(former)):
        touch(engine, former[row].point)
    for index in range(engine.step.components.size):
        engine.components[engine.step.components.items[index]].label = NONE
    engine.cluster_count += clusters - engine.step.components.size
    for row in range(len(former)):
        if starts_cluster(former, row):
            component = add_former_cluster(engine, former[row])
        if component != NONE:
            engine.components[component].old_size += 1
        point = engine.points[former[row].point]
        engine.noise_count += (former[row].role == NOISE) - (point.role == NOISE)
        point.old_role, point.old_component = former[row].role, component
    return True
