"""The engine's tables, and how long each is."""

import numpy as np

from incdbscan.engine.arrays import Floats, Ints
from incdbscan.engine.clock import EARLIEST
from incdbscan.engine.jit import LANES
from incdbscan.engine.kernels.containers import NONE
from incdbscan.engine.kernels.state import FANOUT, OVERSHOOT, SLAB_CLASSES, Engine, Key
from incdbscan.engine.storage import Length, Storage, each_row

DEEPEST_TREE = 32


def _lanes(engine: Engine, rows: int) -> int:
    return rows * LANES


def _walk(engine: Engine, rows: int) -> int:
    return min(rows, DEEPEST_TREE) * FANOUT


# For each pool, its tables and how long they are for so many rows.
TABLES: dict[str, dict[str, Length[Engine]]] = {
    "point_table.pool": {
        "point_table.pool.returned.items": each_row,
        "points": each_row,
        "point_table.buckets": lambda engine, rows: rows + rows // 2,
        "point_table.weights": lambda engine, rows: rows * engine.point_table.weighted,
        "point_table.given": lambda engine, rows: rows * engine.point_table.given_dimensions,
        "window.times": lambda engine, rows: rows * engine.window.timed,
        "trees.point_entries": each_row,
        "step.leaving.items": each_row,
        "step.to_recheck.items": each_row,
        "step.touched.items": each_row,
        "found.items": each_row,
        "nearest.entries": lambda engine, rows: min(rows, engine.min_samples) + 1,
    },
    "group_pool": {
        "group_pool.returned.items": each_row,
        "groups": each_row,
        "centres": lambda engine, rows: -(-rows // LANES) * LANES * engine.space.dimensions,
        "branches": each_row,
        "visits": lambda engine, rows: rows + 1,
        "walked.items": each_row,
        "hits.items": each_row,
        "step.cut_off.items": each_row,
        "step.moved.items": each_row,
        "links.lists": lambda engine, rows: rows * engine.links.enabled,
    },
    "slabs.pool": {
        "slabs.places": lambda engine, rows: rows * LANES * engine.space.dimensions,
        "slabs.counts": _lanes,
        "slabs.points": _lanes,
        "slabs.core_lanes": each_row,
    },
    "trees.pool": {
        "trees.pool.returned.items": each_row,
        "trees.nodes": each_row,
        "trees.children": lambda engine, rows: rows * FANOUT,
        "trees.boxes": lambda engine, rows: rows * FANOUT * 2 * engine.space.dimensions,
        "trees.queue": lambda engine, rows: rows * (FANOUT + 1) + OVERSHOOT,
        "trees.group_walk.pending": _walk,
        "trees.point_walk.pending": _walk,
        "trees.order": lambda engine, rows: FANOUT,
    },
    "component_pool": {
        "component_pool.returned.items": each_row,
        "components": each_row,
        "step.components.items": each_row,
    },
    "links.pool": {"links.pool.returned.items": each_row, "links.links": _lanes},
    "key_pool": {"key_pool.returned.items": each_row, "keys": each_row},
    "arrival_pool": {"arrivals": each_row},
    "overlap_pool": {"overlaps": each_row},
    "sort_pool": {"sorted": each_row},
    "change_pool": {"changes": each_row},
    "event_pool": {"cluster_events": each_row},
}
SCRATCH_POOLS = ("arrival_pool", "overlap_pool", "sort_pool", "change_pool", "event_pool")
# A model may stay tiny, so pools with large rows start small; but each growth costs it as much as a call.
FIRST_ROWS = {"key_pool": 1, "trees.pool": 3, "slabs.pool": 4, "component_pool": 8, "links.pool": 8}
NEW_KEY = np.array(Key(now=EARLIEST, horizon=EARLIEST, oldest=NONE, newest=NONE, earliest=NONE, root=NONE))


def read_places(storage: Storage[Engine], path: str, rows: Ints) -> Floats:
    """Some rows of a table of places."""
    space = storage.root.space
    blocks, lanes = np.divmod(rows, width := 1 if space.wide else LANES)
    return storage.view(path).reshape(-1, space.dimensions, width)[blocks, :, lanes]


def engine_storage() -> Storage[Engine]:
    storage = Storage(Engine(), TABLES, SCRATCH_POOLS, FIRST_ROWS, blank_rows={"keys": NEW_KEY})
    for path, length in (("slabs.first_free", SLAB_CLASSES), ("point_table.buckets", 1)):
        storage.lengthen(path, length)
        storage.view(path)[:] = NONE
    storage.fit("key_pool", 1)
    return storage
