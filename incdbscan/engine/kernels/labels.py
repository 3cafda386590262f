"""Hands labels on from the clusters before a step to those after it, by the members that they share."""

from incdbscan.engine.jit import inline, kernel
from incdbscan.engine.kernels.containers import NONE, put, reserve, room_to_sort, sort, take
from incdbscan.engine.kernels.forest import walk_tree
from incdbscan.engine.kernels.slabs import is_core
from incdbscan.engine.kernels.state import BORN, CORE, DIED, MERGED, SPLIT, Engine, Overlap, current_key
from incdbscan.engine.kernels.step_delta import touch_component, withdraw

NEVER = 1 << 62


@inline
def reserve_labelling(engine: Engine) -> bool:
    step = engine.step
    # Each touched point and moved group makes an overlap at most, and touches one more component.
    components = min(step.components.size + step.touched.size, engine.component_pool.used)
    overlaps = step.touched.size + step.moved.size + components
    return (
        reserve(engine.overlap_pool, overlaps)
        & reserve(engine.sort_pool, room_to_sort(overlaps + components))
        & reserve(engine.event_pool, 2 * components)
    )


@inline
def add_overlap(engine: Engine, old: int, new: int, members: int, cores: int) -> None:
    overlap = engine.overlaps[take(engine.overlap_pool)]
    overlap.old, overlap.new, overlap.members, overlap.cores = old, new, members, cores


@inline
def deposit(engine: Engine, old: int, new: int, members: int, cores: int, lasting_cores: int) -> None:
    """Count members that were withdrawn from `old`, or came from NONE, towards `new`."""
    touch_component(engine, new)
    component = engine.components[new]
    component.size += members
    component.cores += cores
    if old == new:
        component.kept += members
        component.kept_cores += lasting_cores
    elif old != NONE:
        add_overlap(engine, old, new, members, lasting_cores)


@kernel
def update_sizes(engine: Engine) -> None:
    """Sizes are right again, and the overlaps list all that went from one component to another."""
    for index in range(engine.step.moved.size):
        group = engine.groups[engine.step.moved.items[index]]
        if group.members:
            withdraw(engine, group.home, group.members, group.member_cores)
            deposit(
                engine, group.home, group.component, group.members, group.member_cores, group.member_cores
            )
    for index in range(engine.step.touched.size):
        point = engine.points[engine.step.touched.items[index]]
        if point.core != NONE:
            holder, core = engine.groups[engine.points[point.core].group], point.role == CORE
            holder.members += 1
            holder.member_cores += core
            deposit(engine, point.old_component, holder.component, 1, core, core and point.old_role == CORE)


@inline
def nothing_to_decide(engine: Engine) -> bool:
    for index in range(engine.step.components.size):
        if engine.components[engine.step.components.items[index]].kept == 0:
            return False
    return engine.overlap_pool.used == 0


@inline
def overlap_at(engine: Engine, position: int) -> Overlap:
    return engine.overlaps[engine.sorted[position].item]


@kernel
def rank_overlaps(engine: Engine) -> int:
    """Leave one overlap for each pair in `sorted`, by falling size and then by label; return how many."""
    entries, pairs = engine.sorted, 0
    for index in range(engine.overlap_pool.used):
        overlap = engine.overlaps[index]
        put(entries, index, overlap.old * engine.component_pool.used + overlap.new, index)
    sort(entries, engine.overlap_pool.used)
    last_pair = NONE
    for index in range(engine.overlap_pool.used):
        overlap = overlap_at(engine, index)
        if entries[index].key == last_pair:
            overlap_at(engine, pairs - 1).members += overlap.members
            overlap_at(engine, pairs - 1).cores += overlap.cores
            overlap.cores = 0  # so that `find_sources_and_heirs` passes over it
        else:
            last_pair = entries[index].key
            put(entries, pairs, engine.components[overlap.old].label, entries[index].item)
            pairs += 1
    sort(entries, pairs)
    for index in range(pairs):
        entries[index].key = -overlap_at(engine, index).members
    sort(entries, pairs)
    return pairs


@kernel
def oldest_core(engine: Engine, number: int) -> int:
    """When the component's oldest core arrived. It costs a walk, so only ties and fresh clusters ask."""
    component = engine.components[number]
    if component.oldest == NONE:
        component.oldest = NEVER
        walk_tree(engine, component.root)
        for index in range(engine.walked.size):
            group = engine.groups[engine.walked.items[index]]
            for slot in range(group.start, group.start + group.size):
                if is_core(engine.slabs, slot):
                    component.oldest = min(component.oldest, engine.points[engine.slabs.points[slot]].arrival)
    return component.oldest


@kernel
def hand_on_labels(engine: Engine, pairs: int) -> None:
    position = 0
    while position < pairs:
        first, taker = overlap_at(engine, position), NONE
        old = engine.components[first.old]
        while position < pairs:  # through the overlaps that tie with the first
            overlap = overlap_at(engine, position)
            if overlap.old != first.old or overlap.members != first.members:
                break
            position += 1
            free = not old.handed_on and engine.components[overlap.new].new_label == NONE
            if free and (taker == NONE or oldest_core(engine, overlap.new) < oldest_core(engine, taker)):
                taker = overlap.new
        if taker != NONE:
            engine.components[taker].new_label, engine.components[taker].new_born = old.label, old.born
            old.handed_on = True


@kernel
def find_sources_and_heirs(engine: Engine) -> None:
    """Each component knows the overlap by which it got most cores, and by which it gave most."""
    components = engine.components
    for number in range(engine.overlap_pool.used):
        overlap = engine.overlaps[number]
        if overlap.cores == 0:
            continue
        old, new = components[overlap.old], components[overlap.new]
        rival = engine.overlaps[number if new.source == NONE else new.source]
        if (-overlap.cores, old.label) <= (-rival.cores, components[rival.old].label):
            new.source = number
        rival = engine.overlaps[number if old.heir == NONE else old.heir]
        if (-overlap.cores, new.new_label) <= (-rival.cores, components[rival.new].new_label):
            old.heir = number


@kernel
def give_fresh_labels(engine: Engine) -> None:
    fresh = 0
    for index in range(engine.step.components.size):
        number = engine.step.components.items[index]
        if engine.components[number].groups and engine.components[number].new_label == NONE:
            put(engine.sorted, fresh, oldest_core(engine, number), number)
            fresh += 1
    sort(engine.sorted, fresh)
    for index in range(fresh):
        component = engine.components[engine.sorted[index].item]
        component.new_label = current_key(engine).next_label + index
        component.new_born = engine.point_table.arrivals
    current_key(engine).next_label += fresh


@kernel
def log_event(engine: Engine, kind: int, label: int, other: int, size: int) -> None:
    event = engine.cluster_events[take(engine.event_pool)]
    event.step, event.kind, event.size = engine.step.number, kind, size
    event.label, event.other = label, other
    engine.cluster_count += 1 if kind in (BORN, SPLIT) else -1


@kernel
def log_events(engine: Engine, first_fresh: int) -> None:
    """Close the labels that nobody took and open the fresh ones, in order of label."""
    components, count = engine.components, 0
    for index in range(engine.step.components.size):
        number = engine.step.components.items[index]
        if components[number].label != NONE and not components[number].handed_on:
            put(engine.sorted, count, components[number].label, number)
            count += 1
        if components[number].new_label >= first_fresh:
            put(engine.sorted, count, components[number].new_label, number)
            count += 1
    sort(engine.sorted, count)
    for index in range(count):
        label, component = engine.sorted[index].key, components[engine.sorted[index].item]
        if label >= first_fresh:
            other = (
                NONE if component.source == NONE else components[engine.overlaps[component.source].old].label
            )
            log_event(engine, BORN if other == NONE else SPLIT, label, other, component.size)
        else:
            other = (
                NONE if component.heir == NONE else components[engine.overlaps[component.heir].new].new_label
            )
            log_event(engine, DIED if other == NONE else MERGED, label, other, component.old_size)


@kernel
def match_clusters(engine: Engine) -> None:
    for index in range(engine.step.components.size):
        number = engine.step.components.items[index]
        component = engine.components[number]
        component.new_label = component.oldest = component.source = component.heir = NONE
        component.handed_on = False
        if component.kept:
            add_overlap(engine, number, number, component.kept, component.kept_cores)
    hand_on_labels(engine, rank_overlaps(engine))
    first_fresh = current_key(engine).next_label
    give_fresh_labels(engine)
    find_sources_and_heirs(engine)
    log_events(engine, first_fresh)
    engine.overlap_pool.used = 0
