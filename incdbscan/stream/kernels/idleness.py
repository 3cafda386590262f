"""How much time has passed for a stream's keys together, and which of them have been silent for too long.

Time passes when a second key reaches it, so one key that runs ahead moves nothing. While no other key makes
progress, that of the leading key counts too, without its jumps. Keys are stamped with this time on arrival,
so their own clocks may be any distance behind.
"""

from incdbscan.engine.jit import inline, kernel
from incdbscan.engine.kernels.containers import NONE
from incdbscan.stream.kernels.keys import list_last, unlist
from incdbscan.stream.kernels.state import NO_TIME, ORDINARY, EventStep, StreamClock, StreamState


@inline
def elapsed(clock: StreamClock, key: int) -> int:
    """As it applies to this key."""
    return clock.passed + (max(clock.lead, clock.unconfirmed) if key == clock.leader else clock.lead)


@inline
def confirm(clock: StreamClock, time: int, idle: int) -> None:
    """A second key has reached `time`. A long way counts only if the leader went it too."""
    if time > clock.confirmed:
        rise = clock.lead if clock.confirmed == NO_TIME else time - clock.confirmed
        clock.passed += rise if rise <= idle else min(rise, max(clock.lead, clock.unconfirmed))
        clock.confirmed, clock.lead, clock.unconfirmed, clock.alone = time, 0, 0, False


@inline
def follow_event(clock: StreamClock, key: int, time: int, continuous: bool, idle: int) -> None:
    if key != clock.leader:
        confirm(clock, min(time, clock.leader_time), idle)
    if time > clock.leader_time:
        gain = time - clock.leader_time if continuous and clock.leader != NONE else 0
        clock.unconfirmed += gain
        clock.lead += min(gain, idle // 2) if clock.alone and key == clock.leader else 0
        clock.leader, clock.leader_time = key, time
    clock.alone |= key == clock.leader


@kernel
def follow_tick(state: StreamState, time: int) -> None:
    """A tick speaks for all keys."""
    clock, idle = state.clock, state.rules.idle
    if idle.in_time and clock.leader != NONE:
        confirm(clock, min(time, clock.leader_time), idle.length)
        clock.passed += max(0, time - clock.leader_time)
        clock.confirmed, clock.leader_time = max(clock.confirmed, time), max(clock.leader_time, time)


@inline
def follow_silence(clock: StreamClock, duration: int) -> None:
    """The next event's time will cover the same stretch again, so it is not confirmed here."""
    clock.lead += duration
    clock.unconfirmed += duration
    clock.alone = False


@inline
def note_arrival(state: StreamState, step: EventStep, verdict: int, advance: int) -> None:
    """A key that is far behind may be the first to come after a gap, which its own `advance` then shows."""
    clock, idle, slot = state.clock, state.rules.idle, state.slots[step.slot]
    if idle.length:
        if idle.in_time:
            follow_event(clock, step.key, step.time, verdict == ORDINARY, idle.length)
        else:
            clock.passed += 1
        now, behind = elapsed(clock, step.key), idle.in_time and step.time + idle.length < clock.leader_time
        slot.arrived_at = max(now, min(slot.arrived_at, now) + advance) if behind and slot.listed else now
        if slot.listed:
            unlist(state, step.slot)
    if not slot.listed:
        list_last(state, step.slot)


@inline
def next_idle_slot(state: StreamState) -> int:
    """The leader's stamp may be later than those behind it, so they do not wait for it."""
    clock, number = state.clock, state.oldest_slot if state.rules.idle.length else NONE
    while number != NONE:
        slot = state.slots[number]
        slot.arrived_at = min(slot.arrived_at, elapsed(clock, slot.key))  # a lead may have been taken back
        if elapsed(clock, slot.key) - slot.arrived_at >= state.rules.idle.length:
            return number
        number = slot.newer if slot.key == clock.leader else NONE
    return NONE
