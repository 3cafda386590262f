"""Runs the compiled engine on checked arrays. Points are the engine's row numbers here, and ids are codes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from incdbscan.engine.clock import EARLIEST, LATEST
from incdbscan.engine.indexes.index_bridge import IndexBridge
from incdbscan.engine.interrupts import HeldInterrupt
from incdbscan.engine.jit import LANES, compile_entries
from incdbscan.engine.kernels import entries, state
from incdbscan.engine.kernels.containers import NONE
from incdbscan.engine.metrics import Floats, Metric
from incdbscan.engine.storage import Storage

Ints = NDArray[np.int64]

NO_INTS, NO_FLOATS, NO_FLAGS, NO_ROLES = (
    np.empty(0, kind) for kind in (np.int64, np.float64, bool, np.uint8)
)
NO_POINTS = np.empty((0, 2))  # of a width that every metric takes


def precompile() -> None:
    """Compile the whole engine now, or load it from the cache, so that no later call waits for that."""
    compile_entries()


class Batch(NamedTuple):
    """Checked rows. A column that was not given is empty."""

    places: Floats
    given: Floats
    codes: Ints
    weights: Ints = NO_INTS
    times: Ints = NO_INTS
    horizons: Ints = NO_INTS
    to_delete: Ints = NO_INTS  # points to delete, if the batch is one step
    deletes: NDArray[np.bool_] = NO_FLAGS  # the rows that delete, if each row is a step


class Outcome(NamedTuple):
    changes: NDArray[Any]
    events: NDArray[Any]
    rows_done: int
    roles: NDArray[np.uint8] | None
    distances: Floats | None


class Driver:
    def __init__(self, metric: Metric, min_samples: int, index: str) -> None:
        self._metric, self._index = metric, index
        self.storage = Storage()
        self.engine = engine = self.storage.engine
        self.dimensions: int | None = None
        self._index_bridge: IndexBridge | None = None
        # Each access to a nested struct builds an object, so those that every call needs are kept.
        self._point_table, self._step, self._window = engine.point_table, engine.step, engine.window
        self._logs = engine.change_pool, engine.event_pool
        engine.min_samples = min_samples
        engine.point_table.oldest = engine.point_table.newest = engine.trees.root = NONE
        engine.window.now = engine.window.horizon = EARLIEST
        space = engine.space
        space.norm, space.exponent, space.scale = (
            getattr(state, metric.norm.upper()),
            metric.p or 0,
            metric.scale,
        )
        space.eps, space.limit, space.join_limit = metric.reach, metric.limit, metric.join_limit

    def fix_dimensions(self, dimensions: int) -> None:
        self.dimensions = dimensions
        space = self.engine.space
        space.dimensions = 3 if self._metric.is_spherical else dimensions
        space.wide = space.dimensions > state.WIDE
        space.euclidean_dimensions = space.dimensions * (space.norm == state.EUCLIDEAN)
        self.engine.point_table.given_dimensions = dimensions * self._metric.keeps_given
        for path in ("space.probe", "space.probe_high"):
            self.storage.lengthen(path, space.dimensions)
        self._index_bridge = IndexBridge(self.storage, self._metric, self._index)

    def _prepare(self, batch: Batch, window_size: int | None) -> None:
        point_table, step = self._point_table, self._step
        if self.dimensions is None and len(batch.given):
            self.fix_dimensions(batch.given.shape[1])
        if not point_table.weighted and len(batch.weights) and batch.weights.max() > 1:
            point_table.weighted = True
            self.storage.fit("point_table.pool")
            self.storage.view("point_table.weights")[:] = 1
        if window_size is None and point_table.size + len(batch.codes) > point_table.pool.capacity:
            self.storage.fit("point_table.pool", point_table.size + len(batch.codes))
        self._window.size = window_size or LATEST
        step.row = step.number = step.skipped = step.scored = 0

    def apply(self, batch: Batch, window_size: int | None, scoring: int, interrupt: HeldInterrupt) -> Outcome:
        """Apply the batch as one step or, given a window size, as a step for each row."""
        self._prepare(batch, window_size)
        rows, stop, pushing = len(batch.codes), 0, window_size is not None
        roles = np.empty(rows, np.uint8) if pushing else NO_ROLES
        distances = np.empty(rows) if scoring else NO_FLOATS
        mode = entries.STEP_A_ROW if pushing else entries.ONE_STEP
        columns = (batch.places.ravel(), batch.given.ravel(), *batch[2:], scoring, roles, distances)
        if self._index_bridge is None:  # no point has ever come, so only the clock can move
            entries.apply_batch(self.storage.address, mode, stop, *columns)
        while self._index_bridge:
            stop = self._index_bridge.next_stop(batch.places, stop)
            self._index_bridge.run(entries.apply_batch, mode, stop, *columns)
            if stop == rows or (pushing and interrupt.deliver()):
                break
        return Outcome(
            *self._take_logs(), stop, roles[:stop] if pushing else None, distances[:stop] if scoring else None
        )

    def _take_logs(self) -> tuple[NDArray[Any], NDArray[Any]]:
        changes, events = self._logs
        logs = self.storage.copy("changes", changes.used), self.storage.copy("events", events.used)
        changes.used = events.used = 0
        if len(logs[0]) > 1000:
            self.storage.trim_scratch()
        return logs

    def answer(self, question: int, places: Floats) -> tuple[Ints, Floats]:
        """The whole numbers, or the distances, that `entries.answer_queries` gives for the places."""
        numbers, distances = np.full(len(places), NONE), np.full(len(places), np.inf)
        self.engine.step.row = stop = 0
        entries.answer_queries.load()  # first, so that Ctrl-C can stop a compile
        with HeldInterrupt() as interrupt:
            while self._index_bridge and stop < len(places) and not interrupt.deliver():
                stop = self._index_bridge.next_stop(places, stop)
                self._index_bridge.run(
                    entries.answer_queries, question, stop, places.ravel(), numbers, distances
                )
        if interrupt.error:
            raise interrupt.error
        return numbers, distances

    def find_points(self, codes: Ints) -> Ints:
        """NONE where a code is not live."""
        points = np.empty(len(codes), np.int64)
        entries.find_points(self.storage.address, codes, points)
        return points

    def live_points(self) -> Ints:
        points = np.empty(self.engine.point_table.size, np.int64)
        entries.list_points(self.storage.address, points)
        return points

    def field(self, name: str, points: Ints) -> NDArray[Any]:
        return self.storage.view("points")[name][points]

    def labels(self, points: Ints) -> Ints:
        labels = np.empty(len(points), np.int64)
        entries.read_labels(self.storage.address, points, labels)
        return labels

    def places(self, points: Ints) -> Floats:
        if not len(points):
            return np.empty((0, self.engine.space.dimensions))
        blocks, lanes = np.divmod(self.field("slot", points), width := 1 if self.engine.space.wide else LANES)
        return self.storage.view("slabs.places").reshape(-1, self.engine.space.dimensions, width)[
            blocks, :, lanes
        ]

    def given(self, points: Ints) -> Floats:
        if not len(points):
            return np.empty((0, self.dimensions or 0))
        if not self._metric.keeps_given:
            return self.places(points)
        return self.storage.view("point_table.given").reshape(-1, self.engine.point_table.given_dimensions)[
            points
        ]

    def weights(self, points: Ints) -> Ints:
        if not self.engine.point_table.weighted:
            return np.ones(len(points), np.int64)
        return self.storage.view("point_table.weights")[points]

    def members(self, label: int) -> Ints | None:
        """A cluster's points in order of arrival, or None if there is no such cluster."""
        components = self.storage.view("components")
        matches = np.flatnonzero((components["label"] == label) & (components["groups"] > 0))
        if not len(matches):
            return None
        points = np.empty(components["size"][matches[0]], np.int64)
        entries.list_members(self.storage.address, matches[0], points)
        return points[np.argsort(self.field("arrival", points))]

    def rename_labels(self, names: Ints, next_label: int) -> None:
        """Label `k` becomes `names[k]`."""
        components = self.storage.view("components")
        live = components["groups"] > 0
        components["label"][live] = components["new_label"][live] = names[components["label"][live]]
        self.engine.next_label = next_label

    def times(self, points: Ints) -> Ints:
        return self.storage.view("window.times")[points]

    def set_times(self, keys: Ints, now: int, horizon: int) -> None:
        """Give the live points, in order of arrival, these times."""
        window, points = self.engine.window, self.live_points()
        window.timed, window.now, window.horizon, window.heap.size = True, now, horizon, len(points)
        self.storage.fit("point_table.pool")
        self.storage.fit("window.pool", len(points))
        self.storage.view("window.times")[points] = keys
        heap, order = self.storage.view("window.heap.entries")[: len(points)], np.argsort(keys, kind="stable")
        heap["key"], heap["item"] = keys[order], points[order]  # a sorted array is a heap
