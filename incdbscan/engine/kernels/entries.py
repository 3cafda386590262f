"""What Python calls. An entry that returns False wants more room, and goes on when called again."""

import math

from incdbscan.engine.jit import Table, UInt8, entry, inline, kernel
from incdbscan.engine.kernels import point_table, rtree, sources, update, window
from incdbscan.engine.kernels.change_log import old_label, remember_members
from incdbscan.engine.kernels.containers import NONE, reserve
from incdbscan.engine.kernels.forest import walk_tree
from incdbscan.engine.kernels.nearest import core_distance
from incdbscan.engine.kernels.queries import exact_count, nearest_label
from incdbscan.engine.kernels.space import aim_at, aim_at_row
from incdbscan.engine.kernels.state import ABSENT, NOISE, TREE, UNTOUCHED, Engine
from incdbscan.engine.kernels.step_delta import component_of

SKIPPED = 255  # in place of a role
ONE_STEP, STEP_A_ROW = range(2)
SCORE_NONE, SCORE_NOISE, SCORE_ALL = range(3)
COUNT, LABEL, CORE_DISTANCE = range(3)


@kernel
def update_rows(engine: Engine, stop: int, to_delete: Table[int]) -> bool:
    """One step: delete the `to_delete` points, insert the batch, and let a window move to its one time."""
    step, batch = engine.step, engine.batch
    if not step.under_way:
        step.under_way = True
        for index in range(len(to_delete)):
            point_table.mark_leaving(engine, to_delete[index])
    while step.row < stop:
        if not update.insert(engine, step.row):
            return False
        step.row += 1
    if stop < len(batch.ids):
        return True
    if len(batch.times):
        window.advance(engine, batch.times[0], batch.horizons[0])
    return update.finish_step(engine)


@inline
def is_skipped(engine: Engine, row: int, deletes: bool) -> bool:
    if deletes:
        return point_table.find_point(engine, engine.batch.ids[row]) == NONE
    return len(engine.batch.times) > 0 and engine.batch.times[row] <= engine.window.horizon


@kernel
def push_rows(
    engine: Engine, stop: int, deletes: Table[bool], scoring: int, roles: Table[UInt8], scores: Table[float]
) -> bool:
    """A step for each row. Its role afterwards goes to `roles`, and its core distance to `scores`."""
    step, batch = engine.step, engine.batch
    while step.row < stop:
        row = step.row
        deleting = len(deletes) > 0 and deletes[row]
        if not step.under_way:
            if scoring != SCORE_NONE:
                scores[row] = math.nan
            if is_skipped(engine, row, deleting):
                roles[row] = SKIPPED
                step.skipped += 1
                step.row = step.number = row + 1
                continue
            if deleting:
                point_table.mark_leaving(engine, point_table.find_point(engine, batch.ids[row]))
            elif not update.insert(engine, row):
                return False
            if len(batch.times):
                window.advance(engine, batch.times[row], batch.horizons[row])
            window.expire_excess(engine)
            step.under_way = True
        if not update.finish_step(engine):
            return False
        roles[row] = ABSENT if deleting else engine.points[engine.point_table.newest].role
        if not deleting and (scoring == SCORE_ALL or (scoring == SCORE_NOISE and roles[row] == NOISE)):
            aim_at_row(engine.space, batch.places, row)
            scores[row] = core_distance(engine)
            step.scored += 1
        step.row += 1
    return True


@entry
def apply_batch(
    engine: Engine,
    mode: int,
    stop: int,
    places: Table[float],
    given: Table[float],
    ids: Table[int],
    weights: Table[int],
    times: Table[int],
    horizons: Table[int],
    to_delete: Table[int],
    deletes: Table[bool],
    scoring: int,
    roles: Table[UInt8],
    scores: Table[float],
) -> bool:
    """Apply the rows up to `stop`. One entry serves both modes, so that the engine is compiled once."""
    batch = engine.batch
    batch.places, batch.given, batch.ids, batch.weights = places, given, ids, weights
    batch.times, batch.horizons = times, horizons
    if engine.point_table.buckets_filled < len(engine.point_table.buckets):
        point_table.rehash(engine)
    if mode == ONE_STEP:
        return update_rows(engine, stop, to_delete)
    return push_rows(engine, stop, deletes, scoring, roles, scores)


@entry
def find_points(engine: Engine, ids: Table[int], points: Table[int]) -> int:
    """Look the ids up, and return how many are not live."""
    missing = 0
    for index in range(len(ids)):
        points[index] = point_table.find_point(engine, ids[index])
        missing += points[index] == NONE
    return missing


@entry
def list_points(engine: Engine, points: Table[int]) -> None:
    """The live points, in order of arrival."""
    point = engine.point_table.oldest
    for index in range(len(points)):
        points[index], point = point, engine.points[point].newer


@entry
def read_labels(engine: Engine, points: Table[int], labels: Table[int]) -> None:
    for index in range(len(points)):
        labels[index] = old_label(engine, component_of(engine, points[index]))


@entry
def list_members(engine: Engine, component: int, points: Table[int]) -> None:
    walk_tree(engine, engine.components[component].root)
    for index in range(engine.walked.size):
        remember_members(engine, engine.walked.items[index], component)
    for index in range(len(points)):
        points[index] = engine.step.touched.items[index]
        engine.points[points[index]].old_role = UNTOUCHED
    engine.step.touched.size = 0


@entry
def answer_queries(
    engine: Engine,
    question: int,
    stop: int,
    places: Table[float],
    numbers: Table[int],
    distances: Table[float],
) -> bool:
    """Answer for the rows up to `stop`: in `distances` for CORE_DISTANCE, else in `numbers`."""
    step = engine.step
    while step.row < stop:
        if not reserve(engine.trees.pool, 0):  # a large group may have asked for a tree
            return False
        aim_at_row(engine.space, places, step.row)
        if question == CORE_DISTANCE:
            distances[step.row] = core_distance(engine)
        else:
            numbers[step.row] = exact_count(engine) if question == COUNT else nearest_label(engine)
        step.row += 1
    return True


@entry
def register_groups(engine: Engine) -> bool:
    """Make every group known to a source that has just been chosen."""
    step = engine.step
    while step.row < engine.group_pool.used:
        group = engine.groups[step.row]
        if group.size:
            if engine.source == TREE and not reserve(engine.trees.pool, rtree.nodes_to_insert(engine)):
                return False
            aim_at(engine.space, engine.centres, step.row)
            group.radius, engine.trees.deepest_end = 0.0, 0  # there was no search to start from
            sources.register(engine, step.row)
            for slot in range(group.start, group.start + group.size):
                aim_at(engine.space, engine.slabs.places, slot)
                sources.cover_probe(engine, step.row)
        step.row += 1
    return True
