"""A group's members lie side by side in a slab of 2**k slots, so that a scan takes LANES at a time."""

from incdbscan.engine.jit import LANES, block_of, inline, kernel, lane_of, prefetch
from incdbscan.engine.kernels.containers import NONE, reserve
from incdbscan.engine.kernels.index_state import Slabs
from incdbscan.engine.kernels.space import coordinate_index, store_probe
from incdbscan.engine.kernels.state import Engine, Group

ALL_LANES = (1 << LANES) - 1


@inline
def first_block(group: Group) -> int:
    return block_of(group.start)


@inline
def end_block(group: Group) -> int:
    return block_of(group.start + group.size + LANES - 1)


@inline
def member_lanes(group: Group, block: int) -> int:
    """A slab either fills whole blocks or lies within one."""
    count = min(group.start + group.size - block * LANES, LANES)
    return ((1 << count) - 1) & (ALL_LANES << lane_of(group.start))


@inline
def prefetch_slab(engine: Engine, dimensions: int, slot: int) -> None:
    """Fetching all hits at once overlaps their waits for memory."""
    prefetch(engine.slabs.counts, slot)
    if dimensions <= 3:
        for axis in range(dimensions):
            prefetch(engine.slabs.places, (block_of(slot) * dimensions + axis) * LANES)


@inline
def is_core(slabs: Slabs, slot: int) -> bool:
    return slabs.core_lanes[block_of(slot)] >> lane_of(slot) & 1 != 0


@inline
def set_core(slabs: Slabs, slot: int, core: bool) -> None:
    others = slabs.core_lanes[block_of(slot)] & ~(1 << lane_of(slot))
    slabs.core_lanes[block_of(slot)] = others | core << lane_of(slot)


@inline
def reserve_slab(slabs: Slabs, slab_class: int) -> bool:
    return slabs.first_free[slab_class] != NONE or reserve(slabs.pool, max((1 << slab_class) // LANES, 1))


@inline
def release_slab(slabs: Slabs, start: int, slab_class: int) -> None:
    slabs.points[start], slabs.first_free[slab_class] = slabs.first_free[slab_class], start


@kernel
def take_slab(slabs: Slabs, slab_class: int) -> int:
    start, size = slabs.first_free[slab_class], 1 << slab_class
    if start != NONE:
        slabs.first_free[slab_class] = slabs.points[start]
        return start
    start = slabs.pool.used * LANES
    slabs.pool.used += max(size // LANES, 1)
    for spare in range(start + size, start + LANES, size):
        release_slab(slabs, spare, slab_class)
    return start


@inline
def move_member(engine: Engine, source: int, target: int) -> None:
    slabs, space = engine.slabs, engine.space
    for axis in range(space.dimensions):
        coordinate = slabs.places[coordinate_index(space, source, axis)]
        slabs.places[coordinate_index(space, target, axis)] = coordinate
    slabs.counts[target], slabs.points[target] = slabs.counts[source], slabs.points[source]
    set_core(slabs, target, is_core(slabs, source))
    engine.points[slabs.points[target]].slot = target


@kernel
def change_slab(engine: Engine, group: Group, slab_class: int) -> None:
    start = take_slab(engine.slabs, slab_class)
    for offset in range(group.size):
        move_member(engine, group.start + offset, start + offset)
    release_slab(engine.slabs, group.start, group.slab_class)
    group.start, group.slab_class = start, slab_class


@inline
def is_full(group: Group) -> bool:
    return group.size == 1 << group.slab_class


@inline
def append_member(engine: Engine, group: Group, point: int, count: int) -> None:
    """Store the point, which is at the probe."""
    if is_full(group):
        change_slab(engine, group, group.slab_class + 1)
    slot = group.start + group.size
    group.size += 1
    store_probe(engine.space, engine.slabs.places, slot)
    engine.slabs.counts[slot], engine.slabs.points[slot] = count, point
    set_core(engine.slabs, slot, False)
    engine.points[point].slot = slot


@inline
def drop_member(engine: Engine, group: Group, slot: int) -> None:
    group.size -= 1
    move_member(engine, group.start + group.size, slot)
    roomy = 1 << group.slab_class > max(LANES, 4 * group.size)
    if roomy and reserve_slab(engine.slabs, group.slab_class - 1):
        change_slab(engine, group, group.slab_class - 1)
