"""Brings a new stepper to a snapshot's state, perhaps under other settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from incdbscan.engine.arrays import Ints
from incdbscan.engine.clock import LATEST
from incdbscan.engine.kernels.containers import NONE
from incdbscan.engine.ordering import is_worth_ordering, morton_order
from incdbscan.engine.reconfiguring import former_states
from incdbscan.stream import kept
from incdbscan.stream.events import Events
from incdbscan.stream.kernels import steps
from incdbscan.stream.kernels.clusters import open_clusters
from incdbscan.stream.kernels.keys import open_slots
from incdbscan.stream.kernels.output_state import RECENT_EVENTS
from incdbscan.stream.kernels.state import StreamClock
from incdbscan.stream.snapshot import (
    CLUSTER_COLUMNS,
    KEY_COLUMNS,
    POINT_COLUMNS,
    SLOT_COLUMNS,
    Snapshot,
    leaves,
)
from incdbscan.stream.stepper import Stepper


def restore(stepper: Stepper, saved: Snapshot, reclustering: bool) -> None:
    """Slots are numbered by last arrival. After `reclustering`, a RECONFIGURE event must come next."""
    stepper.find_keys(saved.key_names, len(saved.keys["steps"]), adding=True)
    rules, keys = stepper.state.rules, saved.slots["key"].astype(np.int64)
    # Points and held events are admitted again. Meanwhile no key may be emptied, be fitted, or skip a point.
    stepper.key_table("keys")["steps"][keys[saved.slots["fitted"]]] = stepper.settings.lags
    with (
        _changed(rules.idle, length=0),
        _changed(rules, scale_events=LATEST * stepper.fits_scale, fits_early=False),
    ):
        stepper.run(open_slots, keys)
        if len(saved.points["label"]):
            with _changed(rules, duration=0), _changed(stepper.driver.engine.window, size=LATEST):
                points = _admit_points(stepper, saved)
            _restore_points(stepper, saved, points)
            _restore_clusters(stepper, saved, points, reclustering)
        if len(held := _waiting(stepper, saved, saved.held)):
            stepper.buffer(*stepper.readmit(held)[:2])
    _restore_counters(stepper, saved)
    rules.from_format_1 = saved.from_format_1
    stepper.doubted = None if saved.doubted is None else _waiting(stepper, saved, saved.doubted)


@contextmanager
def _changed(struct: Any, **values: int) -> Iterator[None]:
    before = {name: getattr(struct, name) for name in values}
    for name, value in values.items():
        setattr(struct, name, value)
    yield
    for name, value in before.items():
        setattr(struct, name, value)


def _waiting(stepper: Stepper, saved: Snapshot, data: bytes) -> Events:
    events = Events.from_bytes(data)
    events.kept = kept.rearranged(
        events.kept, len(events), saved.settings.get("keep", ()), stepper.settings.keep
    )
    return events


def _admit_points(stepper: Stepper, saved: Snapshot) -> Ints:
    columns, keys = saved.points, np.repeat(saved.slots["key"], saved.slots["size"])
    events = Events(columns["coordinates"], np.full(len(keys), NONE), saved.ids)
    events.keys = saved.key_names.take(keys) if stepper.settings.key else None
    events.times = columns["time"].view("datetime64[us]") if "time" in columns else None
    events.kept = kept.rearranged(
        saved.kept, len(keys), saved.settings.get("keep", ()), stepper.settings.keep
    )
    stepper.driver.engine.point_table.pool.wanted = len(keys) + 1  # so that the tables grow once
    admitted, coordinates, _ = stepper.readmit(events)
    points = admitted["point"].astype(np.int64)
    if is_worth_ordering(coordinates):
        order = morton_order(stepper.metric.places(coordinates), stepper.metric.reach)
        order = order[keys[order].argsort(kind="stable")] if stepper.settings.key else order
        admitted, coordinates = admitted.take(order), coordinates.take(order, axis=0)
    stepper.run(steps.fill_keys, admitted, stepper.announce(admitted, coordinates), coordinates.ravel())
    return points


def _restore_points(stepper: Stepper, saved: Snapshot, points: Ints) -> None:
    columns, storage = saved.points, stepper.storage
    for name in columns.keys() & POINT_COLUMNS:
        storage.view("live")[name][points] = columns[name]
    if "values" in columns and (width := stepper.state.rules.shown_width):
        storage.view("values").reshape(-1, width)[points] = columns["values"]
    if len(newest := storage.view("newest_points")):
        slots, numbers = _slots_of_points(saved), columns["step"]
        recent = numbers >= np.maximum(saved.keys["steps"][saved.slots["key"][slots]] - RECENT_EVENTS, 0)
        newest[(slots * RECENT_EVENTS + numbers % RECENT_EVENTS)[recent]] = points[recent]


def _slots_of_points(saved: Snapshot) -> Ints:
    return np.repeat(np.arange(len(saved.slots["size"])), saved.slots["size"])


def _restore_clusters(stepper: Stepper, saved: Snapshot, points: Ints, reclustering: bool) -> None:
    driver, slots, labels = stepper.driver, _slots_of_points(saved), saved.points["label"]
    members = np.flatnonzero(labels >= 0)
    firsts = members[np.unique(slots[members] * (labels.max() + 1) + labels[members], return_index=True)[1]]
    stepper.run(open_clusters, slots[firsts], labels[firsts])
    for name, column in leaves(stepper.clusters, CLUSTER_COLUMNS):
        column[:] = saved.clusters[name]
    stepper.clusters["unpublished"] = True
    if reclustering:
        stepper.storage.lengthen("former", len(points))
        stepper.storage.view("former")[:] = former_states(points, labels, saved.points["role"], slots)
        return
    driver.restore_labels(points, labels, saved.stats.clusters)
    stepper.clusters["component"] = driver.components_of(points[firsts])
    stepper.clusters["size"] = driver.components["size"][stepper.clusters["component"]]


def _restore_counters(stepper: Stepper, saved: Snapshot) -> None:
    keys = saved.slots["key"]
    for name, column in saved.keys.items():
        table = stepper.key_table("keys")[name] if name in KEY_COLUMNS else stepper.key_table(name)
        if table.size and column.size:
            table[: len(column)] = column
    for name, column in leaves(stepper.slots[: len(keys)], SLOT_COLUMNS):
        column[:] = saved.slots.get(name, 0)
    for name in ("now", "next_label"):
        stepper.driver.keys[name][: len(keys)] = saved.keys[name][keys]
    stepper.state.clock = StreamClock(**saved.clock)
    saved.stats.restore(stepper)
