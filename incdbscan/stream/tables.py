"""The tables of a stream's kernels, and how long each is."""

import numpy as np

from incdbscan.engine.kernels.containers import NONE
from incdbscan.engine.kernels.state import Engine
from incdbscan.engine.storage import Length, Storage, each_row
from incdbscan.stream.kernels.output_state import FOR_SURGE, MOST_DIFFERENCES, RECENT_EVENTS, SUMMARY
from incdbscan.stream.kernels.state import CHUNK_BYTES, NO_TIME, KeyCounters, StreamState


def _values(state: StreamState, rows: int) -> int:
    return rows * state.rules.width


def _offsets(state: StreamState, rows: int) -> int:
    return rows + 1


# For each pool, its tables and how long they are for so many rows. `follow_engine` has the others.
TABLES: dict[str, dict[str, Length[StreamState]]] = {
    "key_names.pool": {
        "key_names.offsets": _offsets,
        "key_buckets": lambda state, rows: 1 << (rows * 3 // 2).bit_length(),
        "keys": each_row,
        "divisors": lambda state, rows: _values(state, rows) * bool(state.rules.scale_events),
        "recent": lambda state, rows: _values(state, rows) * (state.rules.lags - 1),
        "ranges": lambda state, rows: rows * state.rules.range_width * (not state.rules.frozen),
    },
    "key_names.byte_pool": {"key_names.data": each_row},
    "cluster_pool": {
        "cluster_pool.returned.items": each_row,
        "clusters": each_row,
        "cluster_buckets": lambda state, rows: 1 << rows.bit_length(),
    },
    "texts.pool": {
        "texts.pool.returned.items": each_row,
        "texts.next_chunks": each_row,
        "texts.data": lambda state, rows: rows * CHUNK_BYTES,
    },
    "admitted_pool": {"admitted": each_row},
    "held_pool": {"held_pool.returned.items": each_row, "held": each_row, "held_values": _values},
    "ready_pool": {"ready": each_row, "ready_values": _values},
}
LOG_TABLES: dict[str, dict[str, Length[StreamState]]] = {
    "record_pool": {"records": each_row},
    "record_ids.pool": {"record_ids.offsets": _offsets},
    "record_ids.byte_pool": {"record_ids.data": each_row},
    "record_kept.pool": {"record_kept.offsets": _offsets},
    "record_kept.byte_pool": {"record_kept.data": each_row},
    "detail_pool": {"details": each_row, "differences": lambda state, rows: rows * MOST_DIFFERENCES},
    "vector_pool": {"vectors": lambda state, rows: rows * state.rules.shown_width},
    "corner_pool": {"corners": lambda state, rows: 2 * rows},
}
SCRATCH_POOLS = ("admitted_pool", "ready_pool", *LOG_TABLES)
BLANK_ROWS = {"keys": np.array(KeyCounters(now=NO_TIME, slot=NONE)), "ranges": -np.inf, "divisors": 1}


def stream_storage(state: StreamState) -> Storage[StreamState]:
    storage = Storage(state, TABLES | LOG_TABLES, SCRATCH_POOLS, first_rows={}, blank_rows=BLANK_ROWS)
    storage.lengthen("slots", 1)
    storage.lengthen("digits", len(str(1 << 63)))
    storage.lengthen("totals.records", SUMMARY + 1)
    storage.fit("key_names.pool", 1)
    return storage


def follow_engine(storage: Storage[StreamState], engine: Engine) -> None:
    """Lengthen the tables that have a row for each of the engine's points or keys."""
    rules, points, slots = storage.root.rules, engine.point_table.pool.capacity, engine.key_pool.capacity
    storage.lengthen("live", points)
    storage.lengthen("values", points * rules.shown_width)
    storage.lengthen("slots", slots)
    storage.lengthen("newest_points", slots * RECENT_EVENTS * (rules.page_reasons >> FOR_SURGE & 1))
