"""The tables of a stream's kernels, and how long each is."""

import numpy as np

from incdbscan.engine.kernels.containers import NONE
from incdbscan.engine.storage import Length, Storage, each_row
from incdbscan.stream.kernels.state import CHUNK_BYTES, NO_TIME, KeyCounters, StreamState


def _values(state: StreamState, rows: int) -> int:
    return rows * state.rules.width


def _offsets(state: StreamState, rows: int) -> int:
    return rows + 1


# For each pool, its tables and how long they are for so many rows. `live` and `slots` follow the engine.
TABLES: dict[str, dict[str, Length[StreamState]]] = {
    "key_names.pool": {
        "key_names.offsets": _offsets,
        "key_buckets": lambda state, rows: 1 << (rows * 3 // 2).bit_length(),
        "keys": each_row,
        "divisors": lambda state, rows: _values(state, rows) * bool(state.rules.scale_events),
        "recent": lambda state, rows: _values(state, rows) * (state.rules.lags - 1),
    },
    "key_names.byte_pool": {"key_names.data": each_row},
    "ids.pool": {
        "ids.pool.returned.items": each_row,
        "ids.next_chunks": each_row,
        "ids.data": lambda state, rows: rows * CHUNK_BYTES,
    },
    "admitted_pool": {"admitted": each_row},
    "held_pool": {"held_pool.returned.items": each_row, "held": each_row, "held_values": _values},
    "ready_pool": {"ready": each_row, "ready_values": _values},
    "record_pool": {"records": each_row},
    "record_ids.pool": {"record_ids.offsets": _offsets},
    "record_ids.byte_pool": {"record_ids.data": each_row},
    "episode_pool": {"episodes": each_row},
}
SCRATCH_POOLS = (
    "admitted_pool",
    "ready_pool",
    "record_pool",
    "record_ids.pool",
    "record_ids.byte_pool",
    "episode_pool",
)
NEW_KEY = np.array(KeyCounters(now=NO_TIME, slot=NONE))


def stream_storage(state: StreamState, record_kinds: int) -> Storage[StreamState]:
    storage = Storage(state, TABLES, SCRATCH_POOLS, first_rows={}, blank_rows={"keys": NEW_KEY})
    storage.lengthen("slots", 1)
    storage.lengthen("digits", len(str(1 << 63)))
    storage.lengthen("totals.records", record_kinds)
    storage.fit("key_names.pool", 1)
    return storage
