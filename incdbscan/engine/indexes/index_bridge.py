"""Sets up the engine's sources of groups, and answers what kernels ask of Python."""

import ctypes
import functools
import math
import weakref
from collections.abc import Callable

import numpy as np

from incdbscan.engine.arrays import NO_INTS, NO_POINTS, Floats, Ints
from incdbscan.engine.indexes.brute import BruteIndex
from incdbscan.engine.indexes.external import ExternalIndex
from incdbscan.engine.kernels import state
from incdbscan.engine.kernels.index_choice import MOST_ROWS_AT_ONCE
from incdbscan.engine.metrics import Metric
from incdbscan.engine.storage import Storage
from incdbscan.engine.tables import read_places

INDEXES = ("auto", "rtree", "libspatialindex", "brute")
MOST_UNLINKED_DIMENSIONS = 4  # above, keeping links costs less than searching the tree for each delete
FEWEST_BRUTE_DIMENSIONS = 8
CELLS_TO_JUDGE = 8192  # searches times dimensions
CALLBACK = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, ctypes.c_int64)


class IndexBridge:
    """Each key whose source is EXTERNAL has an index of its own here."""

    def __init__(self, storage: Storage[state.Engine], metric: Metric, index: str) -> None:
        self._storage, self._engine, self._metric = storage, storage.root, metric
        self._space, self._probe = storage.root.space, storage.view("space.probe")
        centres_of = functools.partial(read_places, storage, "centres")
        self._new_index: Callable[[int, float], ExternalIndex]
        self._new_index = functools.partial(BruteIndex, centres_of=centres_of)
        self._indexes: dict[int, ExternalIndex] = {}
        self.failure: BaseException | None = None
        self.expect(NO_POINTS, NO_INTS)
        self._choose_sources(index, self._space.dimensions)
        model = self._engine.cost_model
        self.may_be_called = bool(
            model.first_source == state.EXTERNAL or model.searches_to_judge or metric.function
        )
        # Held weakly, so that a model's memory is freed as soon as it is dropped.
        self._callback = CALLBACK(functools.partial(IndexBridge._answer_safely, weakref.proxy(self)))
        self._space.callback = ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def _choose_sources(self, index: str, dimensions: int) -> None:
        model, euclidean = self._engine.cost_model, self._metric.norm == "euclidean"
        model.first_source = state.TREE
        if index == "libspatialindex":
            from incdbscan.engine.indexes.spatial import SpatialIndex

            model.first_source, self._new_index = state.EXTERNAL, SpatialIndex
        elif index == "brute" or self._metric.function:
            model.first_source = state.EXTERNAL if euclidean else state.SCAN
        elif index == "auto":
            # A tree's first node grows with the dimensions, and would outweigh the points of a small key.
            model.most_listed = min(max(dimensions, 4), state.FANOUT)
            if euclidean and dimensions >= FEWEST_BRUTE_DIMENSIONS:
                model.searches_to_judge = max(CELLS_TO_JUDGE // dimensions, 32)
        self._engine.links.enabled = model.first_source != state.TREE or dimensions > MOST_UNLINKED_DIMENSIONS

    def expect(self, places: Floats, keys: Ints) -> None:
        """Announce a batch, so that an index can work ahead. `keys` is empty if all rows have one key."""
        self._places, self._keys = places, keys
        self._prepared: dict[int, dict[int, int]] = {}  # by key: for some rows, their position in the index

    def _position(self, index: ExternalIndex, key: int, row: int) -> int:
        if row < 0:
            return row
        if row not in self._prepared.get(key, ()):
            rows = np.arange(row, min(row + MOST_ROWS_AT_ONCE, len(self._places)))
            if len(self._keys):
                rows = row + np.flatnonzero(self._keys[row:] == key)[:MOST_ROWS_AT_ONCE]
            count = index.prepare(self._places[rows])
            self._prepared[key] = dict(zip(rows.tolist(), range(count), strict=False))
        return self._prepared[key][row]

    def _answer_safely(self, request: int, subject: int) -> float:
        """An exception cannot cross compiled code, so it waits here while the kernel unwinds."""
        try:
            return self._answer(request, subject)
        except BaseException as failure:
            self.failure = failure
            return math.nan

    def _answer(self, request: int, subject: int) -> float:
        space, key = self._space, self._engine.key
        if request == state.ASK_DISTANCE:
            other = self._storage.view("point_table.given").reshape(-1, space.dimensions)[subject]
            return self._metric.call(self._probe.copy(), other.copy())
        if (index := self._indexes.get(key)) is None:
            index = self._indexes[key] = self._new_index(space.dimensions, self._metric.reach)
        if request == state.ASK_ADD:
            index.add(subject, self._probe, self._position(index, key, space.probe_row))
        elif request == state.ASK_WIDEN:
            index.widen(subject, self._storage.view("groups")["radius"][subject])
        elif request == state.ASK_REMOVE:
            index.remove(subject)
            if not len(index):
                del self._indexes[key]
                self._prepared.pop(key, None)
        else:
            position = self._position(index, key, space.probe_row)
            if request == state.ASK_SEARCH:
                hits = index.search(self._probe, position, space.probe_reach)
            else:
                hits = index.nearest(self._probe, position, subject)
            self._storage.view("hits.items")[: len(hits)] = hits
            return len(hits)
        return 0.0
