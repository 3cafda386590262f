"""A key's live points by their ids."""

from incdbscan.engine.jit import Table, bits_of, inline, kernel
from incdbscan.engine.kernels import point_table
from incdbscan.engine.kernels.containers import NONE
from incdbscan.engine.kernels.state import Engine
from incdbscan.stream.kernels.state import StreamState
from incdbscan.stream.kernels.texts import MULTIPLIER, Text, hash_text, is_stored_as


@inline
def id_code(state: StreamState, key: int, id: Text) -> int:
    """The hash that the engine knows a point by."""
    return hash_text(id, state.hash_seed + key * 257)


@kernel
def find_point(engine: Engine, state: StreamState, key: int, code: int, id: Text) -> int:
    point = engine.point_table.buckets[point_table.bucket_of(engine, code)]
    while point != NONE:
        live = state.live[point]
        if engine.points[point].id == code and live.key == key and is_stored_as(state.texts, live.id, id):
            break
        point = engine.points[point].next_in_bucket
    return point


@inline
def fingerprint(values: Table[float]) -> int:
    """Stands for an event's values as they were given, which scaling and lags would not give back."""
    mixed = 0
    for index in range(len(values)):
        mixed = (mixed ^ bits_of(values[index] + 0.0)) * MULTIPLIER  # adding 0.0 turns -0.0 into 0.0
        mixed ^= mixed >> 32 & 0xFFFFFFFF
    return mixed
