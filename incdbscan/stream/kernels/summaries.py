"""Records that describe a whole cluster."""

from incdbscan.engine.jit import Table, entry, inline, kernel
from incdbscan.engine.kernels.containers import NONE, reserve
from incdbscan.engine.kernels.state import Engine
from incdbscan.engine.kernels.summaries import (
    find_bounds,
    find_centroid,
    find_cluster,
    find_example,
    reserve_members,
)
from incdbscan.stream.kernels.outline import log_outline, room_to_outline
from incdbscan.stream.kernels.output_state import SUMMARY, Cluster
from incdbscan.stream.kernels.record_log import new_detail, new_record, new_vector, reserve_about
from incdbscan.stream.kernels.state import EventStep, StreamState

RECENT_PART = 10  # of the window


@inline
def is_notable(state: StreamState, cluster: Cluster) -> bool:
    return cluster.of_age and cluster.size >= state.rules.min_size


@kernel
def open_example(engine: Engine, state: StreamState, cluster: Cluster) -> int:
    """List the members in `engine.found` and return the example, or NONE if there is no room to log it."""
    if not reserve_members(engine, cluster.component):
        return NONE
    find_cluster(engine, cluster.component)
    example = find_example(engine)
    return example if reserve_about(state, example) else NONE


@inline
def count_recent(engine: Engine, state: StreamState, step: EventStep) -> int:
    """Without a window, all events so far stand for one."""
    rules, count = state.rules, 0
    length = rules.duration or rules.window or step.number + 1
    for index in range(engine.found.size):
        point = engine.found.items[index]
        age = (
            step.clock - engine.window.times[point].time
            if rules.duration
            else step.number - state.live[point].step
        )
        count += age <= (length - 1) // RECENT_PART
    return count


@kernel
def log_summary(engine: Engine, state: StreamState, step: EventStep, cluster: Cluster) -> bool:
    outlined = state.rules.width == 2
    if not reserve(state.corner_pool, room_to_outline(cluster.size) * outlined):
        return False
    example = open_example(engine, state, cluster)
    if example == NONE:
        return False
    record = new_record(state, SUMMARY, example)
    detail, record.label, record.size = new_detail(state, record), cluster.label, cluster.size
    detail.cores, detail.since = engine.components[cluster.component].cores, cluster.since
    detail.recent, detail.first_corner = count_recent(engine, state, step), state.corner_pool.used
    if state.rules.shown_width:
        centroid, low, high = new_vector(state, record), new_vector(state, record), new_vector(state, record)
        find_centroid(engine, state.values, centroid)
        find_bounds(engine, state.values, centroid, low, high)
        if outlined:
            log_outline(engine, state, centroid[1])
    detail.corners = state.corner_pool.used - detail.first_corner
    return True


@inline
def summarise_if_due(engine: Engine, state: StreamState, step: EventStep) -> bool:
    """At a key's first step in each period, unless room ran out."""
    every, slot = state.rules.summary_every, state.slots[step.slot]
    if not every.length:
        return True
    period = (step.clock if every.in_time else step.number + 1) // every.length
    row = NONE if period == slot.summary_period else slot.oldest_cluster
    while row != NONE:
        cluster = state.clusters[row]
        if cluster.unsummarised and is_notable(state, cluster):
            if not log_summary(engine, state, step, cluster):
                return False
            cluster.unsummarised = False
        row = cluster.newer
    slot.summary_period = period
    return True


@entry
def review_clusters(engine: Engine, state: StreamState, steps: Table[EventStep]) -> bool:
    """Log a summary for each step, whose `row` is the cluster's."""
    state.emptying = False
    while state.row < len(steps):
        if not log_summary(engine, state, steps[state.row], state.clusters[steps[state.row].row]):
            return False
        state.steps_logged += 1
        state.row += 1
    return True
