"""Moons, rings and blobs with known groups, among stray points; and labelled sets from a file."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

import incdbscan

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

SHAPES = ("moons", "rings", "blobs")
STRAY_SHARE = 0.05


def shape(name: str, dimensions: int, seed: int, count: int = 2_000) -> tuple[Floats, Ints]:
    """Shuffled points and their groups, -1 for a stray. Moons and rings lie in a random plane."""
    random = np.random.default_rng(seed)
    strays = round(count * STRAY_SHARE)
    if name == "blobs":
        centres, spread = int(random.integers(3, 7)), random.uniform(0.4, 1.0)
        X, groups = make_blobs(
            count - strays, dimensions, centers=centres, cluster_std=spread, random_state=seed
        )
    else:
        make = make_moons if name == "moons" else partial(make_circles, factor=0.5)
        X, groups = make(count - strays, shuffle=False)
        X = np.pad(X, [(0, 0), (0, dimensions - 2)])
        X += random.normal(0, random.uniform(0.03, 0.06), X.shape)
        if dimensions > 2:
            X = X @ np.linalg.qr(random.normal(size=(dimensions, dimensions)))[0]
    margin = 0.1 * np.ptp(X, axis=0)
    X = np.concatenate(
        [X, random.uniform(X.min(axis=0) - margin, X.max(axis=0) + margin, (strays, dimensions))]
    )
    order = random.permutation(count)
    return X[order], np.concatenate([groups, np.full(strays, -1)])[order]


def labelled_sets(path: Path) -> Iterator[tuple[Floats, Ints]]:
    for _, rows in pd.read_parquet(path).groupby("set"):
        yield rows[["x", "y", "z"]].dropna(axis=1).to_numpy(), pd.factorize(rows["truth"])[0]


def agreement(X: Floats, groups: Ints, eps: float, min_samples: int) -> float:
    """The adjusted Rand index of scikit-learn's DBSCAN, with noise as one more group."""
    return float(adjusted_rand_score(groups, DBSCAN(eps, min_samples=min_samples).fit_predict(X)))


def best_agreement(X: Floats, groups: Ints, min_samples: int, tries: int = 60) -> float:
    """That of the best eps in hindsight."""
    extent = np.ptp(X, axis=0).max()
    best = 0.0
    for eps in extent * np.geomspace(0.005, 0.3, tries):
        model = incdbscan.IncrementalDBSCAN(eps, min_samples)  # the same clusters, many times sooner
        best = max(best, adjusted_rand_score(groups, model.labels(model.insert(X).inserted)))
    return best
