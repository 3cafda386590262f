"""Size, centre, extent, example and age of each of a model's clusters."""

from typing import NamedTuple

import numpy as np

from incdbscan.engine.arrays import Floats, Ints
from incdbscan.engine.clustering import Clustering
from incdbscan.engine.driver import Driver

UNKNOWN_AGE = -1
UNKNOWN_BIRTH = 1 << 62


class Cluster(NamedTuple):
    """`bounds` has the lowest coordinates in row 0 and the highest in row 1.

    On a sphere, longitudes run east from row 0 to row 1, so across the date line the first is the greater.
    """

    size: int
    cores: int
    centroid: Floats
    bounds: Floats
    example: int | str  # the id of the core nearest the centroid
    age: int | None  # the points that have arrived since its label opened; None if that was not saved


def summarise(clustering: Clustering) -> dict[int, Cluster]:
    driver = clustering.driver
    figures, examples = driver.summarise(components := driver.clusters())
    labels, sizes, cores = (
        driver.components[name][components].tolist() for name in ("label", "size", "cores")
    )
    known = [None if age == UNKNOWN_AGE else age for age in ages(driver).tolist()]
    clusters = map(
        Cluster, sizes, cores, figures[:, 0], figures[:, 1:], clustering.ids_of(examples).tolist(), known
    )
    return dict(zip(labels, clusters, strict=True))


def ages(driver: Driver) -> Ints:
    """By label."""
    return np.maximum(
        driver.engine.point_table.arrivals - driver.components["born"][driver.clusters()], UNKNOWN_AGE
    )


def births(driver: Driver, ages: Ints) -> Ints:
    return np.where(ages == UNKNOWN_AGE, UNKNOWN_BIRTH, driver.engine.point_table.arrivals - ages)
