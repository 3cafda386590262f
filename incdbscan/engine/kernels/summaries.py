"""What describes the points in `engine.found`: their centroid, their bounds, and an example.

Sums run in order of arrival, so no digit depends on how the engine has laid the points out. `values` has a
row for each point, or is empty if the points' places serve. On a sphere it holds latitude and longitude.
"""

import math

from incdbscan.engine.jit import Table, inline, kernel, shared
from incdbscan.engine.kernels.change_log import push_members
from incdbscan.engine.kernels.containers import NONE, put, reserve, room_to_sort, sort
from incdbscan.engine.kernels.forest import walk_tree
from incdbscan.engine.kernels.nearest_core import consider_core, forget_candidate
from incdbscan.engine.kernels.space import coordinate_index, distance_in
from incdbscan.engine.kernels.state import ABSENT, Engine


@inline
def value_of(engine: Engine, values: Table[float], width: int, point: int, axis: int) -> float:
    if len(values):
        return values[point * width + axis]
    return engine.slabs.places[coordinate_index(engine.space, engine.points[point].slot, axis)]


@inline
def reserve_members(engine: Engine, component: int) -> bool:
    return reserve(engine.sort_pool, room_to_sort(engine.components[component].size))


@shared
def find_cluster(engine: Engine, component: int) -> None:
    """List the component's points in `engine.found`, in order of arrival."""
    found = engine.found
    walk_tree(engine, engine.components[component].root)
    found.size = 0
    for index in range(engine.walked.size):
        push_members(engine, engine.groups[engine.walked.items[index]])
    for index in range(found.size):
        put(engine.sorted, index, engine.points[found.items[index]].arrival, found.items[index])
    sort(engine.sorted, found.size)
    for index in range(found.size):
        found.items[index] = engine.sorted[index].item


@kernel
def add_left_point(engine: Engine, values: Table[float], point: int) -> None:
    """A point that has left the sphere has no place any more."""
    radians, sums = math.pi / engine.space.half_turn, engine.space.probe
    latitude, longitude = values[2 * point] * radians, values[2 * point + 1] * radians
    sums[0] += math.cos(latitude) * math.cos(longitude)
    sums[1] += math.cos(latitude) * math.sin(longitude)
    sums[2] += math.sin(latitude)


@kernel
def aim_at_mean(engine: Engine, values: Table[float]) -> None:
    space = engine.space
    space.probe_row = NONE
    for axis in range(space.dimensions):
        space.probe[axis] = 0.0
    for index in range(engine.found.size):
        point = engine.points[engine.found.items[index]]
        if point.role == ABSENT:
            add_left_point(engine, values, engine.found.items[index])
            continue
        for axis in range(space.dimensions):
            space.probe[axis] += engine.slabs.places[coordinate_index(space, point.slot, axis)]
    for axis in range(space.dimensions):
        space.probe[axis] /= engine.found.size


@shared
def find_centroid(engine: Engine, values: Table[float], centroid: Table[float]) -> None:
    space, width = engine.space, len(centroid)
    if space.half_turn:
        aim_at_mean(engine, values)
        x, y, z = space.probe[0], space.probe[1], space.probe[2]
        centroid[0] = math.atan2(z, math.sqrt(x * x + y * y)) * (space.half_turn / math.pi)
        centroid[1] = math.atan2(y, x) * (space.half_turn / math.pi)
        return
    for axis in range(width):
        centroid[axis] = 0.0
    for index in range(engine.found.size):
        for axis in range(width):
            centroid[axis] += value_of(engine, values, width, engine.found.items[index], axis)
    for axis in range(width):
        centroid[axis] /= engine.found.size


@inline
def unwrapped(longitude: float, centre: float, half_turn: float) -> float:
    """The same longitude, within half a turn of `centre`."""
    return longitude - 2 * half_turn * math.floor((longitude - centre) / (2 * half_turn) + 0.5)


@kernel
def find_arc(
    engine: Engine, values: Table[float], centre: float, low: Table[float], high: Table[float]
) -> None:
    """The longitudes furthest west and east of `centre`."""
    west, east = math.inf, -math.inf
    for index in range(engine.found.size):
        longitude = values[2 * engine.found.items[index] + 1]
        around = unwrapped(longitude, centre, engine.space.half_turn)
        if around < west:
            west, low[1] = around, longitude
        if around > east:
            east, high[1] = around, longitude


@shared
def find_bounds(
    engine: Engine, values: Table[float], centroid: Table[float], low: Table[float], high: Table[float]
) -> None:
    width = len(centroid)
    for axis in range(width):
        low[axis], high[axis] = math.inf, -math.inf
    for index in range(engine.found.size):
        for axis in range(width):
            value = value_of(engine, values, width, engine.found.items[index], axis)
            low[axis], high[axis] = min(low[axis], value), max(high[axis], value)
    if engine.space.half_turn and high[1] - low[1] > engine.space.half_turn:
        find_arc(engine, values, centroid[1], low, high)


@shared
def find_example(engine: Engine) -> int:
    """The core that is nearest to the mean of the points' places. All of them must be live."""
    aim_at_mean(engine, engine.point_table.given)
    forget_candidate(engine, NONE)
    for index in range(engine.found.size):
        point = engine.found.items[index]
        consider_core(
            engine, point, distance_in(engine.space, engine.slabs.places, engine.points[point].slot)
        )
    return engine.candidate.point
