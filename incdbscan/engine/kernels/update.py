"""A step: insert, remove, decide roles, reconnect the forest, report.

Inserts come first, so a cluster that a moved point holds together is never taken apart. Every part
can stop for lack of room and go on where it was.
"""

import math

from incdbscan.engine.jit import inline, kernel, prefetch, shared
from incdbscan.engine.kernels import borders, counts, forest, groups, point_table, rtree
from incdbscan.engine.kernels.change_log import report
from incdbscan.engine.kernels.containers import NONE, pop, reserve
from incdbscan.engine.kernels.index_choice import choose_source
from incdbscan.engine.kernels.links import reserve_links
from incdbscan.engine.kernels.reconnect import reconnect_all
from incdbscan.engine.kernels.slabs import set_core
from incdbscan.engine.kernels.sources import find_near_point, find_near_probe
from incdbscan.engine.kernels.space import aim_at_row, coordinate_index
from incdbscan.engine.kernels.state import ABSENT, CORE, NOISE, PREFETCHED, TREE, Engine, current_key
from incdbscan.engine.kernels.step_delta import remember, touch


@kernel
def promote(engine: Engine, number: int) -> None:
    """The point at the probe becomes a core: it takes in borders and joins the clusters around it."""
    point = engine.points[number]
    touch(engine, number)
    borders.detach(engine, number)
    point.role, point.core = CORE, number
    set_core(engine.slabs, point.slot, True)
    engine.groups[point.group].cores += 1
    if engine.groups[point.group].cores == 1 and current_key(engine).source == TREE:
        rtree.mark_core(engine, engine.groups[point.group].entry)
    for hit in range(engine.hits.size):
        group = engine.groups[engine.hits.items[hit]]
        if group.cores < group.size:
            borders.offer_to_group(engine, number, group)
    forest.connect(engine, number)


@kernel
def demote(engine: Engine, number: int) -> None:
    """A core becomes noise. Its borders are queued, and the edges that it witnessed are cut."""
    point = engine.points[number]
    touch(engine, number)
    borders.release_borders(engine, number)
    borders.detach(engine, number)
    set_core(engine.slabs, point.slot, False)
    engine.groups[point.group].cores -= 1
    forest.disconnect(engine, number)


@inline
def reserve_insert(engine: Engine, group: int) -> bool:
    room = groups.reserve_membership(engine, group)
    if engine.links.enabled:
        room &= reserve_links(engine.links, engine.hits.size)
    return room & reserve(engine.component_pool, engine.hits.size + 1)


@inline
def enter_as_noise(engine: Engine, number: int, row: int) -> None:
    table, batch, point = engine.point_table, engine.batch, engine.points[number]
    point.role = ABSENT
    remember(engine, number, NONE)
    point.role, point.core, point.reach, point.was_witness = NOISE, NONE, math.inf, False
    point.next_border = point.previous_border = number
    if table.weighted:
        table.weights[number] = batch.weights[row] if len(batch.weights) else 1
    for axis in range(table.given_dimensions):
        table.given[number * table.given_dimensions + axis] = batch.given[row * table.given_dimensions + axis]


@kernel
def take_over(engine: Engine, new: int, old: int) -> None:
    """A move: the new point carries on the old one's history, and the old one leaves unreported."""
    touch(engine, old)
    before, after = engine.points[old], engine.points[new]
    after.old_role, after.old_component = before.old_role, before.old_component
    before.old_role, before.old_component = ABSENT, NONE


@shared
def insert(engine: Engine, row: int) -> bool:
    """Cluster the point `step.arriving`, which lies at a row of the batch, unless there is no room."""
    if not choose_source(engine):
        return False
    aim_at_row(engine.space, engine.batch.places, row)
    find_near_probe(engine)
    group = groups.choose_group(engine)
    if not reserve_insert(engine, group):
        return False
    point, engine.step.arriving = engine.step.arriving, NONE
    enter_as_noise(engine, point, row)
    if engine.step.replaced != NONE:
        take_over(engine, point, engine.step.replaced)
    if group == NONE:
        group = groups.create_group(engine)
    count = counts.count_arrival(engine, group, counts.weight_of(engine, point))
    groups.join_group(engine, group, point, count)
    if count >= engine.min_samples:
        promote(engine, point)
    else:
        borders.attach(engine, point)
    while engine.step.to_recheck.size:
        neighbour = pop(engine.step.to_recheck)
        find_near_point(engine, neighbour)
        promote(engine, neighbour)
    if engine.groups[group].size >= counts.count_cap(engine):
        engine.groups[group].dense = True
    return True


@kernel
def remove(engine: Engine, number: int) -> None:
    point = engine.points[number]
    group = engine.groups[point.group]
    if point.role == CORE:
        demote(engine, number)
    else:
        touch(engine, number)
        borders.detach(engine, number)
    point.role = ABSENT
    point_table.unindex(engine, number)
    find_near_point(engine, number)
    groups.leave_group(engine, number)
    counts.count_departure(engine, counts.weight_of(engine, number))
    if group.dense and group.size < engine.min_samples:
        counts.reset_counts(engine, group)
    if group.size == 0:
        groups.free_group(engine, point.group)


@kernel
def falls_short(engine: Engine, point: int) -> bool:
    """A low count is only a bound. This settles it, for the core at the probe."""
    if counts.recount(engine, point) >= engine.min_samples:
        return False
    if engine.links.enabled and engine.links.lists[engine.points[point].group].partial:
        find_near_probe(engine)
        return counts.recount(engine, point) < engine.min_samples
    return True


@kernel
def decide_roles(engine: Engine) -> bool:
    """Demote the queued cores that fall short, and find a core for each border that lost its own."""
    while engine.step.to_recheck.size:
        most_links = min(counts.count_cap(engine), engine.group_pool.used)
        if engine.links.enabled and not reserve_links(engine.links, most_links):
            return False
        point = pop(engine.step.to_recheck)
        if engine.points[point].role == ABSENT:
            continue
        find_near_point(engine, point)
        if engine.points[point].role == CORE:
            if not falls_short(engine, point):
                continue
            demote(engine, point)
        borders.attach(engine, point)
    return True


@inline
def prefetch_surroundings(engine: Engine, number: int) -> None:
    point = engine.points[number]
    prefetch(engine.groups, point.group)
    prefetch(engine.branches, point.group)
    prefetch(engine.points, point.next_border)
    prefetch(engine.slabs.points, point.slot)
    for axis in range(min(engine.space.dimensions, 3)):
        prefetch(engine.slabs.places, coordinate_index(engine.space, point.slot, axis))


@shared
def finish_step(engine: Engine) -> bool:
    """Remove the leaving points and end the step, unless room ran out."""
    leaving = engine.step.leaving
    for index in range(leaving.size):
        if index + 2 * PREFETCHED < leaving.size:
            prefetch(engine.points, leaving.items[index + 2 * PREFETCHED])
            prefetch_surroundings(engine, leaving.items[index + PREFETCHED])
        remove(engine, leaving.items[index])
    leaving.size = 0
    return decide_roles(engine) and reconnect_all(engine) and report(engine)
