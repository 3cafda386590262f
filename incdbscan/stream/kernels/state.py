"""What a stream remembers beside the engine. Keys and points have the engine's numbers."""

from incdbscan.engine.jit import Int32, Struct, Table, UInt8, struct
from incdbscan.engine.kernels.containers import Pool

NO_TIME = -(1 << 63)  # NaT, as microseconds
CHUNK_BYTES = 16

ACCEPTED, LATE, UNKNOWN_ID = range(3)
INSERT, DELETE, EXPIRE, NEIGHBOUR = range(4)
# Kinds of record. The four kinds of cluster record follow CLUSTER, in the engine's order.
POINT, CLUSTER = 0, 1
EPISODE_CLOSED, EPISODE_OPENED, NOISE_ALERT, NEW_CLUSTER, RETRACTED = range(5, 10)


@struct
class TextList(Struct):
    """Texts that are only ever appended, laid out as in Arrow."""

    pool: Pool
    offsets: Table[int]  # [text]: where it starts, which is where the one before ends
    byte_pool: Pool
    data: Table[UInt8]


@struct
class TextStore(Struct):
    """Texts that come and go, each a chain of chunks."""

    pool: Pool
    next_chunks: Table[Int32]
    data: Table[UInt8]  # [chunk, CHUNK_BYTES]


@struct
class StoredText(Struct):
    first_chunk: Int32
    length: Int32


@struct
class LivePoint(Struct):
    step: int  # the one that added it
    id: StoredText
    key: Int32
    alerted: bool  # it raised a `noise` alert, and is still noise


@struct
class Episode(Struct):
    number: int
    alerts: int  # 0 if it is not open
    score: float  # the highest; NaN if no alert had one
    first_step: int
    last_step: int
    first_time: int
    last_time: int


@struct
class KeyState(Struct):
    steps: int
    first_time: int
    episodes: int
    last_alert: int  # a step or a clock, whichever the episode gap is measured in
    episode: Episode
    held: Int32  # steps that wait for the key's scale
    first_held: Int32
    last_held: Int32
    fitted: bool


@struct
class EventStep(Struct):
    """An accepted event. Admission fills it in up to `warm`, and clustering adds `role` and `score`."""

    position: int
    number: int
    time: int
    clock: int
    key: Int32
    point: Int32  # the one that it adds, or NONE
    previous: Int32  # the live point with its id, or NONE
    first_leaving: Int32  # the points that leave are chained by `Point.newer`
    next_held: Int32
    id_code: int  # a hash that the engine knows its id by
    deletes: bool
    fits_scale: bool  # it was held, and its key's scale is to be fitted on it
    warm: bool
    role: UInt8
    score: float


@struct
class Record(Struct):
    """A field that the kind does not have means nothing."""

    at: int  # its step, counted within the call
    label: int
    old_label: int
    other: int  # a cluster; for an episode, its row in `StreamState.episodes`
    size: int
    score: float
    kind: UInt8
    role: UInt8
    old_role: UInt8
    cause: UInt8
    id_code: int  # of a point


@struct
class Span(Struct):
    length: int  # events or microseconds
    in_time: bool


@struct
class Rules(Struct):
    """The settings, as kernels need them."""

    duration: int  # of a time window, else 0
    lags: int
    width: int  # the values of one event
    scale_events: int  # 0 unless a scale is fitted
    warm_up: Span
    episode_gap: Span
    min_score: float
    frozen: bool  # events are scored against a baseline, and join no clustering


@struct
class Totals(Struct):
    steps: int
    warm_steps: int
    keys: int  # that have had a step
    points: int
    records: Table[int]  # [kind]


@struct
class StreamState(Struct):
    rules: Rules
    totals: Totals
    row: int  # the next one for the loop that is under way
    clustered: bool  # that row's step only lacks its records
    count: int  # the steps that the loop has put out

    hash_seed: int  # random, so that nobody can send names that collide
    digits: Table[UInt8]  # to spell a step number
    key_names: TextList
    key_buckets: Table[Int32]  # open addressing: a key plus 1, or 0
    key_buckets_filled: int
    keys: Table[KeyState]
    divisors: Table[float]  # [key, value], if a scale is fitted
    recent: Table[float]  # [key, lag, value]: scaled, oldest first
    ids: TextStore
    live: Table[LivePoint]

    held_pool: Pool
    held: Table[EventStep]
    held_values: Table[float]  # [held step, value]
    ready_pool: Pool  # what the scale buffer lets through
    ready: Table[EventStep]
    ready_values: Table[float]

    steps_logged: int  # in this call
    record_pool: Pool
    records: Table[Record]
    record_ids: TextList  # a text for each record; empty if it has no id
    episode_pool: Pool
    episodes: Table[Episode]
