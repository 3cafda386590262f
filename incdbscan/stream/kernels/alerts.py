"""A step's alerts and pages. `judge` is the engine that scores events: their own, or a baseline's."""

import math

from incdbscan.engine.jit import inline, kernel
from incdbscan.engine.kernels.change_log import label_of
from incdbscan.engine.kernels.containers import NONE
from incdbscan.engine.kernels.state import NOISE, Engine
from incdbscan.engine.kernels.summaries import find_centroid, find_cluster
from incdbscan.stream.kernels import pager as paging
from incdbscan.stream.kernels import signals
from incdbscan.stream.kernels.clusters import find_row
from incdbscan.stream.kernels.moments import since
from incdbscan.stream.kernels.output_state import (
    FOR_NEW_CLUSTER,
    FOR_OUTLIER,
    FOR_SILENCE,
    FOR_SURGE,
    NEW_CLUSTER,
    NOISE_ALERT,
    RECENT_EVENTS,
    RETRACTED,
    Cluster,
    Record,
)
from incdbscan.stream.kernels.record_log import log_values, new_detail, new_record, new_vector, reserve_about
from incdbscan.stream.kernels.state import IDLE, RECONFIGURE, EventStep, StreamState
from incdbscan.stream.kernels.summaries import is_notable, open_example

SURGE_FLOOR = math.log(2000)  # by chance, under one event in 2,000 scores more


@inline
def own_label(engine: Engine, state: StreamState, point: int) -> int:
    return NONE if state.rules.frozen or point == NONE else label_of(engine, point)


@kernel
def new_alert(state: StreamState, step: EventStep, kind: int, point: int) -> Record:
    pager = state.slots[step.slot].pager
    if kind != RETRACTED and paging.replays_format_1(state):
        paging.stir_as_format_1(state, pager, step, step.score if kind == NOISE_ALERT else -math.inf)
    record, episode = new_record(state, kind, point), pager.episode
    detail = new_detail(state, record)
    if episode.pages:
        detail.episode.number = episode.number
    if episode.pages and kind != RETRACTED:
        episode.alerts += 1
        paging.extend(episode, step)
    return record


@kernel
def page(
    engine: Engine, state: StreamState, judge: Engine, step: EventStep, reason: int, point: int, score: float
) -> None:
    pager = state.slots[step.slot].pager
    if not pager.episode.pages:
        pager.first_own_label = (
            own_label(engine, state, point)
            if reason == FOR_NEW_CLUSTER
            else engine.keys[step.slot].next_label
        )
    record = paging.log_page(state, pager, step, reason, point)
    record.score, record.label = score, own_label(engine, state, point)
    if point != NONE and point == step.point:
        signals.log_differences(engine, state, judge, step, record)


@inline
def outlier_excess(engine: Engine, state: StreamState, step: EventStep) -> float:
    """The event's score over the floor; 0 if it was not scored, or there were too few points to score it."""
    rules = state.rules
    if not (step.role == NOISE or rules.floor_is_share or rules.page_floor < 1) or step.score == math.inf:
        return 0.0
    return (
        signals.share_of_range(engine, state, step) if rules.floor_is_share else step.score
    ) / rules.page_floor


@inline
def page_outlier(engine: Engine, state: StreamState, judge: Engine, step: EventStep, excess: float) -> None:
    pager = state.slots[step.slot].pager
    if (
        pager.refill.under_way
        and pager.points >= engine.min_samples
        and not paging.stands_out_in_refill(pager, engine.min_samples, excess)
    ):
        return
    if step.warm and excess >= 1 and excess >= paging.level_of(state, step, pager.outlier):
        score = excess if state.rules.floor_is_share else step.score
        paging.stir(state, pager, step, score)
        if paging.deserves_page(state, step, pager.outlier, step.score):
            page(engine, state, judge, step, FOR_OUTLIER, step.point, score)


@kernel
def page_surge(engine: Engine, state: StreamState, step: EventStep) -> None:
    """Only for an event in a cluster: two or three that are alike are no swarm yet."""
    pager = state.slots[step.slot].pager
    if step.warm and step.role != NOISE:
        least = SURGE_FLOOR * paging.level_of(state, step, pager.surge)
        score = signals.surge_score(engine, state, step, pager.points - 1, least)
        if score >= least:
            paging.stir(state, pager, step, score)
            if paging.deserves_page(state, step, pager.surge, score):
                page(engine, state, engine, step, FOR_SURGE, step.point, score)
    state.newest_points[step.slot * RECENT_EVENTS + step.number % RECENT_EVENTS] = step.point


@kernel
def page_silence(state: StreamState, step: EventStep) -> None:
    """A key that is not at work has no episode to keep open."""
    pager = state.spare_pager if step.slot == NONE else state.slots[step.slot].pager
    paging.stir(state, pager, step, 1.0)
    paging.log_page(state, pager, step, FOR_SILENCE, NONE).score = 1.0
    if step.slot == NONE:
        paging.close_episode(state, pager)


@kernel
def raise_noise(engine: Engine, state: StreamState, judge: Engine, step: EventStep) -> None:
    record = new_alert(state, step, NOISE_ALERT, step.point)
    record.score, state.live[step.point].alerted = step.score, True
    if state.rules.with_reasons:
        log_values(state, record, step.point)
        signals.log_differences(engine, state, judge, step, record)


@inline
def judge_arrival(engine: Engine, state: StreamState, judge: Engine, step: EventStep, excess: float) -> None:
    rules = state.rules
    if paging.pages_for(state, FOR_OUTLIER):
        page_outlier(engine, state, judge, step, excess)
    if paging.pages_for(state, FOR_SURGE):
        page_surge(engine, state, step)
    if rules.floor_is_share and not rules.frozen:
        signals.widen_range(engine, state, step, state.row)
    if step.previous != NONE:
        state.live[step.point].alerted = state.live[step.previous].alerted
    if step.warm and step.role == NOISE and step.score >= rules.min_score:
        raise_noise(engine, state, judge, step)


@inline
def raise_alerts(engine: Engine, state: StreamState, judge: Engine, step: EventStep, size: int) -> None:
    """Those about the step's own event. `size` is the number of its key's points now."""
    pager, excess = state.slots[step.slot].pager, 0.0
    if not state.rules.frozen:
        paging.follow_size(state, pager, step, size)
    if step.point != NONE:
        excess = outlier_excess(engine, state, step)
        paging.note_arrival(pager, excess >= 1 if state.rules.floor_is_share else step.role == NOISE)
    if pager.episode.pages and step.kind != RECONFIGURE:
        if step.point != NONE:
            pager.absorbed += 1 if own_label(engine, state, step.point) >= pager.first_own_label else -1
        if step.kind == IDLE or paging.is_quiet(state, pager, step):
            paging.close_episode(state, pager)
    if step.point != NONE:
        judge_arrival(engine, state, judge, step, excess)


@kernel
def announce(engine: Engine, state: StreamState, step: EventStep, cluster: Cluster) -> bool:
    """Raise a cluster's `new_cluster` alert if that is due, unless there is no room."""
    if not (cluster.unannounced and is_notable(state, cluster)) or step.kind == RECONFIGURE:
        return True
    example, pager = open_example(engine, state, cluster), state.slots[step.slot].pager
    subject = step.point if own_label(engine, state, step.point) == cluster.label else example
    if example == NONE or not reserve_about(state, subject):
        return False
    cluster.unannounced = False
    pages = paging.pages_for(state, FOR_NEW_CLUSTER) and not pager.refill.under_way
    if pages and cluster.size >= paging.level_of(state, step, pager.new_cluster):
        paging.stir(state, pager, step, cluster.size)
        if paging.deserves_page(state, step, pager.new_cluster, cluster.size):
            page(engine, state, engine, step, FOR_NEW_CLUSTER, subject, cluster.size)
            find_cluster(engine, cluster.component)  # the page's search used the list
    record = new_alert(state, step, NEW_CLUSTER, subject)
    record.label, record.size = cluster.label, cluster.size
    if state.rules.shown_width:
        find_centroid(engine, state.values, new_vector(state, record))
    return True


@inline
def rewind_to_grown(engine: Engine, state: StreamState, step: EventStep) -> None:
    """So that a cluster that came of age while it was too small is looked at again."""
    slot = state.slots[step.slot]
    for index in range(engine.change_pool.used):
        label = engine.changes[index].new_label
        if label != NONE and (slot.first_young == NONE or label < state.clusters[slot.first_young].label):
            row = find_row(state, step.slot, label)
            if state.clusters[row].unannounced and is_notable(state, state.clusters[row]):
                slot.first_young = row


@inline
def announce_clusters(engine: Engine, state: StreamState, step: EventStep) -> bool:
    """Those that have come of age or grown large enough, in order of label."""
    slot, min_age = state.slots[step.slot], state.rules.min_age
    if state.rules.min_size:
        rewind_to_grown(engine, state, step)
    while slot.first_young != NONE:
        cluster = state.clusters[slot.first_young]
        cluster.of_age = cluster.of_age or since(cluster.born, step, min_age) >= min_age.length
        if not cluster.of_age:
            break
        if not announce(engine, state, step, cluster):
            return False
        slot.first_young = cluster.newer
    if step.kind == RECONFIGURE:  # it raises no alert, so the next step looks at them all
        slot.first_young = slot.oldest_cluster
    return True


@inline
def retract_alerts(engine: Engine, state: StreamState, step: EventStep) -> bool:
    """For the points that raised an alert and have now joined a cluster, unless room runs out."""
    for index in range(engine.change_pool.used):
        change = engine.changes[index]
        if change.old_role == NOISE and state.live[change.point].alerted:
            if not reserve_about(state, change.point):
                return False
            state.live[change.point].alerted = False
            if change.new_label != NONE and step.kind != RECONFIGURE:
                record = new_alert(state, step, RETRACTED, change.point)
                record.label = change.new_label
                log_values(state, record, change.point)
    return True
