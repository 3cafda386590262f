"""One clustering's state, and the one path by which it changes. Models and windows are views on this."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from incdbscan.engine import clock, inputs
from incdbscan.engine.arrays import NO_FLAGS, NO_INTS, Floats, Ints
from incdbscan.engine.changes import Changes, ClusterEvents, Role
from incdbscan.engine.driver import CheckedRows, Driver, Outcome
from incdbscan.engine.ids import Ids, IdSpace, as_ids
from incdbscan.engine.indexes.index_bridge import INDEXES
from incdbscan.engine.interrupts import Guard, HeldInterrupt, interruption
from incdbscan.engine.kernels.entries import SCORE_NONE, SKIPPED, apply_batch
from incdbscan.engine.metrics import Distance, Metric
from incdbscan.engine.short_path import ShortPath


class Clustering(Guard):
    def __init__(
        self, eps: float, min_samples: int, metric: str | Distance, index: str, p: float | None
    ) -> None:
        super().__init__("model")
        self.metric = Metric(metric, eps, p)
        self.min_samples = inputs.positive_integer("min_samples", min_samples, inputs.LARGEST_MIN_SAMPLES)
        if index not in INDEXES:
            raise ValueError(f"unknown index {index!r}; choose {', '.join(INDEXES)}")
        if self.metric.function and index not in ("auto", "brute"):
            raise ValueError(f"index {index!r} cannot prune for a metric of your own; choose auto or brute")
        self.index = index
        self.ids = IdSpace()
        self.driver = Driver(self.metric, self.min_samples, index)
        self.time_kind: str | None = None
        self.feature_names: tuple[str, ...] | None = None  # of the first frame that was put in
        self.short_path: ShortPath | None = None

    def open_short_path(self, rows: int) -> None:
        """Once a call has had one row, since most models that get one get many."""
        if (
            rows == 1
            and not self.short_path
            and self.ids.kind
            and self.metric.name not in ("cosine", "custom")
        ):
            self.short_path = ShortPath(self)

    def points_of(self, ids: Iterable[Any] | None, missing_ok: bool = False) -> Ints:
        """The engine's points for these ids, or for all in order of arrival."""
        if ids is None:
            return self.driver.live_points()
        checked = as_ids(ids)
        points = self.driver.find_points(self.ids.look_up(checked))
        if not len(points) or points.item(points.argmin()) >= 0:
            return points
        if not missing_ok:
            raise KeyError(f"unknown id {checked[points < 0][:1].tolist()[0]!r}")
        return points[points >= 0]

    def ids_of(self, points: Ints) -> Ids:
        return self.ids.decode(self.driver.field("id", points))

    def checked_names(self, X: ArrayLike) -> tuple[str, ...] | None:
        if names := inputs.column_names(X):
            inputs.check_names(names, self.feature_names, self.metric)
        return names

    def checked_points(self, X: ArrayLike) -> Floats:
        given = inputs.as_matrix(X, self.metric, self.driver.dimensions)
        inputs.check_rows(given, self.metric)
        return given

    def apply(
        self,
        given: Floats,
        ids: Iterable[Any] | None = None,
        weights: ArrayLike | None = None,
        *,
        names: tuple[str, ...] | None = None,
        to_delete: Ints = NO_INTS,
        times: clock.Times | None = None,
        deletes: Any = NO_FLAGS,
        window_size: int | None = None,
        scoring: int = SCORE_NONE,
    ) -> Changes:
        """Apply checked points as one step or, given a window size, as a step for each row."""
        row_ids = self.ids.for_rows(ids, len(given))
        inputs.check_length("ids", row_ids, len(given))
        row_weights = NO_INTS if weights is None else inputs.as_weights(weights, len(given))
        places = self.metric.places(given)
        apply_batch.load()  # first, so that Ctrl-C can stop a compile
        self.open_short_path(len(given) + len(to_delete))
        with HeldInterrupt() as interrupt:
            if times and times.kind != self.time_kind:
                self._set_clock(times, deletes)
            self.mid_step, self.feature_names = True, self.feature_names or names
            keys, horizons = times[1:] if times else (NO_INTS, NO_INTS)
            batch = CheckedRows(
                places, given, self.ids.admit(row_ids), row_weights, keys, horizons, to_delete, deletes
            )
            changes = self.as_changes(
                self.driver.apply(batch, window_size, scoring, interrupt), row_ids, deletes
            )
            if self.ids.names:
                self.ids.names.sweep(self.driver.find_points)
            self.mid_step = False
        if interrupt.error:
            raise interruption(interrupt.error, changes)
        return changes

    def _set_clock(self, times: clock.Times, deletes: Any) -> None:
        """Start the clock, or go over from whole times to fractional ones."""
        driver, key = self.driver, self.driver.keys[0]
        if self.time_kind is None or key["now"] == clock.EARLIEST:
            first = times.keys[deletes.argmin() if len(deletes) else 0]
            driver.set_times(np.full(driver.engine.point_table.size, first), clock.EARLIEST, clock.EARLIEST)
        else:
            keys = clock.float_keys(
                np.append(driver.times(driver.live_points()), [key["now"], key["horizon"]])
            )
            driver.set_times(keys[:-2], *keys[-2:])
        self.time_kind = times.kind

    def as_changes(self, outcome: Outcome, row_ids: Ids, deletes: Any) -> Changes:
        rows, roles, scores = outcome.changes, outcome.roles, outcome.scores
        step, skipped, late = self.driver.engine.step, NO_INTS, row_ids[:0]
        if roles is not None and step.skipped:
            skipped = np.flatnonzero(roles == SKIPPED)
            roles[skipped] = Role.ABSENT
            late = row_ids[skipped[~deletes[skipped]] if len(deletes) else skipped]
        return Changes(
            rows["step"],
            self.ids.decode(rows["id"]),
            rows["old_label"],
            rows["new_label"],
            rows["old_role"],
            rows["new_role"],
            ClusterEvents(outcome.events),
            inserted=row_ids[: outcome.rows_done],
            late=late,
            skipped=skipped,
            arrival_roles=roles,
            scores=scores,
        )
