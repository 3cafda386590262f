"""Writes a step's records, in the order in which they are read."""

from incdbscan.engine.jit import Table, entry, inline, kernel
from incdbscan.engine.kernels.containers import (
    NONE,
    copy_values,
    put,
    reserve,
    room_to_sort,
    row_of,
    sort,
    take,
)
from incdbscan.engine.kernels.state import ABSENT, Engine
from incdbscan.engine.kernels.summaries import find_centroid
from incdbscan.stream.kernels.output_state import (
    CLUSTER,
    DELETE,
    EXPIRE,
    INSERT,
    NEIGHBOUR,
    POINT,
    Detail,
    Record,
)
from incdbscan.stream.kernels.state import EventStep, StreamState
from incdbscan.stream.kernels.texts import append_stored, extend_list, reserve_list

MOST_TOGETHER = 4  # records about one point: an episode that closes, two pages and an alert


@inline
def text_length(state: StreamState, point: int) -> int:
    return 0 if point == NONE else state.live[point].id.length + state.live[point].kept.length


@inline
def reserve_records(state: StreamState, count: int, text_bytes: int, vectors: int) -> bool:
    """For so many records of points and clusters, and MOST_TOGETHER others."""
    count += MOST_TOGETHER
    room = reserve(state.record_pool, count) & reserve_list(state.record_ids, count, text_bytes)
    if state.rules.keeps:
        room &= reserve_list(state.record_kept, count, text_bytes)
    return (
        room & reserve(state.detail_pool, MOST_TOGETHER) & reserve(state.vector_pool, vectors + MOST_TOGETHER)
    )


@kernel
def reserve_about(state: StreamState, point: int) -> bool:
    return reserve_records(state, 0, MOST_TOGETHER * text_length(state, point), 0)


@inline
def reserve_step(engine: Engine, state: StreamState, step: EventStep) -> bool:
    changes, events = engine.change_pool.used, engine.event_pool.used
    text_bytes = MOST_TOGETHER * text_length(state, step.point)
    for index in range(changes):
        text_bytes += text_length(state, engine.changes[index].point)
    room = reserve_records(state, changes + events, text_bytes, events)
    if events:
        room &= reserve(state.cluster_pool, events) & reserve(engine.sort_pool, room_to_sort(2 * changes))
    return room


@inline
def log_texts(state: StreamState, point: int) -> None:
    if point == NONE:
        extend_list(state.record_ids, 0)
    else:
        append_stored(state.record_ids, state.texts, state.live[point].id)
    if state.rules.keeps and point == NONE:
        extend_list(state.record_kept, 0)
    elif state.rules.keeps:
        append_stored(state.record_kept, state.texts, state.live[point].kept)


@kernel
def new_record(state: StreamState, kind: int, point: int) -> Record:
    """A record of the step under way, with the id and kept fields of `point` unless that is NONE."""
    record = state.records[take(state.record_pool)]
    record.at, record.kind, record.idle, record.vector = state.steps_logged, kind, state.emptying, NONE
    state.totals.records[kind] += 1
    state.kinds_logged |= 1 << kind
    log_texts(state, point)
    return record


@kernel
def new_detail(state: StreamState, record: Record) -> Detail:
    record.detail = take(state.detail_pool)
    detail = state.details[record.detail]
    detail.episode.number, detail.differences = NONE, 0
    return detail


@kernel
def new_vector(state: StreamState, record: Record) -> Table[float]:
    """A record's vectors follow each other."""
    row = take(state.vector_pool)
    record.vector = row if record.vector == NONE else record.vector
    return row_of(state.vectors, state.rules.shown_width, row)


@kernel
def log_values(state: StreamState, record: Record, point: int) -> None:
    if state.rules.shown_width and point != NONE:
        copy_values(row_of(state.values, state.rules.width, point), new_vector(state, record))


@inline
def log_points(engine: Engine, state: StreamState, step: EventStep) -> int:
    """Returns by how many points the key has grown."""
    growth = 0
    for index in range(engine.change_pool.used):
        change = engine.changes[index]
        record = new_record(state, POINT, change.point)
        record.id_code, record.label, record.old_label = change.id, change.new_label, change.old_label
        record.role, record.old_role = change.new_role, change.old_role
        if change.new_role == ABSENT:
            record.cause = DELETE if change.point == step.previous else EXPIRE
        else:
            record.cause = INSERT if change.point == step.point else NEIGHBOUR
        growth += (change.new_role != ABSENT) - (change.old_role != ABSENT)
    state.totals.points += growth
    return growth


@inline
def sort_by_label(engine: Engine, step: EventStep) -> int:
    """Every member of a cluster that opens or closes has changed. Sort those, and return how many."""
    first, last = engine.cluster_events[0].label, engine.cluster_events[engine.event_pool.used - 1].label
    count = 0
    for index in range(engine.change_pool.used):
        change = engine.changes[index]
        if first <= change.old_label <= last:
            put(
                engine.sorted,
                count,
                change.old_label,
                step.previous if change.point == step.point else change.point,
            )
            count += 1
        if first <= change.new_label <= last:
            put(engine.sorted, count, change.new_label, change.point)
            count += 1
    sort(engine.sorted, count)
    return count


@kernel
def log_clusters(engine: Engine, state: StreamState, step: EventStep) -> None:
    with_centroids = state.rules.with_centroids and state.rules.shown_width > 0
    position, count = 0, sort_by_label(engine, step) if with_centroids else 0
    for index in range(engine.event_pool.used):
        event = engine.cluster_events[index]
        record = new_record(state, CLUSTER + event.kind, NONE)
        record.label, record.other, record.size = event.label, event.other, event.size
        if with_centroids:
            while position < count and engine.sorted[position].key < event.label:
                position += 1
            for member in range(event.size):
                engine.found.items[member] = engine.sorted[position + member].item
            engine.found.size = event.size
            find_centroid(engine, state.values, new_vector(state, record))


@entry
def clear_log(state: StreamState) -> None:
    state.record_pool.used = state.detail_pool.used = state.vector_pool.used = state.corner_pool.used = 0
    state.record_ids.pool.used = state.record_ids.byte_pool.used = 0
    state.record_kept.pool.used = state.record_kept.byte_pool.used = 0
    state.steps_logged = state.kinds_logged = 0


@entry
def log_points_texts(engine: Engine, state: StreamState, points: Table[int]) -> bool:
    """For reading them out: append the points' ids and kept fields to the log, and empty ones for NONE."""
    while state.row < len(points):
        length = text_length(state, points[state.row])
        if not reserve_list(state.record_ids, 1, length) & reserve_list(
            state.record_kept, state.rules.keeps, length * state.rules.keeps
        ):
            return False
        log_texts(state, points[state.row])
        state.row += 1
    return True
