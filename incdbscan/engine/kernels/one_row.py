"""A whole call about one row. Python passes it no array, since each costs about as much as a step."""

from incdbscan.engine.jit import Struct, Table, UInt8, entry, inline, part, struct
from incdbscan.engine.kernels import point_table
from incdbscan.engine.kernels.containers import copy_values
from incdbscan.engine.kernels.entries import SKIPPED, answer_query, push_rows
from incdbscan.engine.kernels.sphere import place_on_sphere
from incdbscan.engine.kernels.state import Change, Engine

NEW, UNDER_WAY, DONE = range(3)
# Outcomes, beside a number of changes or a label
WANTS_ROOM, REFUSED, IN_LOGS = -2, -3, -4


@struct
class OneRow(Struct):
    """Tables of one row, as a batch has them. `times` and `horizons` count only if it is `timed`."""

    phase: int
    outcome: int  # once it is DONE
    given: Table[float]
    place: Table[float]
    bounds: Table[float]  # of `given`
    ids: Table[int]
    times: Table[int]
    horizons: Table[int]
    deletes: Table[bool]
    roles: Table[UInt8]
    scores: Table[float]
    changes: Table[Change]  # those of a step that has few, and no cluster event


@inline
def find_place(engine: Engine, row: OneRow) -> bool:
    """False for coordinates that the metric cannot take."""
    for axis in range(len(row.given)):
        if not abs(row.given[axis]) <= row.bounds[axis]:
            return False
    if engine.space.half_turn:
        place_on_sphere(row.given, engine.space.half_turn, row.place)
    else:
        copy_values(row.given, row.place)
    engine.batch.places, engine.batch.given = row.place, row.given
    return True


@inline
def move_changes(engine: Engine, row: OneRow) -> int:
    count = engine.change_pool.used
    if engine.event_pool.used or count > len(row.changes) or row.roles[0] == SKIPPED:
        return IN_LOGS
    for index in range(count):
        row.changes[index] = engine.changes[index]
    engine.change_pool.used = 0
    return count


@entry
def push_one(
    engine: Engine, row: OneRow, id: int, deletes: bool, timed: bool, window_size: int, scoring: int
) -> int:
    """It may be called again in any phase, and goes on from there."""
    batch, step = engine.batch, engine.step
    if row.phase == NEW:
        if not (point_table.find_point(engine, id) >= 0 if deletes else find_place(engine, row)):
            return REFUSED
        row.ids[0], row.deletes[0], row.phase = id, deletes, UNDER_WAY
        batch.ids, batch.weights = row.ids, part(row.ids, 0, 0)
        batch.times, batch.horizons = part(row.times, 0, timed), part(row.horizons, 0, timed)
        engine.window.size, step.row, step.number, step.skipped = window_size, 0, 0, 0
    if row.phase == UNDER_WAY:
        point_table.use_new_buckets(engine)
        if not push_rows(engine, 1, row.deletes, scoring, row.roles, row.scores):
            return WANTS_ROOM
        row.outcome, row.phase = move_changes(engine, row), DONE
    return row.outcome


@entry
def answer_one(engine: Engine, row: OneRow, question: int) -> int:
    """The answer is in `row.ids` or in `row.scores`."""
    if not find_place(engine, row):
        return REFUSED
    return DONE if answer_query(engine, question, 0, row.ids, row.scores) else WANTS_ROOM
