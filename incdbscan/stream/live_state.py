"""A stream's live points and clusters: as Arrow tables, as summaries and as a model."""

import numpy as np
import pyarrow as pa

from incdbscan.engine import snapshots
from incdbscan.engine.arrays import Ints
from incdbscan.engine.kernels.containers import NONE
from incdbscan.model import IncrementalDBSCAN
from incdbscan.stream.encoding import words
from incdbscan.stream.kernels.state import NO_TIME, REVIEW
from incdbscan.stream.kernels.summaries import review_clusters
from incdbscan.stream.record_fields import TIME, kept_column
from incdbscan.stream.records import Records
from incdbscan.stream.shapes import ROLES
from incdbscan.stream.stepper import STEP, Stepper, Steps
from incdbscan.stream.texts import TEXT

CLUSTER_COLUMNS = ("key", "label", "size", "cores", "centroid", "bounds", "since", "recent", "example")


def points_table(stepper: Stepper, with_rows: bool) -> pa.Table:
    driver, points = stepper.driver, stepper.driver.live_points(stepper.slots_by_name(holding=False))
    live, layout, (ids, kept) = stepper.storage.view("live")[points], stepper.layout, stepper.texts_of(points)
    columns = {"key": stepper.key_names().to_arrow().take(live["key"])} if layout.keyed else {}
    columns |= {
        "id": ids.to_arrow(),
        "label": driver.labels(points),
        "role": words(driver.field("role", points), ROLES).cast(TEXT),
        "step": pa.array(live["step"], mask=live["step"] < 0),
    }
    if layout.timed:
        times = driver.times(points)
        columns["time"] = pa.array(times, TIME, mask=times == NO_TIME)
    coordinates = driver.given(points)
    columns["point"] = pa.LargeListArray.from_arrays(
        np.arange(len(points) + 1) * coordinates.shape[1], coordinates.ravel()
    )
    if layout.shown:
        columns["values"] = pa.StructArray.from_arrays(
            list(stepper.values_of(points).reshape(-1, len(layout.shown)).T), layout.shown
        )
    if layout.keep:
        columns["fields"] = kept_column(kept.to_arrow(), layout.keep)
    if with_rows:
        columns["row"] = pa.array(live["position"], mask=live["position"] < 0)
    return pa.table(columns)


def clusters_table(stepper: Stepper) -> pa.Table:
    rows = stepper.cluster_rows()
    records = _summaries(stepper, rows)
    table = records.to_arrow([name for name in CLUSTER_COLUMNS if name in records.schema.names])
    born, steps = stepper.clusters["born"][rows], records.steps
    if stepper.layout.timed:
        ages = pa.array(
            steps["clock"] - born["clock"], pa.duration("us"), mask=stepper.clusters["since"][rows] == NO_TIME
        )
    else:
        ages = pa.array(
            stepper.key_table("keys")["steps"][steps["key"]] - 1 - born["step"],
            mask=stepper.clusters["since"][rows] == NO_TIME,
        )
    return table.append_column("age", ages)


def summaries(stepper: Stepper, updates: bool) -> Records:
    """`updates` are those that may differ from the last updates, and include clusters that are too small."""
    rows = stepper.cluster_rows()
    clusters = stepper.clusters[rows]
    wanted = clusters["unpublished"] if updates else clusters["size"] >= stepper.settings.min_size
    records = _summaries(stepper, rows := rows[wanted & clusters["of_age"]])
    if updates and len(rows):  # `recent` falls with no other change
        stepper.clusters["unpublished"][rows] = records.to_arrow(["recent"])[0].to_numpy() > 0
    return records


def log_last_summaries(stepper: Stepper) -> Steps:
    """Of the clusters that have changed since their last, at their keys' last steps."""
    rows = stepper.cluster_rows()
    clusters = stepper.clusters[rows]
    rows = rows[
        clusters["unsummarised"] & clusters["of_age"] & (clusters["size"] >= stepper.settings.min_size)
    ]
    stepper.clusters["unsummarised"][rows] = False
    return _log_summaries(stepper, rows)


def _summaries(stepper: Stepper, rows: Ints) -> Records:
    """Each has the step and time of its cluster's last change, so it matters less when it is asked for."""
    steps = _log_summaries(stepper, rows)
    steps["number"] = stepper.clusters["changed_step"][rows]
    steps["time"] = stepper.clusters["changed_time"][rows]
    return Records(stepper.settings, stepper.take_log(steps), [], emit=("summaries",))


def _log_summaries(stepper: Stepper, rows: Ints) -> Steps:
    steps, slots = np.zeros(len(rows), STEP), stepper.clusters["slot"][rows]
    steps["kind"] = REVIEW
    steps["row"] = rows
    steps["slot"] = slots
    steps["key"] = stepper.slots["key"][slots]
    steps["point"] = steps["position"] = NONE
    steps["number"] = stepper.key_table("keys")["steps"][steps["key"]] - 1
    steps["time"] = steps["clock"] = stepper.driver.keys["now"][slots]
    stepper.run(review_clusters, steps)
    return steps


def copy_as_model(stepper: Stepper, key: int | None) -> IncrementalDBSCAN:
    """Empty without a key. Step numbers as ids stay integers."""
    settings, driver = stepper.settings, stepper.driver
    model = IncrementalDBSCAN(settings.eps, settings.min_samples, settings.metric, p=settings.p)
    if key is not None:
        slots = stepper.slots_of(np.array([key]))
        points = driver.live_points(slots[slots != NONE])
        ids = (
            stepper.texts_of(points)[0].to_arrow().to_pylist()
            if settings.id
            else stepper.storage.view("live")["step"][points]
        )
        next_label = stepper.counters()["next_label"][key]
        snapshots.fill(model._clustering, driver.given(points), ids, driver.labels(points), next_label)
    return model
