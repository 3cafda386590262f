"""The keys by name."""

from incdbscan.engine.jit import Table, entry, inline, kernel
from incdbscan.engine.kernels.containers import NONE, reserve, take
from incdbscan.engine.kernels.state import Engine
from incdbscan.stream.kernels.state import StreamState
from incdbscan.stream.kernels.texts import (
    Text,
    copy_text,
    extend_list,
    hash_text,
    reserve_list,
    starts_alike,
    text_at,
)


@kernel
def bucket_of(state: StreamState, name: Text) -> int:
    """The bucket that holds the name's key, or the empty one that would."""
    names, last = state.key_names, len(state.key_buckets) - 1
    bucket = hash_text(name, state.hash_seed) & last
    while state.key_buckets[bucket]:
        other = text_at(names.offsets, names.data, state.key_buckets[bucket] - 1)
        if len(other) == len(name) and starts_alike(other, name):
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
def find_key(engine: Engine, state: StreamState, name: Text, adding: bool) -> int:
    """NONE for a new name, unless `adding`, for which `reserve_key` makes room."""
    bucket = bucket_of(state, name)
    if adding and not state.key_buckets[bucket]:
        copy_text(name, extend_list(state.key_names, len(name)))
        state.key_buckets[bucket] = take(engine.key_pool) + 1
    return NONE + state.key_buckets[bucket]


@entry
def find_keys(
    engine: Engine, state: StreamState, offsets: Table[int], names: Text, adding: bool, keys: Table[int]
) -> bool:
    use_new_key_buckets(state)
    while state.row < len(keys):
        name = text_at(offsets, names, state.row)
        if adding and not reserve_key(engine, state, name):
            return False
        keys[state.row] = find_key(engine, state, name, adding)
        state.row += 1
    return True
