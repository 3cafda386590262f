"""Makes each event a step of its key, or refuses it: ids, step numbers, clocks, windows and the warm-up.

None of this depends on where a point lies. So it is settled as an event arrives, even if its step then has
to wait for a scale. The points of a step that is not clustered yet are in the point table only.
"""

import math

from incdbscan.engine.jit import Table, UInt8, entry, inline, kernel, part
from incdbscan.engine.kernels import point_table, window
from incdbscan.engine.kernels.containers import NONE, copy_values, in_use, pop, reserve, row_of, take
from incdbscan.engine.kernels.state import ABSENT, Engine, current_key
from incdbscan.stream.kernels import doubts, idleness, keys
from incdbscan.stream.kernels.ids import find_point, fingerprint, id_code
from incdbscan.stream.kernels.state import (
    IDLE,
    JOURNAL,
    LATE,
    NO_TIME,
    ORDINARY,
    OUTAGE,
    RECONFIGURE,
    REPEAT,
    SILENCE,
    SORTED,
    TICK,
    UNDECIDED,
    UNKNOWN_ID,
    WITH_OWN_CLOCK,
    EventStep,
    StreamState,
)
from incdbscan.stream.kernels.texts import (
    Text,
    is_stored_as,
    reserve_store,
    spell_number,
    store_text,
    text_at,
)

FEWEST_TO_FIT_EARLY = 100  # events
SHORTEST_TO_FIT_EARLY = 86_400_000_000  # microseconds; a shorter time would miss the daily cycle


@inline
def values_at(state: StreamState, row: int) -> Table[float]:
    """A point that is loaded comes with its lags, of which the last is its own."""
    end = (row + 1) * state.batch.width
    return part(state.batch.values, end - state.rules.width, end)


@inline
def kept_at(state: StreamState, row: int) -> Text:
    return text_at(state.batch.kept_offsets, state.batch.kept_data, row)


@inline
def is_repeat(engine: Engine, state: StreamState, previous: int, row: int) -> bool:
    live = state.live[previous]
    return (
        engine.window.times[previous].time == state.batch.times[row]
        and live.fingerprint == fingerprint(values_at(state, row))
        and is_stored_as(state.texts, live.kept, kept_at(state, row))
    )


@inline
def ticked(state: StreamState, key: int) -> int:
    """The latest tick's time. It does not apply to a key that waits for its scale."""
    slot = keys.slot_of(state, key)
    fitted = key != NONE if slot == NONE else state.slots[slot].fitted
    return state.clock.ticked if fitted or not state.rules.scale_events else NO_TIME


@inline
def verdict_on(engine: Engine, state: StreamState, key: int, previous: int, row: int) -> int:
    batch, rules, deletes = state.batch, state.rules, state.batch.deletes[row]
    if batch.situation == JOURNAL or batch.kinds[row] >= SILENCE:
        return batch.kinds[row]
    if deletes and previous == NONE and not rules.frozen and batch.kinds[row] != TICK:
        return UNKNOWN_ID
    if not len(batch.times):
        return ORDINARY
    time = batch.times[row]
    if rules.drops_repeats and previous != NONE and not deletes and is_repeat(engine, state, previous, row):
        return REPEAT
    if rules.duration:
        if not deletes and time + rules.duration <= max(
            keys.clock_of(engine, state, key), ticked(state, key)
        ):
            return LATE
        if batch.situation != SORTED and doubts.is_doubtful(engine, state, key, row):
            verdict = doubts.judge(engine, state, key, row)
            return verdict if verdict != ORDINARY else batch.kinds[row]
        if batch.situation != SORTED and state.clock.latest == NO_TIME and not deletes:
            return doubts.judge_first(state, row)
    return batch.kinds[row]


@kernel
def new_step(engine: Engine, state: StreamState, kind: int, key: int, row: int) -> EventStep:
    """It changes nothing yet, and has the key's last step number and its clock."""
    step, engine.key = state.admitted[take(state.admitted_pool)], state.keys[key].slot
    step.kind, step.slot, step.key, step.row = kind, engine.key, key, row
    step.position, step.number = state.batch.positions[row], state.keys[key].steps - 1
    step.time = step.clock = keys.clock_of(engine, state, key)
    step.point = step.previous = step.first_leaving = NONE
    step.deletes, step.warm, step.releases, step.fits_scale = True, False, False, False
    step.role, step.score = ABSENT, math.nan
    return step


@inline
def add_point(engine: Engine, state: StreamState, step: EventStep, id: Text) -> None:
    step.point = point_table.add_point(engine, step.id_code, step.time, step.previous)
    live = state.live[step.point]
    live.step, live.position, live.key, live.alerted = step.number, step.position, step.key, False
    live.fingerprint = fingerprint(values_at(state, step.row)) if state.rules.drops_repeats else 0
    if state.rules.shown_width:
        copy_values(values_at(state, step.row), row_of(state.values, state.rules.width, step.point))
    store_text(state.texts, live.kept, kept_at(state, step.row))
    store_text(state.texts, live.id, id if len(id) else spell_number(state.digits, step.number))
    if state.rules.frozen:
        point_table.mark_leaving(engine, step.point)


@inline
def move_clock(engine: Engine, state: StreamState, step: EventStep, time: int) -> None:
    key, duration = current_key(engine), state.rules.duration
    key.now = step.clock = max(key.now, time)
    if duration and key.now != NO_TIME:
        window.advance(engine, key.now, key.now - duration)


@inline
def compare_clocks(engine: Engine, state: StreamState, step: EventStep, verdict: int) -> None:
    """A key that is over a window from the others neither moves their latest time nor speaks against them."""
    clock, slot, duration = state.clock, state.slots[step.slot], state.rules.duration
    clock.furthest = max(clock.furthest, step.time)
    if verdict == WITH_OWN_CLOCK or doubts.is_ahead(current_key(engine).now, clock.latest, duration):
        slot.off_clock = True
    else:
        slot.off_clock = step.time + duration < clock.latest
        clock.latest = max(clock.latest, step.time)


@inline
def check_maturity(state: StreamState, step: EventStep) -> None:
    """Whether the key is past its warm-up, and whether it now has the events to fit its scale on."""
    rules, slot, age = state.rules, state.slots[step.slot], step.clock - state.keys[step.key].first_time
    step.warm = (age if rules.warm_up.in_time else step.number) >= rules.warm_up.length
    if not slot.fitted:
        early = rules.fits_early and step.warm and age >= SHORTEST_TO_FIT_EARLY
        step.releases = slot.fitted = step.number + 1 >= (
            FEWEST_TO_FIT_EARLY if early else rules.scale_events
        )


@inline
def collect_leaving(engine: Engine, step: EventStep) -> None:
    """The points that left belong to the step from here on, and their ids are free."""
    step.first_leaving = NONE
    while engine.step.leaving.size:
        point = pop(engine.step.leaving)
        point_table.unindex(engine, point)
        engine.points[point].newer, step.first_leaving = step.first_leaving, point


@inline
def apply_event(engine: Engine, state: StreamState, step: EventStep, id: Text, verdict: int) -> None:
    """A delete that has no time leaves the clock alone, and takes its time."""
    key, batch, before = state.keys[step.key], state.batch, step.clock
    step.number, step.deletes = key.steps, batch.deletes[step.row]
    key.steps += 1
    state.clock.last_key = step.key
    if len(batch.times) and batch.times[step.row] != NO_TIME:
        step.time = batch.times[step.row]
        key.first_time = step.time if step.clock == NO_TIME else key.first_time
        if state.rules.duration:
            compare_clocks(engine, state, step, verdict)
    if not step.deletes and key.steps >= state.rules.lags:  # a key's first events only fill its lags
        add_point(engine, state, step, id)
    elif step.previous != NONE:
        point_table.mark_leaving(engine, step.previous)
    move_clock(engine, state, step, max(step.time, ticked(state, step.key)))
    window.expire_excess(engine)
    collect_leaving(engine, step)
    check_maturity(state, step)
    idleness.note_arrival(state, step, verdict, step.clock - before if before != NO_TIME else 0)


@kernel
def apply_tick(engine: Engine, state: StreamState, row: int) -> None:
    """Keys without a slot catch up at their next event."""
    time, clock, slot = state.batch.times[row], state.clock, state.oldest_slot
    while slot != NONE and time > clock.ticked:
        if state.slots[slot].fitted and time > engine.keys[slot].now:
            step = new_step(engine, state, TICK, state.slots[slot].key, row)
            step.time = time
            move_clock(engine, state, step, time)
            collect_leaving(engine, step)
            if step.first_leaving == NONE and not state.rules.ticks_matter:
                state.admitted_pool.used -= 1  # it could make no record
        slot = state.slots[slot].newer
    clock.ticked, clock.latest = max(clock.ticked, time), max(clock.latest, time)
    idleness.follow_tick(state, time)


@kernel
def apply_new_window(engine: Engine, state: StreamState, row: int) -> None:
    slot = state.oldest_slot
    while slot != NONE:
        if state.slots[slot].fitted:
            step = new_step(engine, state, RECONFIGURE, state.slots[slot].key, row)
            move_clock(engine, state, step, step.clock)
            window.expire_excess(engine)
            collect_leaving(engine, step)
        slot = state.slots[slot].newer


@kernel
def apply_outage(engine: Engine, state: StreamState, row: int) -> None:
    """It counts as the last event's key's. The step has no slot unless that key is at work."""
    clock = state.clock
    if clock.last_key != NONE and clock.outage != state.batch.times[row]:
        clock.outage, step = state.batch.times[row], new_step(engine, state, OUTAGE, clock.last_key, row)
        if step.slot != NONE and not (state.slots[step.slot].listed and state.slots[step.slot].fitted):
            step.slot = NONE


@kernel
def admit(engine: Engine, state: StreamState, row: int, key_name: Text, id: Text) -> int:
    """Returns the verdict. An event that is not accepted changes nothing."""
    key = keys.find_key(state, key_name)
    code = id_code(state, state.key_names.pool.used if key == NONE else key, id)
    previous = find_point(engine, state, key, code, id) if len(id) else NONE
    verdict = verdict_on(engine, state, key, previous, row)
    if verdict == TICK:
        apply_tick(engine, state, row)
    elif verdict == SILENCE:
        idleness.follow_silence(state.clock, state.batch.times[row])
    elif verdict == OUTAGE:
        apply_outage(engine, state, row)
    elif verdict == RECONFIGURE:
        apply_new_window(engine, state, row)
    elif verdict < TICK:
        key = keys.add_key(state, key_name) if key == NONE else key
        if state.keys[key].slot == NONE:
            keys.open_slot(engine, state, key)
        step = new_step(engine, state, ORDINARY, key, row)
        step.previous, step.id_code = previous, code if len(id) else engine.point_table.arrivals
        apply_event(engine, state, step, id, verdict)
    return verdict


@kernel
def empty_idle_keys(engine: Engine, state: StreamState, row: int) -> bool:
    number = idleness.next_idle_slot(state)
    while number != NONE:
        if not reserve(state.admitted_pool, 1):
            return False
        slot = state.slots[number]
        step = new_step(engine, state, IDLE, slot.key, row)
        step.releases, slot.fitted = not slot.fitted, True
        while current_key(engine).oldest != NONE:
            point_table.mark_leaving(engine, current_key(engine).oldest)
        collect_leaving(engine, step)
        keys.unlist(state, number)
        number = idleness.next_idle_slot(state)
    return True


@entry
def admit_events(
    engine: Engine,
    state: StreamState,
    key_offsets: Table[int],
    key_data: Text,
    id_offsets: Table[int],
    id_data: Text,
    kept_offsets: Table[int],
    kept_data: Text,
    positions: Table[int],
    times: Table[int],
    deletes: Table[bool],
    kinds: Table[UInt8],
    values: Table[float],
    verdicts: Table[UInt8],
    wall_clock: int,
    situation: int,
    start: int,
    stop: int,
) -> bool:
    """Fill `state.admitted`, and the rows' verdicts up to `stop` or to the first that is UNDECIDED."""
    batch, state.row = state.batch, max(state.row, start)
    batch.key_offsets, batch.key_data = key_offsets, key_data
    batch.id_offsets, batch.id_data = id_offsets, id_data
    batch.kept_offsets, batch.kept_data = kept_offsets, kept_data
    batch.positions, batch.times, batch.deletes, batch.kinds = positions, times, deletes, kinds
    batch.values, batch.width = values, len(values) // len(positions)
    batch.wall_clock, batch.situation = wall_clock, situation
    point_table.use_new_buckets(engine)
    keys.use_new_key_buckets(state)
    while state.row == start or empty_idle_keys(engine, state, state.row - 1):
        row = state.row
        if row == stop:
            return True
        key_name, id = text_at(key_offsets, key_data, row), text_at(id_offsets, id_data, row)
        text_bytes = len(id) + len(state.digits) + len(kept_at(state, row))
        room = reserve(engine.point_table.pool, 1) & reserve_store(state.texts, text_bytes)
        room &= reserve(state.admitted_pool, 1 + in_use(engine.key_pool) * (kinds[row] >= TICK))
        if not room & keys.reserve_key(engine, state, key_name):
            break
        verdicts[row] = admit(engine, state, row, key_name, id)
        if verdicts[row] == UNDECIDED:
            return True
        state.row += 1
    return False
