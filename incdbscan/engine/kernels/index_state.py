"""The part of the engine's state that serves searches: R-trees, slabs and links."""

from incdbscan.engine.jit import Int8, Int32, Struct, Table, UInt8, struct
from incdbscan.engine.kernels.containers import Entry, Pool


@struct
class Node(Struct):
    entry: Int32  # in its parent, or NONE for a root
    occupied: Int32  # a bit for each entry
    with_cores: Int32  # likewise, for those that may hold a core; a search clears the bits that are wrong
    level: Int8  # 0 for a leaf
    of_points: bool  # else its tree holds groups


@struct
class Pending(Struct):
    """An entry that a nearest-first walk has yet to open."""

    distance: float
    entry: int


@struct
class Walk(Struct):
    pending: Table[Pending]
    size: int


@struct
class Trees(Struct):
    """The nodes of all R-trees. Entry number = node * FANOUT + place in the node."""

    pool: Pool
    nodes: Table[Node]
    children: Table[Int32]  # [entry]: a node, or in a leaf a group or a point
    boxes: Table[float]  # [entry // LANES, axis, low or high, entry % LANES]
    point_entries: Table[Int32]  # [point], for the points of a group that has a tree
    height: int  # of the highest tree so far
    queue: Table[Int32]
    deepest_start: int  # where the queue has the lowest level of nodes that the last search reached
    deepest_end: int
    order: Table[Entry]  # [FANOUT], to split a node
    group_walk: Walk
    point_walk: Walk


@struct
class Slabs(Struct):
    """The members of the groups, side by side. Slots come in blocks of LANES."""

    pool: Pool  # of blocks
    places: Table[float]
    counts: Table[Int32]  # [slot]: at most the neighbours' weight, and exact for a point that is no core
    points: Table[Int32]  # [slot]
    core_lanes: Table[UInt8]  # [block]
    first_free: Table[Int32]  # [slab class]; a free slab names the next in its first entry of `points`


@struct
class Link(Struct):
    """One direction of a link."""

    target: Int32
    back: Int32  # the other direction


@struct
class LinkList(Struct):
    last: Int32
    length: Int32
    partial: bool  # some group with a neighbouring point may be missing


@struct
class Links(Struct):
    """Which groups hold neighbours of each other, where a search is too costly to repeat."""

    enabled: bool
    pool: Pool  # of blocks of LANES links
    links: Table[Link]
    lists: Table[LinkList]  # [group]
