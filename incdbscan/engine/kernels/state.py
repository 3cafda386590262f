"""Everything the engine remembers. Keys, points, groups, nodes and components are row numbers in its tables.

Each key is a clustering of its own. All keys share the tables, and kernels work on the current one.
"""

from incdbscan.engine.jit import LANES, Int8, Int32, Struct, Table, UInt8, inline, struct
from incdbscan.engine.kernels.containers import Entry, Heap, Pool, Stack
from incdbscan.engine.kernels.index_state import Links, Slabs, Trees

ABSENT, NOISE, BORDER, CORE = range(4)
UNTOUCHED = -1
BORN, SPLIT, MERGED, DIED = range(4)
EUCLIDEAN, MANHATTAN, CHEBYSHEV, MINKOWSKI, CUSTOM = range(5)

# Who answers "which groups are near this?"
LIST, TREE, SCAN, EXTERNAL = range(4)
# What a kernel may ask of Python
ASK_DISTANCE, ASK_ADD, ASK_WIDEN, ASK_REMOVE, ASK_SEARCH, ASK_NEAREST = range(6)

FANOUT = 2 * LANES
OVERSHOOT = 4  # a search may write so many items past its results
PREFETCHED = 4  # how far a loop over scattered records looks ahead
WIDE = 16  # dimensions; above, reading a whole block for one point costs more than LANES at once save
SLAB_CLASSES = 32


@struct
class Key(Struct):
    """One clustering. Times are int64 values that sort as the caller's times do."""

    next_label: int
    now: int
    horizon: int  # times up to here have expired
    size: Int32  # its live points
    oldest: Int32  # by arrival
    newest: Int32
    earliest: Int32  # the top of its heap of times
    groups: Int32
    source: Int32
    root: Int32  # of its R-tree of groups, or the first group of its LIST
    splits: Int32  # in that tree, since it was packed
    nodes_searched: int  # since the tree's cost was last judged
    searches: Int32
    groups_when_tree_lost: Int32


@struct
class Point(Struct):
    """64 bytes: one cache line."""

    id: int
    arrival: int
    reach: float  # a border's distance to its core
    slot: Int32
    group: Int32
    core: Int32  # itself for a core, the nearest core for a border, else NONE
    next_border: Int32  # a core and its borders form a ring
    previous_border: Int32
    older: Int32
    newer: Int32
    next_in_bucket: Int32
    old_component: Int32  # before this step, once touched
    old_role: Int8  # before this step, or UNTOUCHED
    role: Int8
    leaving: bool
    was_witness: bool


@struct
class Group(Struct):
    """Points that are all neighbours of each other. 64 bytes."""

    start: Int32  # the first slot of its slab
    size: Int32
    cores: Int32
    component: Int32  # NONE without a core
    home: Int32  # its component before this step
    members: Int32  # its cores and their borders, less those that this step touched
    member_cores: Int32
    entry: Int32  # in the R-tree of groups, or the next group of a LIST
    tree: Int32  # the root of an R-tree of its own points, or NONE
    slab_class: Int8  # the slab has 2**slab_class slots
    dense: bool  # so large that every member is core; the members' counts are not updated
    compact: bool  # every member is within eps / 2 of its centre
    moved: bool  # to another component, in this step
    scanned: int  # blocks read while it had no tree, less what a tree would have cost
    visit: int  # the last search of the forest that reached it, or the last marking of links
    radius: float  # no member is farther from its centre; kept only for sources other than TREE


@struct
class Branch(Struct):
    """A group's place in the spanning forest."""

    rank: float  # 0 at a root, and greater than the parent's elsewhere
    parent: Int32
    former_parent: Int32  # while it is cut off
    first_child: Int32
    next_sibling: Int32
    previous_sibling: Int32
    own_witness: Int32  # a core of this group, and one of the parent's within eps of it
    parent_witness: Int32


@struct
class Visit(Struct):
    """A group that a search of the forest reached, and the edge by which it did."""

    group: Int32
    previous: Int32  # an earlier visit
    own_witness: Int32
    previous_witness: Int32


@struct
class Component(Struct):
    """A tree of the forest. From `new_label` on, the fields serve only to settle a step."""

    label: int
    born: int  # the arrivals so far when its label opened
    root: Int32
    groups: Int32
    size: Int32
    cores: Int32
    new_label: int
    new_born: int
    oldest: int  # the arrival of its oldest core, or NONE until it is needed
    old_size: Int32
    kept: Int32  # members both before and after the step
    kept_cores: Int32
    source: Int32  # the overlap by which it got most cores
    heir: Int32  # the overlap by which it gave most cores
    touched: bool
    handed_on: bool  # some component has taken its label


@struct
class Overlap(Struct):
    """What a component before the step shares with one after it."""

    old: Int32
    new: Int32
    members: Int32
    cores: Int32


@struct
class Space(Struct):
    """How distances are measured. Kernels compare them before the final root: squared, if Euclidean."""

    dimensions: int
    wide: bool  # then a table of places is laid out as [slot, axis], and else as [block, axis, lane]
    norm: int
    euclidean_dimensions: int  # 0 for other norms
    exponent: float  # of MINKOWSKI
    scale: float  # a power of two that keeps MINKOWSKI's powers in range
    eps: float  # with the root taken
    limit: float  # eps, as kernels compare it
    join_limit: float  # just under eps / 2, likewise
    given_eps: float  # in the caller's unit
    sphere_radius: float  # in that unit, if distances are arcs; else 0
    half_turn: float  # on a sphere, in the unit of its latitudes
    cosine: bool
    probe: Table[float]  # [axis]: the place that distances are measured from
    probe_high: Table[float]  # [axis]: the far corner, where the probe is a box
    probe_reach: float  # for an external search, with the root taken
    probe_row: int  # the row of the batch that the probe is, or NONE
    callback: int


@struct
class PointTable(Struct):
    """The points of all keys."""

    pool: Pool
    buckets: Table[Int32]
    last_bucket: int  # in use
    bucket_mask: int  # all the bits up to its highest
    size: int  # the live ones
    arrivals: int
    weighted: bool
    weights: Table[int]  # [point], if weighted
    given: Table[float]  # [point, given axis], where the metric changes the coordinates
    given_dimensions: int


@struct
class TimeNode(Struct):
    """A point's place in its key's heap of times."""

    time: int
    first_child: Int32
    next: Int32  # sibling
    previous: Int32  # sibling, or the parent of a first child


@struct
class Window(Struct):
    size: int  # the most points that a key keeps
    timed: bool
    times: Table[TimeNode]  # [point], if timed


@struct
class Change(Struct):
    step: int
    id: int
    old_label: int
    new_label: int
    old_role: UInt8
    new_role: UInt8
    point: Int32


@struct
class ClusterEventRow(Struct):
    step: int
    kind: int
    label: int
    other: int
    size: int


@struct
class Arrival(Struct):
    point: Int32
    replaced: Int32  # the point whose id it took, or NONE


@struct
class Step(Struct):
    """The work left in this step. It lives here so that a kernel that ran out of room can go on."""

    number: int
    row: int  # the next one of the batch
    skipped: int  # rows of the batch
    arriving: int  # a point of the point table that is not clustered yet, or NONE
    replaced: int  # the point whose id it took, or NONE
    under_way: bool
    labelled: bool
    leaving: Stack  # points
    to_recheck: Stack  # points whose role is to be decided
    cut_off: Stack  # groups that lost the edge to their parent
    touched: Stack  # points
    moved: Stack  # groups
    components: Stack  # touched ones
    settled: int  # how many of those the last step had; they stay listed until the next


@struct
class Batch(Struct):
    """The caller's rows. A column that was not given is empty."""

    places: Table[float]  # [row, axis]
    given: Table[float]  # [row, given axis]
    ids: Table[int]
    weights: Table[int]
    times: Table[int]
    horizons: Table[int]
    order: Table[int]  # if given, `places`, `given` and `weights` have the caller's rows in this order


@struct
class FormerState(Struct):
    """What a point was under other settings."""

    label: int
    born: int  # of its cluster
    point: Int32
    role: Int32


@struct
class Candidate(Struct):
    """The nearest core so far."""

    point: int
    distance: float
    excluded: int  # a point that does not count, or NONE


@struct
class IndexCostModel(Struct):
    """When a key changes its source."""

    most_listed: int  # a key keeps a LIST until it has so many groups
    first_source: int  # which it then takes
    searches_to_judge: int  # between two comparisons of TREE with EXTERNAL; 0 for none


@struct
class Engine(Struct):
    min_samples: int
    noise_count: int  # of all keys
    cluster_count: int
    key: int  # the current one
    key_pool: Pool
    keys: Table[Key]
    cost_model: IndexCostModel
    last_visit: int
    space: Space
    point_table: PointTable
    window: Window
    slabs: Slabs
    trees: Trees
    links: Links
    step: Step
    batch: Batch
    points: Table[Point]
    group_pool: Pool
    groups: Table[Group]
    centres: Table[float]  # a table of places: where each group was founded
    branches: Table[Branch]
    visits: Table[Visit]
    walked: Stack  # groups
    hits: Stack  # the groups near the probe
    found: Stack  # the points of one group near the probe
    nearest: Heap  # of weights, by falling distance
    nearest_weight: int
    candidate: Candidate
    component_pool: Pool
    components: Table[Component]
    arrival_pool: Pool
    arrivals: Table[Arrival]  # [the caller's row], of a batch that is one step
    overlap_pool: Pool
    overlaps: Table[Overlap]
    sort_pool: Pool
    sorted: Table[Entry]
    change_pool: Pool
    changes: Table[Change]
    event_pool: Pool
    cluster_events: Table[ClusterEventRow]


@inline
def current_key(engine: Engine) -> Key:
    return engine.keys[engine.key]
