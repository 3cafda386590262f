"""A clustering's logical state. Restoring rebuilds the index, so the engine's layout stays free to change."""

from typing import Any

import numpy as np

from incdbscan.engine.clustering import Clustering
from incdbscan.engine.ids import Ints, Names
from incdbscan.engine.metrics import Distance
from incdbscan.engine.saving import State, StateError


def capture(clustering: Clustering) -> State:
    driver, metric, window = clustering.driver, clustering.metric, clustering.driver.engine.window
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
        "next_label": driver.engine.next_label,
    }
    arrays = {"points": driver.given(points), "labels": driver.labels(points)}
    if clustering.ids.names:
        header["ids"] = clustering.ids_of(points).tolist()
    else:
        arrays["ids"] = clustering.ids_of(points)
    if driver.engine.point_table.weighted:
        arrays["weights"] = driver.weights(points)
    if clustering.time_kind:
        header["clock"] = {"kind": clustering.time_kind, "now": window.now, "horizon": window.horizon}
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
    ids.kind, ids.next_id = header["id_kind"], header["next_id"]
    ids.names = Names() if ids.kind == "strings" else None
    given = clustering.checked_points(arrays["points"])
    filled = clustering.apply(given, header["ids"] if ids.names else arrays["ids"], arrays.get("weights"))
    driver.rename_labels(_saved_names(filled.new_labels, arrays["labels"]), header["next_label"])
    if clock := header.get("clock"):
        clustering.time_kind = clock["kind"]
        driver.set_times(arrays["times"], clock["now"], clock["horizon"])
    return clustering


def _saved_names(fresh: Ints, saved: Ints) -> Ints:
    """The saved label for each fresh one, with that of noise last."""
    names = np.full(fresh.max(initial=-1) + 2, -1)
    names[fresh] = saved
    if names[-1] != -1 or not np.array_equal(names[fresh], saved) or len(np.unique(names)) != len(names):
        raise StateError(
            "the saved labels do not fit the saved points; is the metric the one that made them?"
        )
    return names
