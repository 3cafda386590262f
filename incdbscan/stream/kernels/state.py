"""What a stream remembers beside the engine. Points and slots have the engine's numbers."""

from incdbscan.engine.jit import Int32, Struct, Table, UInt8, struct
from incdbscan.engine.kernels.containers import NONE, Pool
from incdbscan.engine.kernels.state import FormerState
from incdbscan.stream.kernels.output_state import Cluster, Detail, Difference, Pager, Record

NO_TIME = -(1 << 63)  # NaT, as microseconds
CHUNK_BYTES = 16

# Kinds of event. A verdict is one of these if the event is accepted, and the journal stores it.
ORDINARY = 0
WITH_OWN_CLOCK = 1  # far ahead of keys that carry on, as its key's later events are too
WITH_MAJORITY = 2  # likewise, as most later events are
TICK = 3
SILENCE = 4  # its time is how long the input was silent by the wall clock
OUTAGE = 5  # all input has been silent for a window; its time tells one outage from the next
RECONFIGURE = 6
# The other verdicts
REPEAT, LATE, UNKNOWN_ID, FUTURE, UNDECIDED = range(7, 12)
# Kinds of step beside ORDINARY, TICK, OUTAGE and RECONFIGURE
IDLE = 12  # it empties its key
REVIEW = 13  # it changes nothing, and carries a summary
# How far the step under way has got
CLUSTERING, LOGGING, REPORTING = range(3)
# What is known of a batch; see `stream.Situation`.
BACKLOG, LIVE, CAUGHT_UP, ENDED, SORTED, JOURNAL = range(6)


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
    fingerprint: int  # of its event's values
    position: int  # of its event
    id: StoredText
    kept: StoredText
    key: Int32
    alerted: bool  # it raised a `noise` alert, and is still noise


@struct
class KeyCounters(Struct):
    """All that an emptied key keeps, beside its name and any divisors and lags."""

    steps: int
    first_time: int
    now: int  # these two are the engine's while it has a slot
    next_label: int
    episodes: Int32
    slot: Int32  # or NONE


@struct
class KeySlot(Struct):
    arrived_at: int  # of its last event, by `idleness.elapsed`
    pager: Pager
    summary_period: int  # in which its clusters were last summarised
    oldest_cluster: Int32
    newest_cluster: Int32
    first_young: Int32  # no cluster before this one is too young, or due for its alert
    key: Int32
    older: Int32
    newer: Int32
    held: Int32  # steps that wait for the key's scale
    first_held: Int32
    last_held: Int32
    listed: bool
    fitted: bool  # the steps that are admitted from here on need not wait
    released: bool  # the scale buffer has got that far
    off_clock: bool  # its last event was over a window from `StreamClock.latest`


@struct
class StreamClock(Struct):
    """The time of all keys together. From `leader` on, see `idleness`."""

    latest: int  # of the keys that are not off the clock
    furthest: int  # of all keys
    ticked: int
    last_key: int  # of the last event
    outage: int  # the last that was paged
    leader: int  # the key with the latest time
    leader_time: int
    confirmed: int  # the latest time that two keys have reached
    passed: int  # up to then
    unconfirmed: int  # how far the leader has gone since
    lead: int  # the part of that which counts for the other keys
    alone: bool  # the leader has had an event since


NEW_CLOCK = dict.fromkeys(("latest", "furthest", "ticked", "leader_time", "confirmed", "outage"), NO_TIME)
NEW_CLOCK |= {"leader": NONE, "last_key": NONE}


@struct
class Doubt(Struct):
    """The evidence on one event's time."""

    supports_from: int
    own_from: int  # its key's times from here on contradict it, unless they support it
    others_from: int
    enough: int  # supporters
    supporters: int  # since the last contradiction
    contradictions: int
    coexisting: int  # supporters between contradictions
    own_turns: int  # stretches between contradictions in which its own key supported it
    own_support: bool
    in_future: bool
    about_now: bool


@struct
class EventBatch(Struct):
    """The columns of `Events`. Keys, ids, kept fields and times are empty if they are not in use."""

    key_offsets: Table[int]
    key_data: Table[UInt8]
    id_offsets: Table[int]
    id_data: Table[UInt8]
    kept_offsets: Table[int]
    kept_data: Table[UInt8]
    positions: Table[int]
    times: Table[int]
    deletes: Table[bool]
    kinds: Table[UInt8]
    values: Table[float]  # [row, width]
    width: int
    wall_clock: int  # or NO_TIME
    situation: int


@struct
class EventStep(Struct):
    """An accepted event, or what a tick or idleness does to one key. Clustering adds its role and score."""

    position: int
    number: int
    time: int
    clock: int
    key: Int32
    slot: Int32
    judged_by: Int32  # the slot of a baseline's key
    row: Int32  # in its batch
    point: Int32  # the one that it adds, or NONE
    previous: Int32  # the live point with its id, or NONE
    first_leaving: Int32  # the points that leave are chained by `Point.newer`
    next_held: Int32
    kind: UInt8
    deletes: bool  # it has no values
    warm: bool
    role: UInt8
    id_code: int  # a hash that the engine knows its id by
    distance: float  # of which `score` is the multiple of eps, as the engine compares it
    score: float
    releases: bool  # it is the last that its key holds for a scale
    fits_scale: bool  # it was held, and its key's scale is to be fitted on it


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
    fits_early: bool
    idle: Span  # of length 0 if keys are never emptied
    timed: bool
    window: int  # of a count window, else 0
    shown_width: int  # `width`, or 0 if that is too many values for a record
    keeps: bool  # events have kept fields
    ticks_matter: bool  # a tick that expires nothing may still lead to a record
    drops_repeats: bool
    warm_up: Span
    episode_gap: Span
    min_score: float
    page_reasons: int  # a bit for each
    page_floor: float
    floor_is_share: bool
    range_width: int  # of a row of `ranges`
    page_budget: Span  # for each reason that has a threshold
    summary_every: Span  # of length 0 if no summaries are emitted
    min_size: int
    min_age: Span
    with_centroids: bool  # these two spare the work for records that are not emitted
    with_reasons: bool
    from_format_1: bool  # so that a journal was written when every alert belonged to an episode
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
    phase: int  # of that row's step
    batch: EventBatch
    clock: StreamClock
    doubt: Doubt

    hash_seed: int  # random, so that nobody can send names that collide
    digits: Table[UInt8]  # to spell a step number
    key_names: TextList
    key_buckets: Table[Int32]  # open addressing: a key plus 1, or 0
    key_buckets_filled: int
    keys: Table[KeyCounters]
    slots: Table[KeySlot]
    oldest_slot: int
    newest_slot: int
    divisors: Table[float]  # [key, value], if a scale is fitted
    recent: Table[float]  # [key, lag, value]: scaled, oldest first
    ranges: Table[
        float
    ]  # [key, minus the low or the high, axis] of all places so far, if the floor is a share
    newest_points: Table[Int32]  # [slot, step % RECENT_EVENTS], if surges are paged
    texts: TextStore
    live: Table[LivePoint]
    values: Table[float]  # [point, shown value]: its event's own
    cluster_pool: Pool
    clusters: Table[Cluster]
    cluster_buckets: Table[Int32]
    cluster_buckets_filled: int
    spare_pager: Pager  # for a page of a key that has no slot
    blank_pager: Pager
    former: Table[FormerState]  # for the steps that reconfigure, in their order
    former_used: int

    admitted_pool: Pool
    admitted: Table[EventStep]
    held_pool: Pool
    held: Table[EventStep]
    held_values: Table[float]  # [held step, value]
    ready_pool: Pool  # what the scale buffer lets through
    ready: Table[EventStep]
    ready_values: Table[float]

    steps_logged: int  # in this call
    kinds_logged: int  # likewise: a bit for each kind of record
    emptying: bool  # the step under way is IDLE
    record_pool: Pool
    records: Table[Record]
    record_ids: TextList  # a text for each record; empty if it has no id
    record_kept: TextList  # likewise, if events have kept fields
    detail_pool: Pool
    details: Table[Detail]
    differences: Table[Difference]  # [detail, MOST_DIFFERENCES]
    vector_pool: Pool
    vectors: Table[float]  # [vector, shown value]
    corner_pool: Pool
    corners: Table[float]  # [corner, x or y]
    step_divisors: Table[float]  # [step or 0, value]; empty without a scale
