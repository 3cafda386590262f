"""Takes admitted steps through the engine, one after another and whatever their keys."""

from incdbscan.engine.jit import Table, entry, inline, kernel
from incdbscan.engine.kernels import update
from incdbscan.engine.kernels.containers import NONE, give_back, push
from incdbscan.engine.kernels.nearest import outlier_score
from incdbscan.engine.kernels.space import aim_at_row
from incdbscan.engine.kernels.state import NOISE, Engine
from incdbscan.stream.kernels.alerts import raise_alerts
from incdbscan.stream.kernels.keys import close_slot
from incdbscan.stream.kernels.record_log import log_clusters, log_points, reserve_records
from incdbscan.stream.kernels.state import IDLE, ORDINARY, EventStep, StreamState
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
def cluster(engine: Engine, step: EventStep, row: int, score_all: bool) -> bool:
    if not (begin_step(engine, step, row) and update.finish_step(engine)):
        return False
    if step.point != NONE:
        step.role = engine.points[step.point].role
        if score_all or step.role == NOISE:
            aim_at_row(engine.space, engine.batch.places, row)
            step.score = outlier_score(engine)
    return True


@inline
def end_step(engine: Engine, state: StreamState, step: EventStep) -> None:
    point = step.first_leaving
    while point != NONE:
        free_text(state.ids, state.live[point].id)
        if state.rules.frozen:  # else the engine has done this
            give_back(engine.point_table.pool, point)
        point = engine.points[point].newer
    engine.change_pool.used = engine.event_pool.used = 0
    state.steps_logged += 1
    if step.kind == ORDINARY:
        state.totals.steps += 1
        state.totals.warm_steps += step.warm
        state.totals.keys += step.number == 0
    elif step.kind == IDLE and state.keys[step.key].steps == step.number + 1:  # else it has come back
        close_slot(engine, state, step.key)


@entry
def take_steps(
    engine: Engine,
    state: StreamState,
    steps: Table[EventStep],
    places: Table[float],
    given: Table[float],
    score_all: bool,
) -> bool:
    """Cluster the steps, unless a baseline has judged them already, and log their records."""
    engine.batch.places, engine.batch.given = places, given
    while state.row < len(steps):
        step = steps[state.row]
        state.clustered = state.clustered or state.rules.frozen or cluster(engine, step, state.row, score_all)
        if not (state.clustered and reserve_records(engine, state, step)):
            return False
        state.emptying = step.kind == IDLE
        log_points(engine, state, step)
        log_clusters(engine, state)
        raise_alerts(engine, state, step)
        end_step(engine, state, step)
        state.clustered = False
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
        engine.step.under_way, engine.change_pool.used, engine.event_pool.used = False, 0, 0
        state.row += 1
    return True
