"""Which members of one group are near the probe: by a scan or, in a large group, by its own tree."""

from incdbscan.engine.jit import LANES, at_most, bits_of, first_lane, float_from, inline, kernel, spread
from incdbscan.engine.kernels import rtree, search
from incdbscan.engine.kernels.containers import NONE, push, reserve
from incdbscan.engine.kernels.slabs import ALL_LANES, end_block, first_block, member_lanes
from incdbscan.engine.kernels.space import aim_at, block_distances, distance_to
from incdbscan.engine.kernels.state import CUSTOM, FANOUT, Engine, Group

LARGE_GROUP = 512
SCANS_WORTH_A_TREE = 200  # building a tree costs about as much as so many scans


@inline
def near_among(engine: Engine, group: Group, block: int, among: int) -> int:
    """Which of these members of the group are neighbours of the probe."""
    space = engine.space
    if space.norm == CUSTOM:  # its groups are single points
        return among if among and distance_to(engine, group.start) <= space.limit else 0
    return at_most(block_distances(space, engine.slabs.places, block, among), spread(space.limit)) & among


@inline
def near_lanes(engine: Engine, group: Group, block: int) -> int:
    return near_among(engine, group, block, member_lanes(group, block))


@kernel
def build_point_tree(engine: Engine, group: Group) -> None:
    space = engine.space
    for axis in range(space.dimensions):
        space.probe_high[axis] = space.probe[axis]
    row = space.probe_row
    group.tree = rtree.new_node(engine, 0, True)
    for slot in range(group.start, group.start + group.size):
        aim_at(space, engine.slabs.places, slot)
        rtree.insert(engine, rtree.descend(engine, group.tree), engine.slabs.points[slot])
    space.probe_row = row
    for axis in range(space.dimensions):
        space.probe[axis] = space.probe_high[axis]


@inline
def credit_upkeep(group: Group) -> None:
    """A new member would have cost a tree something, which counts against building one."""
    group.scanned = max(group.scanned - SCANS_WORTH_A_TREE // LANES, 0)


@inline
def charge_scan(engine: Engine, group: Group, blocks: int) -> None:
    """Give a large group a tree once scanning it has cost as much as building one would."""
    if group.size >= LARGE_GROUP and group.tree == NONE and not engine.space.wide:
        group.scanned += blocks
        overdue = group.scanned * LANES > SCANS_WORTH_A_TREE * group.size
        if overdue and reserve(engine.trees.pool, group.size // (FANOUT // 2 - 1) + FANOUT):
            build_point_tree(engine, group)


@kernel
def find_in_tree(engine: Engine, root: int, enough: int) -> int:
    walk, beyond_eps = engine.trees.point_walk, float_from(bits_of(engine.space.limit) + 1)
    engine.found.size = 0
    search.open_node(engine, walk, root, beyond_eps)
    while walk.size and engine.found.size < enough:
        point = search.next_nearer(engine, walk, beyond_eps)
        if point != NONE:
            push(engine.found, point)
    walk.size = 0
    return engine.found.size


@kernel
def find_members(engine: Engine, group: Group, enough: int, cores_only: bool) -> int:
    """List in `engine.found` the members near the probe, or at least `enough`, and return how many."""
    found, slabs = engine.found, engine.slabs
    if group.tree != NONE and (group.cores == group.size or not cores_only):
        return find_in_tree(engine, group.tree, enough)
    found.size, block = 0, end_block(group)
    while block > first_block(group) and found.size < enough:  # newer members first: they stay longer
        block -= 1
        among = member_lanes(group, block) & (slabs.core_lanes[block] if cores_only else ALL_LANES)
        near = near_among(engine, group, block, among)
        while near:
            push(found, slabs.points[block * LANES + first_lane(near)])
            near &= near - 1
    charge_scan(engine, group, end_block(group) - block)
    return found.size


@inline
def core_near_probe(engine: Engine, group: Group) -> int:
    """Any core of the group within eps of the probe, or NONE."""
    count = find_members(engine, group, 1, True)
    return engine.found.items[count - 1] if count else NONE
