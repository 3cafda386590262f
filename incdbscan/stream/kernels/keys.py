"""The keys by name, and the slots of those that are in use.

A key has a slot, which is also its row in the engine, from an event until it is emptied as idle. Slots are
listed by their keys' last arrival.
"""

from incdbscan.engine.jit import Table, entry, inline, kernel
from incdbscan.engine.kernels.containers import NONE, give_back, reserve, take
from incdbscan.engine.kernels.state import Engine
from incdbscan.stream.kernels.state import NO_TIME, StreamState
from incdbscan.stream.kernels.texts import (
    Text,
    copy_text,
    extend_list,
    hash_text,
    reserve_list,
    same_text,
    text_at,
)


@kernel
def bucket_of(state: StreamState, name: Text) -> int:
    """The bucket that holds the name's key, or the empty one that would."""
    names, last = state.key_names, len(state.key_buckets) - 1
    bucket = hash_text(name, state.hash_seed) & last
    while state.key_buckets[bucket]:
        if same_text(text_at(names.offsets, names.data, state.key_buckets[bucket] - 1), name):
            break
        bucket = (bucket + 1) & last
    return bucket


@kernel
def use_new_key_buckets(state: StreamState) -> None:
    """Spread the keys over any buckets that Python has added."""
    if state.key_buckets_filled < len(state.key_buckets):
        for bucket in range(state.key_buckets_filled):
            state.key_buckets[bucket] = 0
        names, state.key_buckets_filled = state.key_names, len(state.key_buckets)
        for key in range(names.pool.used):
            state.key_buckets[bucket_of(state, text_at(names.offsets, names.data, key))] = key + 1


@inline
def reserve_key(engine: Engine, state: StreamState, name: Text) -> bool:
    return reserve(engine.key_pool, 1) & reserve_list(state.key_names, 1, len(name))


@inline
def find_key(state: StreamState, name: Text) -> int:
    return NONE + state.key_buckets[bucket_of(state, name)]


@kernel
def add_key(state: StreamState, name: Text) -> int:
    bucket, key = bucket_of(state, name), state.key_names.pool.used
    copy_text(name, extend_list(state.key_names, len(name)))
    state.key_buckets[bucket] = key + 1
    return key


@inline
def slot_of(state: StreamState, key: int) -> int:
    return NONE if key == NONE else state.keys[key].slot


@inline
def clock_of(engine: Engine, state: StreamState, key: int) -> int:
    if key == NONE:
        return NO_TIME
    return state.keys[key].now if state.keys[key].slot == NONE else engine.keys[state.keys[key].slot].now


@kernel
def open_slot(engine: Engine, state: StreamState, number: int) -> None:
    key = state.keys[number]
    key.slot = take(engine.key_pool)
    slot, own = state.slots[key.slot], engine.keys[key.slot]
    slot.key, slot.off_clock = number, False
    slot.oldest_cluster = slot.newest_cluster = slot.first_young = NONE
    slot.fitted = slot.released = key.steps > 0 or not state.rules.scale_events
    own.next_label, own.now, own.horizon = key.next_label, key.now, NO_TIME


@kernel
def close_slot(engine: Engine, state: StreamState, number: int) -> None:
    """For a key that has no points and is not listed."""
    key = state.keys[number]
    key.next_label, key.now = engine.keys[key.slot].next_label, engine.keys[key.slot].now
    give_back(engine.key_pool, key.slot)
    key.slot = NONE


@inline
def list_last(state: StreamState, number: int) -> None:
    slot = state.slots[number]
    slot.listed, slot.older, slot.newer = True, state.newest_slot, NONE
    if state.newest_slot == NONE:
        state.oldest_slot = number
    else:
        state.slots[state.newest_slot].newer = number
    state.newest_slot = number


@inline
def unlist(state: StreamState, number: int) -> None:
    slot = state.slots[number]
    slot.listed = False
    if slot.older == NONE:
        state.oldest_slot = slot.newer
    else:
        state.slots[slot.older].newer = slot.newer
    if slot.newer == NONE:
        state.newest_slot = slot.older
    else:
        state.slots[slot.newer].older = slot.older


@entry
def find_keys(
    engine: Engine, state: StreamState, offsets: Table[int], names: Text, adding: bool, keys: Table[int]
) -> bool:
    use_new_key_buckets(state)
    while state.row < len(keys):
        name = text_at(offsets, names, state.row)
        keys[state.row] = find_key(state, name)
        if adding and keys[state.row] == NONE:
            if not reserve_key(engine, state, name):
                return False
            keys[state.row] = add_key(state, name)
        state.row += 1
    return True


@entry
def open_slots(engine: Engine, state: StreamState, keys: Table[int]) -> bool:
    """For loading."""
    if not reserve(engine.key_pool, len(keys)):
        return False
    for row in range(len(keys)):
        open_slot(engine, state, keys[row])
        list_last(state, state.keys[keys[row]].slot)
    return True


@entry
def list_slots(state: StreamState, slots: Table[int]) -> None:
    slot = state.oldest_slot
    for row in range(len(slots)):
        slots[row], slot = slot, state.slots[slot].newer
