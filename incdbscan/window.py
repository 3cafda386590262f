"""A model that forgets."""

import datetime
from collections.abc import Iterable
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from incdbscan.containers import plain_rows, plain_times
from incdbscan.engine import clock, inputs, saving
from incdbscan.engine.arrays import NO_FLAGS, NO_POINTS
from incdbscan.engine.changes import Changes
from incdbscan.engine.kernels.entries import SCORE_ALL, SCORE_NOISE, SCORE_NONE
from incdbscan.engine.metrics import Distance
from incdbscan.engine.short_path import UNUSABLE, only_item
from incdbscan.errors import StateError
from incdbscan.model import Id, IncrementalDBSCAN

SCORINGS = {False: SCORE_NONE, "noise": SCORE_NOISE, True: SCORE_ALL}


class SlidingWindow(saving.Saveable):
    """Keeps the `size` latest arrivals, or the times within `duration` of the latest, or else all.

    >>> window = SlidingWindow(IncrementalDBSCAN(eps=1, min_samples=2), size=2)
    >>> [(event.step, event.kind) for event in window.push([[0], [1], [9]]).cluster_events]
    [(1, 'born'), (2, 'died')]

    Points put into the model without a time take the window's present time, or its first.
    """

    def __init__(
        self,
        model: IncrementalDBSCAN,
        size: int | None = None,
        duration: float | datetime.timedelta | np.timedelta64 | None = None,
    ) -> None:
        if not isinstance(model, IncrementalDBSCAN):
            raise TypeError(f"model must be an IncrementalDBSCAN, not {type(model).__name__}")
        if size is not None and duration is not None:
            raise ValueError("a window has a size or a duration, not both")
        self._model = model
        self._size = None if size is None else inputs.positive_integer("size", size, clock.LATEST)
        self._duration = None if duration is None else clock.as_duration(duration)

    @property
    def model(self) -> IncrementalDBSCAN:
        return self._model

    @property
    def size(self) -> int | None:
        return self._size

    @property
    def duration(self) -> clock.Duration | None:
        return self._duration

    @property
    def now(self) -> int | float | np.datetime64 | None:
        """The greatest time seen."""
        with self._model._clustering as clustering:
            key = int(clustering.driver.keys["now"][0])
            return (
                clock.time_of(key, clustering.time_kind)
                if clustering.time_kind and key > clock.EARLIEST
                else None
            )

    def push(
        self,
        X: ArrayLike,
        ids: Iterable[Id] | None = None,
        times: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        scores: bool | Literal["noise"] = False,
        deletes: ArrayLike | None = None,
    ) -> Changes:
        """Make each row a step of its own, together with what it expires.

        `scores="noise"` scores only the rows that arrive as noise, which costs far less than scoring all.
        A row for which `deletes` is true deletes its id, and its coordinates are ignored.
        """
        if scores not in SCORINGS:
            raise ValueError(f"scores must be True, False or 'noise', not {scores!r}")
        clustering, size = self._model._clustering, self._size or clock.LATEST
        short = clustering.short_path if weights is None and deletes is None else None
        if short and (x := only_item(X)) is not UNUSABLE:
            id, time = (
                None if ids is None else only_item(ids),
                None if self._duration is None else self._read_times(times, 1),
            )
            if (changes := short.step(clustering, x, id, False, size, SCORINGS[scores], time)) is not None:
                return changes
        with clustering:
            given = inputs.as_matrix(plain_rows(X), clustering.metric, clustering.driver.dimensions)
            deleting = NO_FLAGS if deletes is None else inputs.as_mask("deletes", deletes, len(given))
            if deletes is not None and deleting.any():
                if ids is None:
                    raise ValueError("rows that delete need ids")
                given = np.where(deleting[:, None], 1.0, given)  # valid in every metric
            inputs.check_rows(given, clustering.metric)
            return clustering.apply(
                given,
                ids,
                weights,
                names=clustering.checked_names(X),
                times=self._read_times(times, len(given)),
                deletes=deleting,
                window_size=size,
                scoring=SCORINGS[scores],
            )

    def _read_times(self, times: ArrayLike | None, rows: int) -> clock.Times | None:
        if self._duration is None or rows == 0:
            return None
        if times is None:
            raise ValueError("a window with a duration needs times, one for each row")
        return clock.read_times(plain_times(times), rows, self._duration, self._model._clustering.time_kind)

    def delete(self, ids: Iterable[Id], missing_ok: bool = False) -> Changes:
        """Remove points, as one step."""
        return self._model.delete(ids, missing_ok)

    def advance(self, time: float | datetime.datetime | np.datetime64) -> Changes:
        """Move the clock on without a new point, as one step. An earlier time changes nothing."""
        if self._duration is None:
            raise ValueError("only a window with a duration has a clock to advance")
        with self._model._clustering as clustering:
            return clustering.apply(
                NO_POINTS, times=self._read_times(inputs.unmasked("time", time).reshape(1), 1)
            )

    def _capture(self) -> saving.State:
        state, dated = self._model._capture(), isinstance(self._duration, np.timedelta64)
        duration = np.array(self._duration).astype(np.int64).item() if dated else self._duration
        state.header["window"] = {"size": self._size, "duration": duration, "in_nanoseconds": dated}
        return state

    @classmethod
    def _restore(cls, state: saving.State, metric: Distance | None) -> Self:
        if not (window := state.header.get("window")):
            raise StateError("this is a saved model, not a window: open it with IncrementalDBSCAN.load")
        duration = (
            np.timedelta64(window["duration"], "ns") if window["in_nanoseconds"] else window["duration"]
        )
        return cls(IncrementalDBSCAN._restore(state, metric), window["size"], duration)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._model, self._size, self._duration)

    def __repr__(self) -> str:
        extent = f"size={self._size}" if self._duration is None else f"duration={self._duration!r}"
        return f"<SlidingWindow({extent}) over {self._model!r}>"
