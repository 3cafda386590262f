"""The engine's side of the pipeline: a sliding window for each key that has points."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

import incdbscan
from consumers.errors import InputError
from consumers.pipeline.columns import ClusterChanges, Codes, Ids, PointChanges
from consumers.pipeline.events import Floats, Ints, Mask
from consumers.pipeline.groups import Column
from consumers.pipeline.settings import Settings
from consumers.pipeline.spans import span_length

INSERT, DELETE, EXPIRE, NEIGHBOUR = np.arange(4, dtype=np.uint8)  # as in CAUSES
CLUSTER_EVENT = np.dtype([(name, np.int64) for name in ("step", "kind", "label", "other", "size")])


class Arrivals(NamedTuple):
    """Rows for the engine. `keys[n]` owns the rows `starts[n]:ends[n]`; the rest make no point."""

    keys: list[str]
    starts: Ints
    ends: Ints
    points: Floats
    ids: Ids
    times: Ints
    deletes: Mask


class Pushed(NamedTuple):
    """What the engine made of `Arrivals`, in its models' own labels."""

    roles: Codes  # a row an arrival
    scores: Floats  # a row an arrival
    skipped: Ints  # rows that changed nothing: late, or the delete of an id that is not live
    points: PointChanges
    clusters: ClusterChanges


class Windows:
    def __init__(self, settings: Settings, score_all: bool = False) -> None:
        self._settings = settings
        self._scores: bool | Literal["noise"] = True if score_all else "noise"
        self.by_key: dict[str, incdbscan.SlidingWindow] = {}
        try:
            _new_window(settings)  # The engine has limits of its own: meet them before the first event.
        except ValueError as error:
            raise InputError(str(error)) from error

    def push(self, arrivals: Arrivals) -> Pushed:
        """The loop here is all the work that is done for each key, so it does nothing but push."""
        keys, starts, ends, points, ids, times, deletes = arrivals
        timed, deleting = isinstance(self._settings.window, timedelta), deletes.any()
        changes = [
            self._window(key).push(
                points[rows],
                ids[rows],
                times[rows] if timed else None,
                scores=self._scores,
                deletes=deletes[rows] if deleting else None,
            )
            for key, rows in zip(keys, map(slice, starts.tolist(), ends.tolist()), strict=True)
        ]
        return gather(changes, arrivals)

    def drop_empty(self, keys: list[str]) -> Mask:
        """Let go of the windows that have no points, and say which of the keys now have none."""
        for key in keys:
            if key in self.by_key and not len(self.by_key[key].model):
                del self.by_key[key]
        return np.array([key not in self.by_key for key in keys], np.bool_)

    def _window(self, key: str) -> "incdbscan.SlidingWindow":
        window = self.by_key.get(key)
        if window is None:
            window = self.by_key[key] = _new_window(self._settings)
        return window


def _new_window(settings: Settings) -> "incdbscan.SlidingWindow":
    model = incdbscan.IncrementalDBSCAN(
        settings.eps, settings.min_samples, metric=settings.metric, p=settings.p
    )
    if isinstance(settings.window, timedelta):
        return incdbscan.SlidingWindow(model, duration=span_length(settings.window))
    return incdbscan.SlidingWindow(model, size=settings.window)


def gather(changes: Sequence["incdbscan.Changes"], arrivals: Arrivals) -> Pushed:
    """Join the changes of each key's push, or of none, into columns over all arrivals."""
    starts = arrivals.starts[: len(changes)]

    def joined(name: str, dtype: DTypeLike) -> Column:
        return _join([getattr(part, name) for part in changes], dtype)

    roles, scores = np.zeros(len(arrivals.ids), np.uint8), np.full(len(arrivals.ids), np.nan)
    sizes = arrivals.ends[: len(changes)] - starts
    pushed = np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    roles[pushed], scores[pushed] = joined("arrival_roles", np.uint8), joined("scores", np.float64)

    at, ids = _rows([part.steps for part in changes], starts), joined("ids", arrivals.ids.dtype)
    new_roles = joined("new_roles", np.uint8)
    own_cause = np.where(arrivals.deletes[at], DELETE, INSERT)
    other_cause = np.where(new_roles == incdbscan.Role.ABSENT, EXPIRE, NEIGHBOUR)
    points = PointChanges(
        at,
        ids,
        joined("new_labels", np.int64),
        new_roles,
        joined("old_labels", np.int64),
        joined("old_roles", np.uint8),
        causes=np.where(ids == arrivals.ids[at], own_cause, other_cause),
    )
    skipped = _rows([part.skipped for part in changes], starts)
    return Pushed(roles, scores, skipped, points, _cluster_changes(changes, starts))


def _cluster_changes(changes: Sequence["incdbscan.Changes"], starts: Ints) -> ClusterChanges:
    parts = [part.cluster_events.columns for part in changes]
    # Joining structured arrays is slow even when they are empty, and most are.
    events = _join([part for part in parts if len(part)], CLUSTER_EVENT)
    at = events["step"] + np.repeat(starts, list(map(len, parts)))
    return ClusterChanges(at, events["kind"], events["label"], events["other"], events["size"])


def _rows(steps: list[Ints], starts: Ints) -> Ints:
    """Step numbers within each push, as rows of the arrivals."""
    return _join(steps, np.int64) + np.repeat(starts, list(map(len, steps)))


def _join(parts: list[Column], dtype: DTypeLike) -> Column:
    if len(parts) == 1:
        return parts[0]
    return np.concatenate(parts, dtype=parts[0].dtype) if parts else np.empty(0, dtype)
