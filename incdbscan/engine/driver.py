"""Runs the compiled engine on checked arrays. Points and keys are its row numbers here, and ids are codes."""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from incdbscan.engine.arrays import NO_BYTES, NO_FLAGS, NO_FLOATS, NO_INTS, Floats, Ints, Mask
from incdbscan.engine.clock import LATEST
from incdbscan.engine.indexes.index_bridge import IndexBridge
from incdbscan.engine.interrupts import HeldInterrupt
from incdbscan.engine.jit import CallbackError
from incdbscan.engine.kernels import entries, state
from incdbscan.engine.kernels.containers import NONE
from incdbscan.engine.label_lookup import LabelLookup
from incdbscan.engine.metrics import HALF_TURN, Metric
from incdbscan.engine.ordering import clustering_order
from incdbscan.engine.tables import engine_storage, read_places
from incdbscan.errors import StateError

CELLS_AT_ONCE = 8192  # rows times dimensions between two looks at Ctrl-C
FIRST_KEY = np.zeros(1, np.int64)


class CheckedRows(NamedTuple):
    """A column that was not given is empty."""

    places: Floats
    given: Floats
    codes: Ints
    weights: Ints = NO_INTS
    times: Ints = NO_INTS
    horizons: Ints = NO_INTS
    to_delete: Ints = NO_INTS  # points, if the batch is one step
    deletes: Mask = NO_FLAGS  # the rows that delete, if each row is a step
    order: Ints = NO_INTS  # the caller's row for each of `places`, `given` and `weights`

    def ordered_by_place(self, eps: float) -> "CheckedRows":
        if not len(order := clustering_order(self.places, self.codes, eps)):
            return self
        places = self.places.take(order, axis=0)
        given = places if self.given is self.places else self.given.take(order, axis=0)
        weights = self.weights[order] if len(self.weights) else self.weights
        return self._replace(places=places, given=given, weights=weights, order=order)


class Outcome(NamedTuple):
    changes: NDArray[Any]
    events: NDArray[Any]
    rows_done: int
    roles: NDArray[np.uint8] | None
    scores: Floats | None


class Driver:
    """A model has the one key 0. A stream adds keys, and applies its batches with kernels of its own."""

    def __init__(self, metric: Metric, min_samples: int, index: str) -> None:
        self._metric, self._index = metric, index
        self.storage = engine_storage()
        self.engine = engine = self.storage.root
        self.dimensions: int | None = None
        self.bridge: IndexBridge | None = None
        self._label_lookup = LabelLookup()
        # Each access to a nested struct builds an object, so those that every call needs are kept.
        self._point_table, self._step, self._window = engine.point_table, engine.step, engine.window
        self._logs = engine.change_pool, engine.event_pool
        engine.min_samples, engine.step.arriving, space = min_samples, NONE, engine.space
        space.norm, space.scale = getattr(state, metric.norm.upper()), metric.scale
        space.exponent = metric.p or 2  # under a metric of your own, examples go by Euclidean distance
        space.eps, space.limit, space.join_limit = metric.reach, metric.limit, metric.join_limit
        space.given_eps, space.cosine = metric.eps, metric.name == "cosine"
        space.sphere_radius, space.half_turn = metric.radius, HALF_TURN.get(metric.name, 0)

    def fix_dimensions(self, dimensions: int) -> None:
        self.dimensions = dimensions
        space = self.engine.space
        space.dimensions = 3 if self._metric.is_spherical else dimensions
        space.wide = space.dimensions > state.WIDE
        space.euclidean_dimensions = space.dimensions * (space.norm == state.EUCLIDEAN)
        self._point_table.given_dimensions = dimensions * self._metric.keeps_given
        for path in ("space.probe", "space.probe_high"):
            self.storage.lengthen(path, space.dimensions)
        self.storage.fit("point_table.pool")
        self.bridge = IndexBridge(self.storage, self._metric, self._index)

    def run(self, entry: Callable[..., bool], *arguments: Any) -> None:
        """Call an entry point until it has had all the room that it wants."""
        try:
            while not entry(self.storage.address, *arguments):
                self.storage.grow()
        except CallbackError:
            self.raise_failure()

    def raise_failure(self) -> NoReturn:
        assert self.bridge and self.bridge.failure
        raise self.bridge.failure from self.bridge.failure.__cause__

    def _next_stop(self, places: Floats, start: int) -> int:
        rows = 1 if self._metric.function else max(CELLS_AT_ONCE // (places.shape[1] or 1), 16)
        return min(start + rows, len(places))

    def _prepare(self, batch: CheckedRows, window_size: int | None) -> None:
        point_table, step = self._point_table, self._step
        if self.dimensions is None and len(batch.given):
            self.fix_dimensions(batch.given.shape[1])
        if self.bridge:
            self.bridge.expect(batch.places, NO_INTS)
        if not point_table.weighted and len(batch.weights) and batch.weights.max() > 1:
            point_table.weighted = True
            self.storage.fit("point_table.pool")
            self.storage.view("point_table.weights")[:] = 1
        if window_size is None and point_table.size + len(batch.codes) > point_table.pool.capacity:
            self.storage.fit("point_table.pool", point_table.size + len(batch.codes))
        self._window.size = window_size or LATEST
        step.row = step.number = step.skipped = 0

    def apply(
        self, batch: CheckedRows, window_size: int | None, scoring: int, interrupt: HeldInterrupt
    ) -> Outcome:
        """Apply the batch as one step or, given a window size, as a step for each row."""
        if window_size is None and not self._metric.function:
            batch = batch.ordered_by_place(self._metric.reach)
        self._prepare(batch, window_size)
        rows, stop, pushing = len(batch.codes), 0, window_size is not None
        roles = np.empty(rows, np.uint8) if pushing else NO_BYTES
        scores = np.empty(rows) if scoring else NO_FLOATS
        mode = entries.STEP_A_ROW if pushing else entries.ONE_STEP
        columns = (batch.places.ravel(), batch.given.ravel(), *batch[2:], scoring, roles, scores)
        while True:
            stop = self._next_stop(batch.places, stop)
            self.run(entries.apply_batch, mode, stop, *columns)
            if stop == rows or (pushing and interrupt.deliver()):
                break
        return self.outcome(stop, roles[:stop] if pushing else None, scores[:stop] if scoring else None)

    def outcome(self, rows_done: int, roles: NDArray[np.uint8] | None, scores: Floats | None) -> Outcome:
        """It empties the logs."""
        changes, events = self._logs
        rows = self.storage.hand_over("change_pool", "changes", changes.used)
        logs = rows, self.storage.copy("cluster_events", events.used)
        changes.used = events.used = 0
        if len(logs[0]) > 1000:
            self.storage.trim_scratch(self._point_table.size)
        return Outcome(*logs, rows_done, roles, scores)

    def answer(self, question: int, places: Floats, keys: Ints = NO_INTS) -> tuple[Ints, Floats]:
        """The whole numbers, or the scores, that `entries.answer_queries` gives for the places."""
        numbers, scores = np.full(len(places), NONE), np.full(len(places), np.inf)
        if self.bridge is None:
            return numbers, scores
        self.bridge.expect(places, keys)
        self._step.row = stop = 0
        entries.answer_queries.load()  # first, so that Ctrl-C can stop a compile
        with HeldInterrupt() as interrupt:
            while stop < len(places) and not interrupt.deliver():
                stop = self._next_stop(places, stop)
                self.run(entries.answer_queries, question, stop, places.ravel(), keys, numbers, scores)
        if interrupt.error:
            raise interrupt.error
        return numbers, scores

    @property
    def keys(self) -> NDArray[Any]:
        """The rows of `state.Key`, to read or write."""
        return self.storage.view("keys")

    def find_points(self, codes: Ints) -> Ints:
        """NONE where a code is not live."""
        points = np.empty(len(codes), np.int64)
        entries.find_points(self.storage.address, codes, points)
        return points

    def live_points(self, keys: Ints = FIRST_KEY) -> Ints:
        """Key by key, in order of arrival."""
        points = np.empty(self.keys["size"][keys].sum(), np.int64)
        entries.list_points(self.storage.address, keys, points)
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
        return read_places(self.storage, "slabs.places", self.field("slot", points))

    def given(self, points: Ints) -> Floats:
        if not len(points):
            return np.empty((0, self.dimensions or 0))
        if not self._metric.keeps_given:
            return self.places(points)
        return self.storage.view("point_table.given").reshape(-1, self._point_table.given_dimensions)[points]

    def weights(self, points: Ints) -> Ints:
        if not self._point_table.weighted:
            return np.ones(len(points), np.int64)
        return self.storage.view("point_table.weights")[points]

    @property
    def components(self) -> NDArray[Any]:
        """The rows of `state.Component`, to read or write."""
        return self.storage.view("components")

    def components_of(self, points: Ints) -> Ints:
        """For points that are no noise."""
        found: Ints = self.storage.view("groups")["component"][
            self.field("group", self.field("core", points))
        ]
        return found

    def clusters(self) -> Ints:
        """A model's components, by label."""
        live = np.flatnonzero(self.components["groups"] > 0)
        return live[np.argsort(self.components["label"][live])]

    def members(self, label: int) -> Ints | None:
        """A cluster's points in order of arrival, or None if there is no such cluster."""
        if (component := self._label_lookup.find(self.components, label)) is None:
            return None
        self.run(entries.list_members, component)
        return self.storage.view("found.items")[: self.engine.found.size].astype(np.int64)

    def summarise(self, components: Ints) -> tuple[Floats, Ints]:
        """Each one's centroid, lows and highs, and its example."""
        figures, examples = np.empty((len(components), 3, self.dimensions or 0)), np.empty_like(components)
        if len(components):
            self._step.row = 0
            self.run(entries.summarise, components, figures.ravel(), examples)
        return figures, examples

    def neighbours(self, place: Floats) -> Ints:
        """The points within eps of one row, nearest first and then by arrival."""
        points, distances = np.empty(self._point_table.size, np.int64), np.empty(self._point_table.size)
        if self.bridge is None:
            return points
        self.bridge.expect(place, NO_INTS)
        try:
            count = entries.list_neighbours(self.storage.address, place.ravel(), points, distances)
        except CallbackError:
            self.raise_failure()
        return points[np.lexsort((self.field("arrival", points[:count]), distances[:count]))]

    def relabel(self, former: NDArray[Any]) -> Outcome:
        """Take one step from these rows of `state.FormerState`, which are by label."""
        self._step.number = 0
        self.run(entries.relabel, former)
        return self.outcome(0, None, None)

    def restore_labels(self, points: Ints, labels: Ints, cluster_count: int) -> None:
        """Give all the live points their saved labels, which must describe the same clusters."""
        entries.write_labels(self.storage.address, points, np.ascontiguousarray(labels))
        found = np.array_equal(self.labels(points), labels) and self.engine.cluster_count == cluster_count
        if not found or self.engine.noise_count != np.count_nonzero(labels < 0):
            raise StateError(
                "the saved labels do not fit the saved points; is the metric the one that made them?"
            )

    def times(self, points: Ints) -> Ints:
        times: Ints = self.storage.view("window.times")["time"][points]
        return times

    def set_times(self, times: Ints, now: int, horizon: int) -> None:
        """Give the first key's live points, in order of arrival, these times."""
        self._window.timed, self.keys["now"][0], self.keys["horizon"][0] = True, now, horizon
        self.storage.fit("point_table.pool")
        entries.write_times(self.storage.address, np.ascontiguousarray(times))
