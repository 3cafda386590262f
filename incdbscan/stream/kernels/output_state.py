"""The part of a stream's state that serves its records: the log, the pager and the clusters' lives."""

from incdbscan.engine.jit import Int32, Struct, UInt8, struct

INSERT, DELETE, EXPIRE, NEIGHBOUR = range(4)
# Kinds of record. The four kinds of cluster record follow CLUSTER, in the engine's order.
POINT, CLUSTER = 0, 1
EPISODE_CLOSED, EPISODE_OPENED, EPISODE_ESCALATED, NOISE_ALERT, NEW_CLUSTER, RETRACTED, SUMMARY = range(5, 12)
FOR_OUTLIER, FOR_SURGE, FOR_NEW_CLUSTER, FOR_SILENCE = range(4)  # the reasons for a page
MOST_DIFFERENCES = 3
RECENT_EVENTS = 100  # for a surge


@struct
class Moment(Struct):
    """Both ways to measure a span are kept, so that a setting may change from one to the other."""

    step: int
    clock: int


@struct
class Episode(Struct):
    number: int
    pages: int  # 0 if it is not open
    alerts: int
    score: float  # the highest over a threshold
    first_step: int
    last_step: int
    first_time: int
    last_time: int


@struct
class Threshold(Struct):
    debt: float  # the pages that the budget has not made up for, as of `raised`
    raised: Moment
    peak: float  # the highest score since this reason's last page; 0 outside an episode


@struct
class Refill(Struct):
    """While a window fills again, distances in it are too long."""

    under_way: bool
    began: Moment
    peak: float  # over the floor


@struct
class Pager(Struct):
    """All zero for a key that has just come, or come back."""

    episode: Episode
    paged: Moment
    stirred: Moment  # the last event over a threshold
    first_own_label: int  # clusters from here on were born during the episode
    absorbed: int  # events since `stirred` that joined those, less the others
    noise_history: int  # a bit for each of the last events
    points: int  # live, after the last step that was clustered
    refill: Refill
    outlier: Threshold
    surge: Threshold
    new_cluster: Threshold


@struct
class Cluster(Struct):
    """A live label. A key's clusters are chained in order of label, which is also the order of birth."""

    label: int
    since: int  # the time of its birth, or the step if there are no times
    born: Moment
    changed_step: int
    changed_time: int
    slot: Int32  # NONE in a free row
    component: Int32
    size: Int32
    older: Int32
    newer: Int32
    next_in_bucket: Int32
    of_age: bool
    unannounced: bool  # its `new_cluster` alert is held back
    unsummarised: bool  # it has changed since its last summary record
    unpublished: bool  # what `Stream.summaries` gives may have changed


@struct
class Record(Struct):
    """A field that the kind does not have means nothing."""

    label: int
    old_label: int
    other: int
    id_code: int  # of a point
    score: float
    at: Int32  # its step, counted within the call
    size: Int32
    detail: Int32  # of an alert or a summary
    vector: Int32  # an event's values or a centroid, which a summary's lows and highs follow; or NONE
    kind: UInt8
    role: UInt8
    old_role: UInt8
    cause: UInt8
    idle: bool


@struct
class Detail(Struct):
    episode: Episode  # with the number NONE if none is open
    since: int
    cores: Int32
    recent: Int32
    first_corner: Int32
    corners: Int32
    differences: UInt8
    reason: UInt8
    absorbed: bool


@struct
class Difference(Struct):
    """Between an event and its nearest core, in one value."""

    gap: float  # scaled
    value: float
    expected: float
    feature: Int32
    lag: Int32
