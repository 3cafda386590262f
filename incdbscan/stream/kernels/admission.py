"""Makes each event a step of its key, or refuses it: ids, step numbers, clocks, windows and the warm-up.

None of this depends on where a point lies. So it is settled as an event arrives, even if its step then has
to wait for a scale. The points of a step that is not clustered yet are in the point table only.
"""

import math

from incdbscan.engine.jit import Table, UInt8, entry, inline, kernel
from incdbscan.engine.kernels import point_table, window
from incdbscan.engine.kernels.containers import NONE, pop, reserve
from incdbscan.engine.kernels.state import ABSENT, Engine, current_key
from incdbscan.stream.kernels.keys import find_key, reserve_key, use_new_key_buckets
from incdbscan.stream.kernels.state import ACCEPTED, LATE, NO_TIME, UNKNOWN_ID, EventStep, StreamState
from incdbscan.stream.kernels.texts import (
    Text,
    hash_text,
    is_stored_as,
    reserve_store,
    spell_number,
    store_text,
    text_at,
)


@inline
def find_point(engine: Engine, state: StreamState, code: int, id: Text) -> int:
    """The current key's live point with this id, or NONE. The engine knows it by `code`, a hash."""
    point = engine.point_table.buckets[point_table.bucket_of(engine, code)]
    while point != NONE:
        live = state.live[point]
        if (
            engine.points[point].id == code
            and live.key == engine.key
            and is_stored_as(state.ids, live.id, id)
        ):
            break
        point = engine.points[point].next_in_bucket
    return point


@inline
def add_point(engine: Engine, state: StreamState, step: EventStep, id: Text) -> None:
    step.point = point_table.add_point(engine, step.id_code, step.time, step.previous)
    live = state.live[step.point]
    live.step, live.key, live.alerted = step.number, step.key, False
    store_text(state.ids, live.id, id if len(id) else spell_number(state.digits, step.number))
    if state.rules.frozen:
        point_table.mark_leaving(engine, step.point)


@inline
def move_clock(engine: Engine, state: StreamState, step: EventStep) -> None:
    """A delete that has no time leaves the clock alone, and takes its time."""
    key, own, rules = current_key(engine), state.keys[step.key], state.rules
    if key.now == NO_TIME:
        own.first_time = step.time
    key.now = step.clock = max(key.now, step.time)
    if step.time == NO_TIME:
        step.time = step.clock
    elif rules.duration:
        window.advance(engine, step.time, step.time - rules.duration)
    step.warm = (
        step.clock - own.first_time if rules.warm_up.in_time else step.number
    ) >= rules.warm_up.length


@inline
def collect_leaving(engine: Engine, step: EventStep) -> None:
    """The points that left belong to the step from here on, and their ids are free."""
    step.first_leaving = NONE
    while engine.step.leaving.size:
        point = pop(engine.step.leaving)
        point_table.unindex(engine, point)
        engine.points[point].newer, step.first_leaving = step.first_leaving, point


@kernel
def admit(engine: Engine, state: StreamState, step: EventStep, key_name: Text, id: Text) -> int:
    """Complete a step whose `time` and `deletes` are set, or return why its event is refused."""
    rules = state.rules
    step.key = find_key(engine, state, key_name, rules.frozen or not step.deletes)
    if step.key == NONE:
        return UNKNOWN_ID
    engine.key, own = step.key, state.keys[step.key]
    step.id_code = hash_text(id, state.hash_seed + step.key * 257) if len(id) else engine.point_table.arrivals
    step.previous = find_point(engine, state, step.id_code, id) if len(id) else NONE
    if step.deletes and step.previous == NONE and not rules.frozen:
        return UNKNOWN_ID
    if rules.duration and not step.deletes and step.time <= current_key(engine).horizon:
        return LATE

    step.number, step.point, step.role, step.score, step.fits_scale = own.steps, NONE, ABSENT, math.nan, False
    own.steps += 1
    if not step.deletes and own.steps >= rules.lags:  # a key's first events only fill its lags
        add_point(engine, state, step, id)
    elif step.previous != NONE:
        point_table.mark_leaving(engine, step.previous)
    move_clock(engine, state, step)
    window.expire_excess(engine)
    collect_leaving(engine, step)
    return ACCEPTED


@entry
def admit_events(
    engine: Engine,
    state: StreamState,
    key_offsets: Table[int],
    key_data: Text,
    id_offsets: Table[int],
    id_data: Text,
    positions: Table[int],
    times: Table[int],
    deletes: Table[bool],
    steps: Table[EventStep],
    verdicts: Table[UInt8],
) -> bool:
    """Fill the first `state.count` steps, and a verdict for each row. An absent column is empty."""
    point_table.use_new_buckets(engine)
    use_new_key_buckets(state)
    while state.row < len(positions):
        row, step = state.row, steps[state.count]
        key_name, id = text_at(key_offsets, key_data, row), text_at(id_offsets, id_data, row)
        room = reserve(engine.point_table.pool, 1) & reserve_store(state.ids, max(len(id), len(state.digits)))
        if not room & reserve_key(engine, state, key_name):
            return False
        step.position, step.time = positions[row], times[row] if len(times) else NO_TIME
        step.deletes = len(deletes) > 0 and deletes[row]
        verdicts[row] = admit(engine, state, step, key_name, id)
        state.count += verdicts[row] == ACCEPTED
        state.row += 1
    return True
