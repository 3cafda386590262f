"""A clustering's logical state. Restoring rebuilds the index, so the engine's layout stays free to change."""

from typing import Any

import numpy as np

from incdbscan.engine.arrays import Floats, Ints
from incdbscan.engine.clustering import Clustering
from incdbscan.engine.ids import Names
from incdbscan.engine.metrics import Distance
from incdbscan.engine.saving import State
from incdbscan.engine.summaries import UNKNOWN_BIRTH, ages, births
from incdbscan.errors import StateError


def capture(clustering: Clustering) -> State:
    driver, metric = clustering.driver, clustering.metric
    next_label, now, horizon = driver.keys[["next_label", "now", "horizon"]][0].tolist()
    points = driver.live_points()
    header: dict[str, Any] = {
        "eps": metric.eps,
        "min_samples": clustering.min_samples,
        "metric": metric.name,
        "p": metric.p,
        "index": clustering.index,
        "dimensions": driver.dimensions,
        "id_kind": clustering.ids.kind,
        "next_id": clustering.ids.next_id,
        "next_label": next_label,
    }
    if clustering.feature_names:
        header["feature_names"] = clustering.feature_names
    arrays = {"points": driver.given(points), "labels": driver.labels(points), "ages": ages(driver)}
    if clustering.ids.names:
        header["ids"] = clustering.ids_of(points).tolist()
    else:
        arrays["ids"] = clustering.ids_of(points)
    if driver.engine.point_table.weighted:
        arrays["weights"] = driver.weights(points)
    if clustering.time_kind:
        header["clock"] = {"kind": clustering.time_kind, "now": now, "horizon": horizon}
        arrays["times"] = driver.times(points)
    return State(header, arrays)


def restore(state: State, function: Distance | None) -> Clustering:
    header, arrays = state
    if header["metric"] == "custom" and function is None:
        raise StateError("this model has a metric of your own, and code is never saved: pass it as metric=")
    if header["metric"] != "custom" and function is not None:
        raise StateError(f"this model's metric is {header['metric']!r}, which cannot be replaced")
    metric = function or header["metric"]
    clustering = Clustering(header["eps"], header["min_samples"], metric, header["index"], header["p"])
    driver, ids = clustering.driver, clustering.ids
    if header["dimensions"]:
        driver.fix_dimensions(header["dimensions"])
    clustering.feature_names = tuple(header.get("feature_names", ())) or None
    ids.kind, ids.next_id = header["id_kind"], header["next_id"]
    ids.names = Names() if ids.kind == "strings" else None
    saved_ids = header["ids"] if ids.names else arrays["ids"]
    labels, weights = arrays["labels"], arrays.get("weights")
    fill(clustering, arrays["points"], saved_ids, labels, header["next_label"], weights, arrays.get("ages"))
    if clock := header.get("clock"):
        clustering.time_kind = clock["kind"]
        driver.set_times(arrays["times"], clock["now"], clock["horizon"])
    return clustering


def fill(
    clustering: Clustering,
    points: Floats,
    ids: Any,
    labels: Ints,
    next_label: int,
    weights: Ints | None = None,
    cluster_ages: Ints | None = None,
) -> None:
    """Put points, in order of arrival, into an empty clustering, under the labels that they had."""
    driver = clustering.driver
    clustering.apply(clustering.checked_points(points), ids, weights)
    driver.restore_labels(driver.live_points(), labels, len(np.unique(labels[labels >= 0])))
    driver.keys["next_label"][0] = next_label
    born = UNKNOWN_BIRTH if cluster_ages is None else births(driver, cluster_ages)
    for name in ("born", "new_born"):
        driver.components[name][driver.clusters()] = born
