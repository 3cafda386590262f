"""Takes admitted steps through the engine, one after another and whatever their keys."""

from incdbscan.engine.jit import Table, entry, inline, kernel, part
from incdbscan.engine.kernels import update
from incdbscan.engine.kernels.containers import NONE, give_back, push, reserve
from incdbscan.engine.kernels.index_choice import choose_source
from incdbscan.engine.kernels.nearest import core_distance, outlier_score
from incdbscan.engine.kernels.queries import nearest_label
from incdbscan.engine.kernels.reclustering import recall_former
from incdbscan.engine.kernels.space import aim_at_row
from incdbscan.engine.kernels.state import BORDER, NOISE, Engine
from incdbscan.stream.kernels import alerts
from incdbscan.stream.kernels.clusters import follow_clusters, use_new_cluster_buckets
from incdbscan.stream.kernels.keys import close_slot
from incdbscan.stream.kernels.record_log import log_clusters, log_points, reserve_about, reserve_step
from incdbscan.stream.kernels.signals import widen_range
from incdbscan.stream.kernels.state import (
    CLUSTERING,
    IDLE,
    LOGGING,
    ORDINARY,
    OUTAGE,
    RECONFIGURE,
    REPORTING,
    EventStep,
    StreamState,
)
from incdbscan.stream.kernels.summaries import summarise_if_due
from incdbscan.stream.kernels.texts import free_text


@kernel
def begin_step(engine: Engine, step: EventStep, row: int) -> bool:
    """Hand the step's points to the engine, and cluster the new one, unless room ran out."""
    work = engine.step
    if not work.under_way:
        engine.key, work.under_way, work.arriving, work.replaced = step.slot, True, step.point, step.previous
        point = step.first_leaving
        while point != NONE:
            push(work.leaving, point)
            point = engine.points[point].newer
    return work.arriving == NONE or update.insert(engine, row)


@inline
def recall_key(engine: Engine, state: StreamState, step: EventStep) -> bool:
    engine.key, end = step.slot, state.former_used + state.slots[step.slot].pager.points
    if not recall_former(engine, part(state.former, state.former_used, end)):
        return False
    state.former_used = end
    return True


@inline
def cluster(engine: Engine, state: StreamState, step: EventStep) -> bool:
    if step.kind == RECONFIGURE and not (engine.step.under_way or recall_key(engine, state, step)):
        return False
    if not (begin_step(engine, step, state.row) and update.finish_step(engine)):
        return False
    if step.point != NONE:
        step.role = engine.points[step.point].role
    return True


@inline
def compare_with_baseline(state: StreamState, baseline: Engine, step: EventStep) -> bool:
    """An event is noise if no core of the baseline is within eps of it."""
    if step.point != NONE:
        baseline.key = step.judged_by
        if not (reserve(baseline.trees.pool, 0) and choose_source(baseline)):  # a large group may want a tree
            return False
        aim_at_row(baseline.space, baseline.batch.places, state.row)
        step.role = NOISE if nearest_label(baseline) == NONE else BORDER
    return True


@inline
def log_step(engine: Engine, state: StreamState, judge: Engine, step: EventStep, score_all: bool) -> None:
    if step.point != NONE and (score_all or step.role == NOISE):
        aim_at_row(judge.space, engine.batch.places, state.row)
        step.distance = core_distance(judge)
        step.score = outlier_score(judge.space, step.distance)
    growth = log_points(engine, state, step)
    if engine.event_pool.used:
        log_clusters(engine, state, step)
    if not state.rules.frozen:
        follow_clusters(engine, state, step)
    alerts.raise_alerts(engine, state, judge, step, state.slots[step.slot].pager.points + growth)


@inline
def take_step(engine: Engine, state: StreamState, judge: Engine, step: EventStep, score_all: bool) -> bool:
    """It goes on where it was, if room ran out."""
    if state.phase == CLUSTERING:
        if not (
            compare_with_baseline(state, judge, step) if state.rules.frozen else cluster(engine, state, step)
        ):
            return False
        state.phase = LOGGING
    if state.phase == LOGGING:
        if not reserve_step(engine, state, step):
            return False
        log_step(engine, state, judge, step, score_all)
        state.phase = REPORTING
    return (
        alerts.announce_clusters(engine, state, step)
        and alerts.retract_alerts(engine, state, step)
        and summarise_if_due(engine, state, step)
    )


@inline
def end_step(engine: Engine, state: StreamState, step: EventStep) -> None:
    point = step.first_leaving
    while point != NONE:
        free_text(state.texts, state.live[point].id)
        free_text(state.texts, state.live[point].kept)
        if state.rules.frozen:  # else the engine has done this
            give_back(engine.point_table.pool, point)
        point = engine.points[point].newer
    engine.change_pool.used = engine.event_pool.used = 0
    state.steps_logged += 1
    state.phase = CLUSTERING
    if step.kind == ORDINARY:
        state.totals.steps += 1
        state.totals.warm_steps += step.warm
        state.totals.keys += step.number == 0
    elif step.kind == IDLE:
        state.slots[step.slot].pager, state.slots[step.slot].summary_period = state.blank_pager, 0
        if state.keys[step.key].steps == step.number + 1:  # else it has come back
            close_slot(engine, state, step.key)


@entry
def take_steps(
    engine: Engine,
    state: StreamState,
    judge: Engine,
    steps: Table[EventStep],
    places: Table[float],
    given: Table[float],
    divisors: Table[float],
    score_all: bool,
) -> bool:
    """Cluster the steps, or compare them with a baseline that is the `judge`, and log their records."""
    engine.batch.places, engine.batch.given, judge.batch.places = places, given, places
    state.step_divisors = divisors
    score_all = score_all or state.rules.floor_is_share or state.rules.page_floor < 1
    use_new_cluster_buckets(state)
    while state.row < len(steps):
        step = steps[state.row]
        state.emptying = step.kind == IDLE
        if step.kind == OUTAGE:
            if not reserve_about(state, NONE):
                return False
            alerts.page_silence(state, step)
        elif not take_step(engine, state, judge, step, score_all):
            return False
        end_step(engine, state, step)
        state.row += 1
    return True


@entry
def fill_keys(
    engine: Engine, state: StreamState, steps: Table[EventStep], places: Table[float], given: Table[float]
) -> bool:
    """For loading: cluster the points of each run of one key at once, with no records."""
    engine.batch.places, engine.batch.given = places, given
    while state.row < len(steps):
        row = state.row
        ends_run = row + 1 == len(steps) or steps[row + 1].key != steps[row].key
        if not begin_step(engine, steps[row], row) or (ends_run and not update.finish_step(engine)):
            return False
        if state.rules.floor_is_share:
            widen_range(engine, state, steps[row], row)
        engine.step.under_way, engine.change_pool.used, engine.event_pool.used = False, 0, 0
        state.row += 1
    return True
