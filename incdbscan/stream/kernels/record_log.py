"""Writes a step's records, in the order in which they are read."""

from incdbscan.engine.jit import Table, entry, inline, kernel
from incdbscan.engine.kernels.containers import NONE, reserve, take
from incdbscan.engine.kernels.state import ABSENT, Engine
from incdbscan.stream.kernels.state import (
    CLUSTER,
    DELETE,
    EXPIRE,
    INSERT,
    NEIGHBOUR,
    POINT,
    EventStep,
    Record,
    StreamState,
)
from incdbscan.stream.kernels.texts import append_stored, extend_list, reserve_list

OWN_ALERTS = 3  # an episode that closes, one that opens, and `noise`


@inline
def reserve_records(engine: Engine, state: StreamState, step: EventStep) -> bool:
    """Each change of a point or a cluster makes a record, and perhaps an alert."""
    count = 2 * (engine.change_pool.used + engine.event_pool.used) + OWN_ALERTS
    id_bytes = 0 if step.point == NONE else state.live[step.point].id.length
    for index in range(engine.change_pool.used):
        id_bytes += 2 * state.live[engine.changes[index].point].id.length
    room = reserve(state.record_pool, count) & reserve(state.episode_pool, 2)
    return room & reserve_list(state.record_ids, count, id_bytes)


@inline
def log_id(state: StreamState, point: int) -> None:
    if point == NONE:
        extend_list(state.record_ids, 0)
    else:
        append_stored(state.record_ids, state.ids, state.live[point].id)


@kernel
def new_record(state: StreamState, kind: int, point: int) -> Record:
    """A record of the step under way, with the id of `point` unless that is NONE."""
    record = state.records[take(state.record_pool)]
    record.at, record.kind, record.idle = state.steps_logged, kind, state.emptying
    state.totals.records[kind] += 1
    log_id(state, point)
    return record


@inline
def log_points(engine: Engine, state: StreamState, step: EventStep) -> None:
    for index in range(engine.change_pool.used):
        change = engine.changes[index]
        record = new_record(state, POINT, change.point)
        record.id_code, record.label, record.old_label = change.id, change.new_label, change.old_label
        record.role, record.old_role = change.new_role, change.old_role
        if change.new_role == ABSENT:
            record.cause = DELETE if change.point == step.previous else EXPIRE
        else:
            record.cause = INSERT if change.point == step.point else NEIGHBOUR
        state.totals.points += (change.new_role != ABSENT) - (change.old_role != ABSENT)


@inline
def log_clusters(engine: Engine, state: StreamState) -> None:
    for index in range(engine.event_pool.used):
        event = engine.cluster_events[index]
        record = new_record(state, CLUSTER + event.kind, NONE)
        record.label, record.other, record.size = event.label, event.other, event.size


@entry
def log_ids(engine: Engine, state: StreamState, points: Table[int]) -> bool:
    """For reading ids out: append those of the points to `record_ids`, and an empty one for NONE."""
    while state.row < len(points):
        point = points[state.row]
        if not reserve_list(state.record_ids, 1, 0 if point == NONE else state.live[point].id.length):
            return False
        log_id(state, point)
        state.row += 1
    return True
