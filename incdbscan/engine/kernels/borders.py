"""Each border belongs to its nearest core, and each core knows its borders."""

import math

from incdbscan.engine.jit import LANES, first_lane, inline, kernel
from incdbscan.engine.kernels.containers import NONE, push
from incdbscan.engine.kernels.nearest_core import nearest_hit_core
from incdbscan.engine.kernels.scans import near_among
from incdbscan.engine.kernels.slabs import end_block, first_block, member_lanes
from incdbscan.engine.kernels.space import distance_to
from incdbscan.engine.kernels.state import BORDER, NOISE, Engine, Group
from incdbscan.engine.kernels.step_delta import touch


@inline
def detach(engine: Engine, number: int) -> None:
    """A touched point leaves its ring and is noise."""
    point = engine.points[number]
    engine.points[point.previous_border].next_border = point.next_border
    engine.points[point.next_border].previous_border = point.previous_border
    point.next_border = point.previous_border = number
    point.core, point.role, point.reach = NONE, NOISE, math.inf


@kernel
def offer(engine: Engine, number: int, core: int, distance: float) -> None:
    """The point becomes a border of this core, unless it has a nearer one, or an older one as near."""
    point, host = engine.points[number], engine.points[core]
    if distance > point.reach:
        return
    if distance == point.reach and engine.points[point.core].arrival <= host.arrival:
        return
    touch(engine, number)
    detach(engine, number)
    point.core, point.role, point.reach = core, BORDER, distance
    point.previous_border, point.next_border = core, host.next_border
    engine.points[host.next_border].previous_border = number
    host.next_border = number


@inline
def offer_to_group(engine: Engine, core: int, group: Group) -> None:
    """Offer a new core, which is at the probe, to the group's other points."""
    for block in range(first_block(group), end_block(group)):
        near = near_among(engine, group, block, member_lanes(group, block) & ~engine.slabs.core_lanes[block])
        while near:
            slot = block * LANES + first_lane(near)
            offer(engine, engine.slabs.points[slot], core, distance_to(engine, slot))
            near &= near - 1


@kernel
def attach(engine: Engine, point: int) -> None:
    """Give the point at the probe, which is no core, its nearest core among the hits."""
    if nearest_hit_core(engine, NONE, engine.space.limit) != NONE:
        offer(engine, point, engine.candidate.point, engine.candidate.distance)


@inline
def release_borders(engine: Engine, core: int) -> None:
    while engine.points[core].next_border != core:
        border = engine.points[core].next_border
        touch(engine, border)
        detach(engine, border)
        push(engine.step.to_recheck, border)
