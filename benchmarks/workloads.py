"""The twelve workloads. BENCHMARK_SEED picks other random inputs, and another stretch of the real ones."""

import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

from benchmarks.rows import DATA

Floats = NDArray[np.float64]

SEED = int(os.environ.get("BENCHMARK_SEED", "0"))
KILOMETRES_A_DEGREE = 111.195


class Workload(NamedTuple):
    draw: Callable[[Generator], Floats]
    eps: float
    min_samples: int
    window: int
    target: int  # how many times as fast as the re-run `update` is to be

    def points(self) -> Floats:
        return np.ascontiguousarray(self.draw(np.random.default_rng(SEED))[SEED * 1009 % 20_000 :])


def projected(name: str) -> Floats:
    table = pd.read_csv(DATA / name, usecols=["lat", "lon"])
    eastings = table.lon * np.cos(np.radians(table.lat.mean()))
    return np.column_stack([eastings, table.lat]) * KILOMETRES_A_DEGREE


def standardised(name: str) -> Floats:
    points = pd.read_parquet(DATA / name).drop(columns="anomaly").to_numpy(float)
    return (points - points.mean(axis=0)) / points.std(axis=0)


def blobs(rng: Generator, count: int, dimensions: int) -> Floats:
    """Thirty Gaussian blobs in a cube of side 100, with 5% of the points strewn over it."""
    centres = rng.random((30, dimensions)) * 100
    points = centres[rng.integers(0, 30, count)] + rng.normal(size=(count, dimensions)) * 1.5
    strays = rng.random(count) < 0.05
    points[strays] = rng.random((strays.sum(), dimensions)) * 100
    return points


def uniform(rng: Generator, window: int, neighbours: float) -> Floats:
    """A square in which a full window gives each point so many neighbours within 1."""
    return rng.random((window * 5 // 2, 2)) * np.sqrt(window * np.pi / neighbours)


def ring(rng: Generator, window: int) -> Floats:
    angles = rng.random(window * 5 // 2) * 2 * np.pi
    return np.column_stack([np.cos(angles), np.sin(angles)]) * window / (24 * np.pi)


def embeddings(count: int) -> Floats:
    """Unit vectors in 384 dimensions, around 500 topics that range from tight to loose."""
    rng = np.random.default_rng(SEED)
    topics = rng.integers(0, 500, count)
    points = rng.normal(size=(500, 384))[topics] + rng.normal(size=(count, 384)) * rng.uniform(
        0.3, 0.7, (count, 1)
    )
    return points / np.linalg.norm(points, axis=1, keepdims=True)


WORKLOADS = {
    "quakes": Workload(lambda rng: projected("quakes.csv.gz"), 2.0, 10, 100_000, 20),
    "vessels": Workload(lambda rng: projected("vessels.csv.gz"), 0.1, 10, 100_000, 20),
    "shuttle": Workload(lambda rng: standardised("shuttle.parquet"), 0.3, 10, 20_000, 20),
    "cover": Workload(lambda rng: standardised("cover.parquet"), 1.0, 10, 50_000, 60),
    "blobs-2d": Workload(lambda rng: blobs(rng, 250_000, 2), 0.2, 10, 100_000, 15),
    "blobs-3d": Workload(lambda rng: blobs(rng, 250_000, 3), 0.7, 10, 100_000, 12),
    "dense": Workload(lambda rng: uniform(rng, 100_000, 500), 1.0, 10, 100_000, 20),
    "giant": Workload(lambda rng: uniform(rng, 100_000, 13), 1.0, 5, 100_000, 15),
    "ring": Workload(lambda rng: ring(rng, 100_000), 1.0, 5, 100_000, 15),
    "percolation": Workload(lambda rng: uniform(rng, 100_000, 5.7), 1.0, 5, 100_000, 5),
    "blobs-1m": Workload(lambda rng: blobs(rng, 2_500_000, 2), 0.063, 10, 1_000_000, 10),
    "giant-1m": Workload(lambda rng: uniform(rng, 1_000_000, 13), 1.0, 5, 1_000_000, 8),
}


def available() -> Iterator[tuple[str, Workload, Floats]]:
    for name, workload in WORKLOADS.items():
        try:
            yield name, workload, workload.points()
        except FileNotFoundError as error:
            print(f"Skipping {name}: {error.filename} is absent.\n")
