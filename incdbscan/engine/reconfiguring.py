"""Another eps or min_samples for a model's live points, as one step."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from incdbscan.engine import summaries
from incdbscan.engine.arrays import NO_FLAGS, Ints
from incdbscan.engine.changes import Changes
from incdbscan.engine.clustering import Clustering
from incdbscan.engine.driver import CheckedRows, Driver
from incdbscan.engine.interrupts import HeldInterrupt
from incdbscan.engine.kernels.entries import SCORE_NONE
from incdbscan.engine.kernels.state import FormerState


def former_states(points: Ints, labels: Ints, roles: NDArray[Any], keys: Ints) -> NDArray[Any]:
    """Rows of `FormerState`, by key and label."""
    former = np.zeros(len(points), np.dtype(FormerState))
    former["point"], former["label"], former["role"] = points, labels, roles
    return former[np.lexsort((labels, keys))]


def reconfigure(clustering: Clustering, eps: float, min_samples: int) -> Changes:
    """The points are clustered aside, so the model is unchanged if that fails."""
    old, metric = clustering.driver, clustering.metric
    fresh = Clustering(eps, min_samples, metric.function or metric.name, clustering.index, metric.p)
    new, points = fresh.driver, old.live_points()
    _copy_points(clustering, fresh, points)
    former = former_states(
        new.live_points(), old.labels(points), old.field("role", points), np.zeros_like(points)
    )
    _hand_on_births(old, new, former)
    outcome = new.relabel(former)
    with HeldInterrupt() as interrupt:
        clustering.metric, clustering.min_samples, clustering.driver = fresh.metric, fresh.min_samples, new
    if interrupt.error:
        raise interrupt.error
    return clustering.as_changes(outcome, clustering.ids_of(points[:0]), NO_FLAGS)


def _copy_points(source: Clustering, target: Clustering, points: Ints) -> None:
    old, new = source.driver, target.driver
    if old.dimensions:
        new.fix_dimensions(old.dimensions)
    if len(points):
        given = np.ascontiguousarray(old.given(points))
        rows = CheckedRows(target.metric.places(given), given, old.field("id", points), old.weights(points))
        new.apply(rows, None, SCORE_NONE, HeldInterrupt())
    new.keys["next_label"][0], now, horizon = old.keys[["next_label", "now", "horizon"]][0].tolist()
    if source.time_kind:
        new.set_times(old.times(points), now, horizon)


def _hand_on_births(old: Driver, new: Driver, former: NDArray[Any]) -> None:
    labels, clustered = old.components["label"][old.clusters()], former["label"] >= 0
    born = summaries.births(new, summaries.ages(old))
    former["born"][clustered] = born[labels.searchsorted(former["label"][clustered])]
