"""Follows each live label: when it opened, when its cluster last changed, and which component has it."""

from incdbscan.engine.jit import Table, entry, inline, kernel
from incdbscan.engine.kernels.change_log import label_of
from incdbscan.engine.kernels.containers import NONE, give_back, reserve, take
from incdbscan.engine.kernels.state import BORN, SPLIT, Engine
from incdbscan.stream.kernels.moments import set_moment
from incdbscan.stream.kernels.output_state import Cluster
from incdbscan.stream.kernels.state import EventStep, StreamState

SCATTER = 0x9E3779B1


@inline
def bucket_of(state: StreamState, slot: int, label: int) -> int:
    return (label + slot * SCATTER) & (len(state.cluster_buckets) - 1)


@inline
def find_row(state: StreamState, slot: int, label: int) -> int:
    row = state.cluster_buckets[bucket_of(state, slot, label)]
    while state.clusters[row].label != label or state.clusters[row].slot != slot:
        row = state.clusters[row].next_in_bucket
    return row


@inline
def cluster_of(state: StreamState, slot: int, label: int) -> Cluster:
    return state.clusters[find_row(state, slot, label)]


@inline
def index_row(state: StreamState, row: int) -> None:
    cluster = state.clusters[row]
    bucket = bucket_of(state, cluster.slot, cluster.label)
    cluster.next_in_bucket, state.cluster_buckets[bucket] = state.cluster_buckets[bucket], row


@kernel
def use_new_cluster_buckets(state: StreamState) -> None:
    """Spread the clusters over any buckets that Python has added."""
    if state.cluster_buckets_filled < len(state.cluster_buckets):
        state.cluster_buckets_filled = len(state.cluster_buckets)
        for bucket in range(len(state.cluster_buckets)):
            state.cluster_buckets[bucket] = NONE
        for row in range(state.cluster_pool.used):
            if state.clusters[row].slot != NONE:
                index_row(state, row)


@kernel
def open_cluster(state: StreamState, number: int, label: int) -> Cluster:
    row, slot = take(state.cluster_pool), state.slots[number]
    cluster = state.clusters[row]
    cluster.slot, cluster.label, cluster.of_age = number, label, False
    cluster.older, cluster.newer = slot.newest_cluster, NONE
    index_row(state, row)
    if slot.newest_cluster == NONE:
        slot.oldest_cluster = row
    else:
        state.clusters[slot.newest_cluster].newer = row
    slot.newest_cluster = row
    slot.first_young = row if slot.first_young == NONE else slot.first_young
    return cluster


@inline
def unindex_row(state: StreamState, row: int) -> None:
    cluster = state.clusters[row]
    bucket = bucket_of(state, cluster.slot, cluster.label)
    earlier = state.cluster_buckets[bucket]
    if earlier == row:
        state.cluster_buckets[bucket] = cluster.next_in_bucket
        return
    while state.clusters[earlier].next_in_bucket != row:
        earlier = state.clusters[earlier].next_in_bucket
    state.clusters[earlier].next_in_bucket = cluster.next_in_bucket


@kernel
def close_cluster(state: StreamState, row: int) -> None:
    cluster = state.clusters[row]
    slot = state.slots[cluster.slot]
    unindex_row(state, row)
    if cluster.older == NONE:
        slot.oldest_cluster = cluster.newer
    else:
        state.clusters[cluster.older].newer = cluster.newer
    if cluster.newer == NONE:
        slot.newest_cluster = cluster.older
    else:
        state.clusters[cluster.newer].older = cluster.older
    slot.first_young = cluster.newer if slot.first_young == row else slot.first_young
    cluster.slot = NONE
    give_back(state.cluster_pool, row)


@inline
def note_change(state: StreamState, step: EventStep, label: int) -> None:
    if label != NONE:
        cluster = cluster_of(state, step.slot, label)
        cluster.changed_step, cluster.changed_time = step.number, step.time
        cluster.unsummarised = cluster.unpublished = True


@inline
def follow_clusters(engine: Engine, state: StreamState, step: EventStep) -> None:
    """Every label that is live after the step has a row, and no other."""
    for index in range(engine.event_pool.used):
        event = engine.cluster_events[index]
        if event.kind <= SPLIT:
            cluster = open_cluster(state, step.slot, event.label)
            set_moment(cluster.born, step)
            cluster.since = step.time if state.rules.timed else step.number
            cluster.unannounced = step.warm and event.kind == BORN
    for index in range(engine.step.settled):
        component = engine.components[engine.step.components.items[index]]
        if component.groups:
            cluster = cluster_of(state, step.slot, component.label)
            cluster.component, cluster.size = engine.step.components.items[index], component.size
    for index in range(engine.change_pool.used):
        note_change(state, step, engine.changes[index].old_label)
        note_change(state, step, engine.changes[index].new_label)
    if step.point != NONE and step.previous != NONE:  # a move within a cluster logs no change
        note_change(state, step, label_of(engine, step.point))
    for index in range(engine.event_pool.used):
        if engine.cluster_events[index].kind > SPLIT:
            close_cluster(state, find_row(state, step.slot, engine.cluster_events[index].label))


@entry
def open_clusters(engine: Engine, state: StreamState, slots: Table[int], labels: Table[int]) -> bool:
    """For loading. The clusters get the first rows, in this order."""
    if not reserve(state.cluster_pool, len(slots)):
        return False
    use_new_cluster_buckets(state)
    for row in range(len(slots)):
        open_cluster(state, slots[row], labels[row])
    return True
