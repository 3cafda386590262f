"""Applying events: each becomes one step of its key's clustering, or is refused and changes nothing."""

from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple, Protocol

import numpy as np

import incdbscan
from consumers.pipeline.alerts import Alerter
from consumers.pipeline.columns import ClusterChanges, PointChanges, Steps
from consumers.pipeline.events import Events, Floats, Ints, Mask, Rejection, renumbered
from consumers.pipeline.features import Scaling, lag_groups
from consumers.pipeline.groups import Groups, group
from consumers.pipeline.ledger import NO_TIME, Counters, Ledger
from consumers.pipeline.records import Records
from consumers.pipeline.screening import FIRST_TIME, invalid_points
from consumers.pipeline.settings import Settings
from consumers.pipeline.spans import format_span, span_length
from consumers.pipeline.windows import Arrivals, Pushed


class Engine(Protocol):
    """Live windows, or a frozen baseline."""

    def push(self, arrivals: Arrivals) -> Pushed: ...

    def drop_empty(self, keys: list[str]) -> Mask: ...


class Batch(NamedTuple):
    """Events sorted by key, with the row that each had in the caller's batch."""

    events: Events
    groups: Groups
    rows: Ints

    @property
    def times(self) -> Ints:
        times = self.events.times
        return np.full(len(self.rows), NO_TIME) if times is None else times.view(np.int64)

    def without(self, rejections: list[Rejection], into: list[Rejection]) -> tuple["Batch", Mask]:
        """The other events and the mask that picks them. The rejections go `into` the caller's list."""
        into += renumbered(rejections, self.rows)
        events, kept = self.events.without(rejections)
        return Batch(events, self.groups.keep(kept), self.rows[kept]) if rejections else self, kept


class Stepper:
    def __init__(self, settings: Settings, scaling: Scaling, engine: Engine) -> None:
        self._settings, self._scaling, self._engine = settings, scaling, engine
        self.ledger = Ledger(settings)
        self.alerter = Alerter(settings)

    def apply(self, events: Events) -> tuple[Records, list[Rejection]]:
        """Apply screened events whose keys have their divisors. Records are in the order of the events."""
        groups, order = group(events)
        mixed = len(groups.keys) > 1
        batch = Batch(events.take(order) if mixed else events, groups, order)
        counters = self.ledger.read(groups.keys)
        rejected: list[Rejection] = []

        batch = self._scale(batch, rejected)
        batch, _ = batch.without(self._late(batch, counters), into=rejected)
        arrivals = self._arrivals(batch, counters)
        pushed = self._engine.push(arrivals)
        batch, kept = batch.without(self._refusals(batch, pushed.skipped), into=rejected)

        steps, clocks = self._steps(batch, counters, arrivals, pushed, kept)
        points, clusters = _outside_view(pushed, kept, batch.groups, counters)
        alerts = self.alerter.raise_alerts(batch.groups, counters, steps, clocks, points, clusters)
        self._close_books(batch, counters, clocks, clusters, emptying=bool(arrivals.deletes.any()))

        records = Records(self._settings, steps, points, clusters, alerts)
        return records.reordered(np.argsort(batch.rows)) if mixed else records, rejected

    def _scale(self, batch: Batch, rejected: list[Rejection]) -> Batch:
        if self._settings.scale is None:
            return batch
        events = replace(batch.events, points=self._scaling.apply(batch.events.points, batch.groups))
        faults = invalid_points(events.points, events.delete_mask, self._settings)
        rejections = [events.reject(row, "invalid", f"after --scale, {why}") for row, why in faults.items()]
        return batch._replace(events=events).without(rejections, into=rejected)[0]

    def _late(self, batch: Batch, counters: Counters) -> list[Rejection]:
        """The events that must not take an id or enter the lags.

        Only the engine knows if a delete counts and so moves the clock; it finds those that this makes late.
        """
        window = self._settings.window
        if not isinstance(window, timedelta):
            return []
        inserts, times = ~batch.events.delete_mask, batch.times
        clocks = batch.groups.running_max(np.where(inserts, times, NO_TIME), counters["clock"])
        return self._refusals(batch, np.flatnonzero(inserts & (times + span_length(window) <= clocks)))

    def _refusals(self, batch: Batch, rows: Ints) -> list[Rejection]:
        events, deletes = batch.events, batch.events.delete_mask
        return [
            _unknown_id(events, row) if deletes[row] else _late(events, row, self._settings)
            for row in rows.tolist()
        ]

    def _arrivals(self, batch: Batch, counters: Counters) -> Arrivals:
        events, groups = batch.events, batch.groups
        numbers = counters["steps"][groups.codes] + groups.rank()
        ids = numbers if events.ids is None else events.ids.to_numpy(zero_copy_only=False)
        points = lag_groups(events.points, groups, counters["recent"])
        # A key's first lags - 1 events only fill its lags.
        starts = groups.starts + np.maximum(self._settings.lags - 1 - counters["steps"], 0)
        active = np.flatnonzero(starts < groups.ends)
        keys = [groups.keys[index] for index in active.tolist()]
        times = batch.times
        if events.deletes is not None:
            # A delete without a time must not move the clock, so it gets the earliest that is allowed.
            times = np.maximum(times, FIRST_TIME.astype(np.int64))
        return Arrivals(keys, starts[active], groups.ends[active], points, ids, times, events.delete_mask)

    def _steps(
        self, batch: Batch, counters: Counters, arrivals: Arrivals, pushed: Pushed, kept: Mask
    ) -> tuple[Steps, Ints]:
        """The steps that were taken, and the clock after each."""
        events, groups = batch.events, batch.groups
        rows = slice(None) if kept.all() else kept
        numbers = counters["steps"][groups.codes] + groups.rank()
        clocks, times = batch.times, None
        if events.times is not None:
            clocks = groups.running_max(clocks, counters["clock"])
            times = np.where(np.isnat(events.times), clocks.view(events.times.dtype), events.times)
            starting = (groups.previous(clocks, counters["clock"]) == NO_TIME) & (clocks != NO_TIME)
            counters["first_time"][groups.codes[starting]] = clocks[starting]
        warm_up = self._settings.warm_up_span
        age = clocks - counters["first_time"][groups.codes] if isinstance(warm_up, timedelta) else numbers
        roles = pushed.roles[rows]
        steps = Steps(
            events.positions,
            numbers,
            times,
            events.keys,
            arrivals.ids[rows],
            events.delete_mask,
            _blanked(arrivals.points[rows], roles == incdbscan.Role.ABSENT),
            roles,
            pushed.scores[rows],
            warm=age >= span_length(warm_up),
        )
        return steps, clocks

    def _close_books(
        self, batch: Batch, counters: Counters, clocks: Ints, clusters: ClusterChanges, emptying: bool
    ) -> None:
        groups = batch.groups
        counters["steps"] += groups.ends - groups.starts
        counters["clock"] = groups.last(clocks, counters["clock"])
        np.maximum.at(counters["next_label"], groups.codes[clusters.at], clusters.labels + 1)
        if emptying:
            emptied = self._engine.drop_empty(groups.keys)
            counters["first_label"][emptied] = counters["next_label"][emptied]
        self.ledger.write(groups.keys, counters)


def _outside_view(
    pushed: Pushed, kept: Mask, groups: Groups, counters: Counters
) -> tuple[PointChanges, ClusterChanges]:
    """The changes, in rows that count only the steps taken, and in labels that outlive a model."""
    points, clusters = pushed.points, pushed.clusters
    if len(pushed.skipped):
        new_rows = np.cumsum(kept) - 1
        points, clusters = (
            replace(points, at=new_rows[points.at]),
            replace(clusters, at=new_rows[clusters.at]),
        )
    if not counters["first_label"].any():
        return points, clusters
    first_labels = counters["first_label"][groups.codes]

    def shifted(labels: Ints, at: Ints) -> Ints:
        return np.where(labels < 0, labels, labels + first_labels[at])

    return (
        replace(
            points, labels=shifted(points.labels, points.at), old_labels=shifted(points.old_labels, points.at)
        ),
        replace(
            clusters,
            labels=shifted(clusters.labels, clusters.at),
            others=shifted(clusters.others, clusters.at),
        ),
    )


def _blanked(points: Floats, blank: Mask) -> Floats:
    return np.where(blank[:, None], np.nan, points) if blank.any() else points


def _unknown_id(events: Events, row: int) -> Rejection:
    assert events.ids is not None
    return events.reject(
        row, "unknown_id", f"it deletes the id {events.ids[row].as_py()!r}, which is not live"
    )


def _late(events: Events, row: int, settings: Settings) -> Rejection:
    assert events.times is not None and settings.window is not None
    window = format_span(settings.window)
    return events.reject(
        row, "late", f"its time, {events.times[row]}Z, is already outside the {window} window"
    )
