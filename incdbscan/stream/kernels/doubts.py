"""Whether to believe an event that would move a clock far ahead. The events behind it are the witnesses.

A witness supports it by being about as late, and contradicts it by carrying on from the old time. One of its
own key is believed at once. Other keys may have clocks of their own, so they are counted.
"""

from incdbscan.engine.jit import inline, kernel
from incdbscan.engine.kernels.containers import NONE
from incdbscan.engine.kernels.state import Engine
from incdbscan.stream.kernels.ids import find_point, id_code
from incdbscan.stream.kernels.keys import clock_of, find_key, slot_of
from incdbscan.stream.kernels.state import (
    BACKLOG,
    CAUGHT_UP,
    ENDED,
    FUTURE,
    NO_TIME,
    ORDINARY,
    TICK,
    UNDECIDED,
    WITH_MAJORITY,
    WITH_OWN_CLOCK,
    Doubt,
    StreamState,
)
from incdbscan.stream.kernels.texts import same_text, text_at

NEAR = 10  # times within one part in so many of the window are about the same
LONGER_THAN_A_BURST = 32  # events
FEWEST_OVER_A_WINDOW = 4  # supporters that suffice if they span a window
TURNS_TO_LEAVE_THE_OTHERS = 3
FEWEST_AGAINST_THE_FIRST = 8
MOST_WITNESSES = 1000


@inline
def is_ahead(time: int, of: int, by: int) -> bool:
    return of != NO_TIME and time > of + by


@inline
def is_about_now(state: StreamState, time: int) -> bool:
    wall = state.batch.wall_clock
    return wall != NO_TIME and abs(time - wall) <= state.rules.duration // NEAR


@inline
def is_off_clock(state: StreamState, key: int) -> bool:
    return slot_of(state, key) != NONE and state.slots[slot_of(state, key)].off_clock


@inline
def keeps_time_with_a_key_ahead(state: StreamState, time: int) -> bool:
    clock = state.clock
    return clock.furthest > clock.latest and abs(time - clock.furthest) <= state.rules.duration


@inline
def is_doubtful(engine: Engine, state: StreamState, key: int, row: int) -> bool:
    """A tick is sent to move the clocks, so only the wall clock can cast doubt on it."""
    batch, window, own = state.batch, state.rules.duration, clock_of(engine, state, key)
    time, old = batch.times[row], max(own, state.clock.latest)
    if batch.kinds[row] != TICK and is_ahead(time, old, window):
        return True
    margin = window if own == NO_TIME and batch.kinds[row] != TICK else window // NEAR
    return is_ahead(time, batch.wall_clock, margin) and time > old + window // NEAR


@inline
def open_doubt(engine: Engine, state: StreamState, key: int, row: int) -> Doubt:
    doubt, wall, window = state.doubt, state.batch.wall_clock, state.rules.duration
    time = state.batch.times[row]
    doubt.own_from = clock_of(engine, state, key)
    doubt.others_from = state.clock.latest
    old = max(doubt.own_from, doubt.others_from)
    doubt.in_future = is_ahead(time, wall, window // NEAR)
    # If the stream has kept behind the wall clock until now, one fast clock is the likelier cause.
    doubt.enough = MOST_WITNESSES if doubt.in_future and NO_TIME < old <= wall else LONGER_THAN_A_BURST
    if doubt.in_future:
        old, doubt.others_from = max(old, wall), min(doubt.others_from, wall - window // NEAR)
    doubt.supports_from = time - min(window, (time - old) // 2)
    doubt.supporters = doubt.contradictions = doubt.coexisting = doubt.own_turns = 0
    doubt.own_support, doubt.about_now = False, is_about_now(state, time)
    return doubt


@kernel
def carries_on(engine: Engine, state: StreamState, row: int, own: bool) -> bool:
    """Whether a witness that is no supporter contradicts. One that was sent before says nothing new."""
    batch, doubt = state.batch, state.doubt
    time, id = batch.times[row], text_at(batch.id_offsets, batch.id_data, row)
    if time == NO_TIME or time < (doubt.own_from if own else doubt.others_from):
        return False
    key = find_key(state, text_at(batch.key_offsets, batch.key_data, row))
    point = find_point(engine, state, key, id_code(state, key, id), id) if len(id) else NONE
    if point != NONE and engine.window.times[point].time == time:
        return False
    return own or doubt.in_future or not is_off_clock(state, key)


@inline
def count_contradiction(doubt: Doubt) -> None:
    """Supporters between contradictions show two clocks. Any after the last are the stream catching up."""
    if doubt.contradictions:
        doubt.coexisting += doubt.supporters
        doubt.own_turns += doubt.own_support
    doubt.contradictions += 1
    doubt.supporters, doubt.own_support = 0, False


@inline
def weigh(state: StreamState, key: int) -> int:
    """The verdict once no more witnesses will be heard."""
    doubt = state.doubt
    if not doubt.contradictions:
        return ORDINARY
    if doubt.coexisting > max(doubt.contradictions, LONGER_THAN_A_BURST):
        return WITH_MAJORITY
    keeps_time = doubt.own_from != NO_TIME and not is_off_clock(state, key)
    return WITH_OWN_CLOCK if doubt.own_turns >= (TURNS_TO_LEAVE_THE_OTHERS if keeps_time else 1) else FUTURE


@inline
def without_more_witnesses(state: StreamState, key: int) -> int:
    doubt, situation = state.doubt, state.batch.situation
    if doubt.in_future:
        return FUTURE if situation == ENDED else UNDECIDED
    if doubt.about_now and situation != BACKLOG:
        return WITH_OWN_CLOCK if doubt.contradictions else ORDINARY
    return weigh(state, key) if situation >= CAUGHT_UP else UNDECIDED


@kernel
def judge(engine: Engine, state: StreamState, key: int, row: int) -> int:
    """The verdict on a doubtful event. If the batch ends too soon, the caller's situation decides."""
    batch, doubt = state.batch, open_doubt(engine, state, key, row)
    if not doubt.in_future and keeps_time_with_a_key_ahead(state, batch.times[row]):
        return WITH_OWN_CLOCK
    name, end = text_at(batch.key_offsets, batch.key_data, row), row + 1 + MOST_WITNESSES
    for witness in range(row + 1, min(end, len(batch.times))):
        time, is_tick = batch.times[witness], batch.kinds[witness] == TICK
        own = is_tick or same_text(name, text_at(batch.key_offsets, batch.key_data, witness))
        if time > doubt.supports_from:
            doubt.supporters += 1
            doubt.own_support |= own
            doubt.about_now |= is_about_now(state, time)
            lasting = (
                doubt.supporters >= FEWEST_OVER_A_WINDOW and time > batch.times[row] + state.rules.duration
            )
            if lasting or doubt.supporters >= doubt.enough or (is_tick and not doubt.in_future):
                return weigh(state, key)
        elif carries_on(engine, state, witness, own):
            if own or doubt.in_future:
                return FUTURE
            count_contradiction(doubt)
            if doubt.own_turns >= LONGER_THAN_A_BURST:
                return weigh(state, key)
    return weigh(state, key) if end <= len(batch.times) else without_more_witnesses(state, key)


@kernel
def judge_first(state: StreamState, row: int) -> int:
    """The first event of all moves no clock. It is refused if most of its key's next ones would be late.

    Those must agree with each other. It waits for them only in a backlog, where that delays nothing.
    """
    batch, window, end = state.batch, state.rules.duration, row + 1 + MOST_WITNESSES
    name, heard, behind, their_clock = text_at(batch.key_offsets, batch.key_data, row), 0, 0, NO_TIME
    for witness in range(row + 1, min(end, len(batch.times))):
        time = batch.times[witness]
        if (
            time != NO_TIME
            and heard < LONGER_THAN_A_BURST
            and same_text(name, text_at(batch.key_offsets, batch.key_data, witness))
        ):
            heard += 1
            if time + window <= batch.times[row]:
                behind = behind + 1 if time + window > their_clock else 0
                their_clock = max(their_clock, time)
    if heard < LONGER_THAN_A_BURST and end > len(batch.times) and batch.situation == BACKLOG:
        return UNDECIDED
    return FUTURE if behind >= max(FEWEST_AGAINST_THE_FIRST, 3 * (heard - behind)) else ORDINARY
