"""What the driver calls. An entry point that returns False wants more room, and goes on when called again."""

import math

from incdbscan.engine.jit import Table, UInt8, entry, inline, kernel, prefetch, shared
from incdbscan.engine.kernels import point_table, summaries, update, window
from incdbscan.engine.kernels.change_log import label_of
from incdbscan.engine.kernels.containers import NONE, reserve, row_of
from incdbscan.engine.kernels.index_choice import choose_source
from incdbscan.engine.kernels.nearest import core_distance, outlier_score
from incdbscan.engine.kernels.queries import exact_count, find_neighbours, nearest_label
from incdbscan.engine.kernels.reclustering import recall_former
from incdbscan.engine.kernels.space import aim_at_row
from incdbscan.engine.kernels.state import ABSENT, NOISE, PREFETCHED, Engine, FormerState, current_key
from incdbscan.engine.kernels.step_delta import component_of
from incdbscan.engine.kernels.time_heap import add_time

SKIPPED = 255  # in place of a role
ONE_STEP, STEP_A_ROW = range(2)
SCORE_NONE, SCORE_NOISE, SCORE_ALL = range(3)
COUNT, LABEL, SCORE = range(3)


@kernel
def admit_row(engine: Engine, row: int) -> None:
    step, batch = engine.step, engine.batch
    time = batch.times[row] if len(batch.times) else current_key(engine).now
    step.replaced = point_table.find_point(engine, batch.ids[row])
    step.arriving = point_table.add_point(engine, batch.ids[row], time, step.replaced)


@inline
def insert_row(engine: Engine, row: int) -> bool:
    if engine.step.arriving == NONE:
        if not reserve(engine.point_table.pool, 1):
            return False
        admit_row(engine, row)
    return update.insert(engine, row)


@inline
def callers_row(engine: Engine, row: int) -> int:
    """For a row of `batch.places`. Beyond the last, it is that of the last."""
    batch = engine.batch
    row = min(row, len(batch.ids) - 1)
    return batch.order[row] if len(batch.order) else row


@inline
def update_rows(engine: Engine, stop: int, to_delete: Table[int]) -> bool:
    """One step: delete some points, insert the batch, and let a window move to its one time."""
    step, batch = engine.step, engine.batch
    if not step.under_way:
        if not reserve(engine.point_table.pool, len(batch.ids)) & reserve(
            engine.arrival_pool, len(batch.ids)
        ):
            return False
        step.under_way = True
        for index in range(len(to_delete)):
            point_table.mark_leaving(engine, to_delete[index])
        for row in range(len(batch.ids)):
            admit_row(engine, row)
            engine.arrivals[row].point, engine.arrivals[row].replaced = step.arriving, step.replaced
    while step.row < stop:
        prefetch(engine.arrivals, callers_row(engine, step.row + 2 * PREFETCHED))
        prefetch(engine.points, engine.arrivals[callers_row(engine, step.row + PREFETCHED)].point)
        arrival = engine.arrivals[callers_row(engine, step.row)]
        step.arriving, step.replaced = arrival.point, arrival.replaced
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
    return len(engine.batch.times) > 0 and engine.batch.times[row] <= current_key(engine).horizon


@shared
def push_rows(
    engine: Engine, stop: int, deletes: Table[bool], scoring: int, roles: Table[UInt8], scores: Table[float]
) -> bool:
    """A step for each row. Its role afterwards goes to `roles`, and its outlier score to `scores`."""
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
            elif not insert_row(engine, row):
                return False
            if len(batch.times):
                window.advance(engine, batch.times[row], batch.horizons[row])
            window.expire_excess(engine)
            step.under_way = True
        if not update.finish_step(engine):
            return False
        roles[row] = ABSENT if deleting else engine.points[current_key(engine).newest].role
        if not deleting and (scoring == SCORE_ALL or (scoring == SCORE_NOISE and roles[row] == NOISE)):
            aim_at_row(engine.space, batch.places, row)
            scores[row] = outlier_score(engine.space, core_distance(engine))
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
    order: Table[int],
    scoring: int,
    roles: Table[UInt8],
    scores: Table[float],
) -> bool:
    """Apply the rows up to `stop` to the current key."""
    batch = engine.batch
    batch.places, batch.given, batch.ids, batch.weights = places, given, ids, weights
    batch.times, batch.horizons, batch.order = times, horizons, order
    point_table.use_new_buckets(engine)
    if mode == ONE_STEP:
        return update_rows(engine, stop, to_delete)
    return push_rows(engine, stop, deletes, scoring, roles, scores)


@entry
def find_points(engine: Engine, ids: Table[int], points: Table[int]) -> None:
    for index in range(len(ids)):
        points[index] = point_table.find_point(engine, ids[index])


@entry
def list_points(engine: Engine, keys: Table[int], points: Table[int]) -> None:
    """The live points of these keys, each key's in order of arrival."""
    count = 0
    for index in range(len(keys)):
        point = engine.keys[keys[index]].oldest
        while point != NONE:
            points[count], point = point, engine.points[point].newer
            count += 1


@entry
def read_labels(engine: Engine, points: Table[int], labels: Table[int]) -> None:
    for index in range(len(points)):
        labels[index] = label_of(engine, points[index])


@entry
def write_labels(engine: Engine, points: Table[int], labels: Table[int]) -> None:
    """Give each point's cluster the label beside the point."""
    for index in range(len(points)):
        number = component_of(engine, points[index])
        if number != NONE:
            engine.components[number].label = engine.components[number].new_label = labels[index]


@entry
def write_times(engine: Engine, times: Table[int]) -> None:
    """Give the current key's points, in order of arrival, these times."""
    key = current_key(engine)
    point, key.earliest = key.oldest, NONE
    for index in range(len(times)):
        add_time(engine, point, times[index])
        point = engine.points[point].newer


@entry
def list_members(engine: Engine, component: int) -> bool:
    """In `engine.found`."""
    if not summaries.reserve_members(engine, component):
        return False
    summaries.find_cluster(engine, component)
    return True


@entry
def summarise(engine: Engine, components: Table[int], figures: Table[float], examples: Table[int]) -> bool:
    """`figures` is [component, centroid or low or high, given axis]."""
    values, width = engine.point_table.given, len(figures) // (3 * len(components))
    while engine.step.row < len(components):
        row = engine.step.row
        if not summaries.reserve_members(engine, components[row]):
            return False
        summaries.find_cluster(engine, components[row])
        centroid = row_of(figures, width, 3 * row)
        summaries.find_centroid(engine, values, centroid)
        low, high = row_of(figures, width, 3 * row + 1), row_of(figures, width, 3 * row + 2)
        summaries.find_bounds(engine, values, centroid, low, high)
        examples[row] = summaries.find_example(engine)
        engine.step.row += 1
    return True


@entry
def list_neighbours(engine: Engine, place: Table[float], points: Table[int], distances: Table[float]) -> int:
    """Returns how many there are."""
    aim_at_row(engine.space, place, 0)
    return find_neighbours(engine, points, distances)


@entry
def relabel(engine: Engine, former: Table[FormerState]) -> bool:
    """One step, from the `former` labels and roles to the present clusters."""
    engine.step.under_way = engine.step.under_way or recall_former(engine, former)
    return engine.step.under_way and update.finish_step(engine)


@inline
def answer_query(engine: Engine, question: int, row: int, numbers: Table[int], scores: Table[float]) -> bool:
    """In `scores` for SCORE, else in `numbers`."""
    if not (reserve(engine.trees.pool, 0) and choose_source(engine)):  # a large group may want a tree
        return False
    aim_at_row(engine.space, engine.batch.places, row)
    if question == SCORE:
        scores[row] = outlier_score(engine.space, core_distance(engine))
    else:
        numbers[row] = exact_count(engine) if question == COUNT else nearest_label(engine)
    return True


@entry
def answer_queries(
    engine: Engine,
    question: int,
    stop: int,
    places: Table[float],
    keys: Table[int],
    numbers: Table[int],
    scores: Table[float],
) -> bool:
    """Answer for the rows up to `stop`. `keys` may be empty."""
    step, engine.batch.places = engine.step, places
    while step.row < stop:
        if len(keys):
            engine.key = keys[step.row]
        if not answer_query(engine, question, step.row, numbers, scores):
            return False
        step.row += 1
    return True
