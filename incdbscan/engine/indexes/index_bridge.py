"""Connects the compiled engine to its source of groups, and answers what kernels ask of Python."""

import ctypes
import functools
import math
import weakref
from collections.abc import Callable
from typing import Any

from incdbscan.engine.indexes import choice
from incdbscan.engine.indexes.brute import BruteIndex
from incdbscan.engine.indexes.external import ExternalIndex, Floats
from incdbscan.engine.jit import CallbackError
from incdbscan.engine.kernels import entries, state
from incdbscan.engine.kernels.containers import NONE
from incdbscan.engine.metrics import Metric
from incdbscan.engine.storage import Storage

CALLBACK = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, ctypes.c_int64)
CELLS_AT_ONCE = 8192  # rows times dimensions between two looks at Ctrl-C


class IndexBridge:
    def __init__(self, storage: Storage, metric: Metric, index: str) -> None:
        self._storage, self._engine, self._metric = storage, storage.engine, metric
        self._external: ExternalIndex | None = None
        self._referee: choice.Referee | None = None
        self._failure: BaseException | None = None
        dimensions = self._engine.space.dimensions
        if index == "libspatialindex":
            from incdbscan.engine.indexes.spatial import SpatialIndex

            self._connect(SpatialIndex(dimensions, metric.reach))
        elif index == "brute" and metric.norm == "euclidean":
            self._connect(BruteIndex(dimensions, metric.reach))
        elif index == "brute" or metric.function:
            self._connect(None)
        elif index == "auto" and metric.norm == "euclidean" and dimensions >= choice.FEWEST_BRUTE_DIMENSIONS:
            self._referee = choice.Referee(dimensions)
        self._engine.links.enabled = (
            self._engine.source != state.TREE or dimensions > choice.MOST_UNLINKED_DIMENSIONS
        )
        if not self._engine.links.enabled:
            self._referee = None

    def _connect(self, external: ExternalIndex | None) -> None:
        self._external, self._probe = external, self._storage.view("space.probe")
        self._engine.source = state.EXTERNAL if external else state.SCAN
        # Held weakly, so that a model's memory is freed as soon as it is dropped.
        self._callback = CALLBACK(functools.partial(IndexBridge._answer_safely, weakref.proxy(self)))
        self._engine.space.callback = ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def run(self, entry: Callable[..., bool], *arguments: Any) -> None:
        """Call an entry until it has had all the room that it wants."""
        try:
            while not entry(self._storage.address, *arguments):
                self._storage.grow()
        except CallbackError:
            assert self._failure is not None
            raise self._failure from self._failure.__cause__

    def next_stop(self, places: Floats, start: int) -> int:
        """Get ready for the rows from `start` on, and say before which to come back."""
        if start == len(places):
            return start
        if self._referee:
            self._reconsider(self._referee, len(places))
        if self._external:
            return self._external.expect(places, start)
        rows = 1 if self._metric.function else max(CELLS_AT_ONCE // places.shape[1], 16)
        return min(start + rows, len(places))

    def _reconsider(self, referee: choice.Referee, rows: int) -> None:
        engine, trees = self._engine, self._engine.trees
        groups = engine.group_pool.used - engine.group_pool.returned.size
        if self._external:
            if referee.tree_deserves_retry(groups):
                self._external, engine.source = None, state.TREE
                self._register_groups()
        elif trees.searches >= choice.SEARCHES_TO_JUDGE:
            if referee.tree_loses(trees.nodes_searched / trees.searches, groups, min(rows, 256)):
                self._storage.release("trees.pool")
                self._storage.view("groups")["tree"] = trees.root = NONE
                self._connect(BruteIndex(engine.space.dimensions, self._metric.reach))
                self._register_groups()
            trees.searches = trees.nodes_searched = 0

    def _register_groups(self) -> None:
        row, self._engine.step.row = self._engine.step.row, 0
        self.run(entries.register_groups)
        self._engine.step.row = row

    def _answer_safely(self, request: int, subject: int) -> float:
        """An exception cannot cross compiled code, so it waits here while the kernel unwinds."""
        try:
            return self._answer(request, subject)
        except BaseException as failure:
            self._failure = failure
            return math.nan

    def _answer(self, request: int, subject: int) -> float:
        space, external = self._engine.space, self._external
        if external is None:
            other = self._storage.view("point_table.given").reshape(-1, space.dimensions)[subject]
            return self._metric.call(self._probe.copy(), other.copy())
        if request == state.ASK_ADD:
            external.add(subject, self._probe, space.probe_row)
        elif request == state.ASK_WIDEN:
            external.widen(subject, self._storage.view("groups")["radius"][subject])
        elif request == state.ASK_REMOVE:
            external.remove(subject)
        else:
            if request == state.ASK_SEARCH:
                hits = external.search(self._probe, space.probe_row, space.probe_reach)
            else:
                hits = external.nearest(self._probe, space.probe_row, subject)
            self._storage.view("hits.items")[: len(hits)] = hits
            return len(hits)
        return 0.0
