"""Questions about the probe that change no clustering."""

from incdbscan.engine.jit import LANES, Table, count_lanes, first_lane, inline, kernel, lane, shared, spread
from incdbscan.engine.kernels.change_log import label_of, old_label
from incdbscan.engine.kernels.containers import NONE
from incdbscan.engine.kernels.nearest_core import nearest_hit_core
from incdbscan.engine.kernels.rtree import low_index
from incdbscan.engine.kernels.scans import core_near_probe, find_members, near_lanes
from incdbscan.engine.kernels.slabs import end_block, first_block
from incdbscan.engine.kernels.sources import EVERY, ROUNDING_MARGIN, find_near_probe
from incdbscan.engine.kernels.space import add_axis, distance_in, distance_to, take_root
from incdbscan.engine.kernels.state import TREE, Engine, Group, current_key


@kernel
def is_covered(engine: Engine, number: int) -> bool:
    """Whether every member of the group is surely a neighbour of the probe."""
    space, group = engine.space, engine.groups[number]
    if current_key(engine).source != TREE:
        to_centre = take_root(space, distance_in(space, engine.centres, number))
        return (to_centre + group.radius) * ROUNDING_MARGIN <= space.eps
    to_far_corner = spread(0.0)
    for axis in range(space.dimensions):
        at, coordinate = low_index(engine, group.entry, axis), space.probe[axis]
        gap = max(coordinate - engine.trees.boxes[at], engine.trees.boxes[at + LANES] - coordinate)
        to_far_corner = add_axis(space, space.norm, to_far_corner, spread(gap))
    return lane(to_far_corner, 0) * ROUNDING_MARGIN <= space.limit


@inline
def scanned_weight(engine: Engine, group: Group) -> int:
    total = 0
    for block in range(first_block(group), end_block(group)):
        near = near_lanes(engine, group, block)
        if not engine.point_table.weighted:
            total += count_lanes(near)
        while engine.point_table.weighted and near:
            total += engine.point_table.weights[engine.slabs.points[block * LANES + first_lane(near)]]
            near &= near - 1
    return total


@shared
def exact_count(engine: Engine) -> int:
    find_near_probe(engine)
    total = 0
    for hit in range(engine.hits.size):
        group = engine.groups[engine.hits.items[hit]]
        worth_checking = group.size > LANES and not engine.point_table.weighted
        covered = worth_checking and is_covered(engine, engine.hits.items[hit])
        total += group.size if covered else scanned_weight(engine, group)
    return total


@shared
def nearest_label(engine: Engine) -> int:
    """Which core is nearest matters only where two clusters are within eps."""
    find_near_probe(engine)
    component = NONE
    for hit in range(engine.hits.size):
        group = engine.groups[engine.hits.items[hit]]
        if group.component not in (component, NONE) and core_near_probe(engine, group) != NONE:
            if component != NONE:
                return label_of(engine, nearest_hit_core(engine, NONE, engine.space.limit))
            component = group.component
    return old_label(engine, component)


@shared
def find_neighbours(engine: Engine, points: Table[int], distances: Table[float]) -> int:
    """Returns how many there are."""
    find_near_probe(engine)
    count = 0
    for hit in range(engine.hits.size):
        for index in range(find_members(engine, engine.groups[engine.hits.items[hit]], EVERY, False)):
            points[count] = engine.found.items[index]
            distances[count] = distance_to(engine, engine.points[points[count]].slot)
            count += 1
    return count
