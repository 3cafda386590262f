"""A stream's live points and clusters, as Arrow tables and as a model."""

import numpy as np
import pyarrow as pa

from incdbscan.engine import snapshots
from incdbscan.engine.arrays import Ints
from incdbscan.engine.kernels.containers import NONE
from incdbscan.engine.kernels.state import CORE
from incdbscan.engine.summaries import summary_columns
from incdbscan.model import IncrementalDBSCAN
from incdbscan.stream.encoding import words
from incdbscan.stream.kernels.state import NO_TIME
from incdbscan.stream.records import ROLES, TIME
from incdbscan.stream.stepper import Stepper
from incdbscan.stream.texts import TEXT

MOST_NAMED_VALUES = 32


def points_table(stepper: Stepper) -> pa.Table:
    driver, points = stepper.driver, stepper.driver.live_points(stepper.slots_by_name(holding=False))
    live, coordinates = stepper.storage.view("live")[points], driver.given(points)
    columns = _key_column(stepper, live["key"]) | {
        "id": stepper.ids_of(points).to_arrow(),
        "label": driver.labels(points),
        "role": words(driver.field("role", points), ROLES).cast(TEXT),
        "step": pa.array(live["step"], mask=live["step"] < 0),
    }
    if stepper.settings.timed:
        times = driver.times(points)
        columns["time"] = pa.array(times, TIME, mask=times == NO_TIME)
    offsets = np.arange(len(points) + 1) * coordinates.shape[1]
    return pa.table(columns | {"point": pa.LargeListArray.from_arrays(offsets, coordinates.ravel())})


def clusters_table(stepper: Stepper) -> pa.Table:
    driver, slots = stepper.driver, stepper.slots_by_name(holding=False)
    points, keys = driver.live_points(slots), stepper.slots["key"][slots]
    labels, ranks = driver.labels(points), np.repeat(np.arange(len(keys)), driver.keys["size"][slots])
    label_limit, names = labels.max(initial=0) + 1, stepper.settings.value_names(stepper.widths)
    coordinates = driver.given(points)[:, -len(names) :].reshape(-1, len(names))  # those of the newest lag
    codes = np.where(labels < 0, labels, ranks * label_limit + labels)
    codes, sizes, cores, centroids, bounds = summary_columns(
        coordinates, codes, driver.field("role", points) == CORE, stepper.metric
    )
    owners = keys[codes // label_limit]
    columns = _key_column(stepper, owners) | {"label": codes % label_limit, "size": sizes, "cores": cores}
    if len(names) <= MOST_NAMED_VALUES:
        divisors = stepper.divisors(owners) if len(owners) else np.ones(len(names))
        extents = (bounds * divisors[..., None, :]).transpose(2, 0, 1)
        columns["centroid"] = pa.StructArray.from_arrays(list((centroids * divisors).T), names)
        pairs = [pa.FixedSizeListArray.from_arrays(extent.ravel(), 2) for extent in extents]
        columns["bounds"] = pa.StructArray.from_arrays(pairs, names)
    return pa.table(columns)


def copy_as_model(stepper: Stepper, key: int | None) -> IncrementalDBSCAN:
    """Empty without a key. Step numbers as ids stay integers."""
    settings, driver = stepper.settings, stepper.driver
    model = IncrementalDBSCAN(settings.eps, settings.min_samples, settings.metric, p=settings.p)
    if key is not None:
        slots = stepper.slots_of(np.array([key]))
        points = driver.live_points(slots[slots != NONE])
        ids = (
            stepper.ids_of(points).to_arrow().to_pylist()
            if settings.id
            else stepper.storage.view("live")["step"][points]
        )
        snapshots.fill(
            model._clustering,
            driver.given(points),
            ids,
            driver.labels(points),
            stepper.counters()["next_label"][key],
        )
    return model


def _key_column(stepper: Stepper, keys: Ints) -> dict[str, pa.Array]:
    return {"key": stepper.key_names().to_arrow().take(keys)} if stepper.settings.key else {}
