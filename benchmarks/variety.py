"""One stream of blobs used in many ways, with the mean, the 99th percentile and the slowest call."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import exactness
from benchmarks.rows import Row
from benchmarks.timing import seconds
from benchmarks.workloads import SEED, blobs
from incdbscan import IncrementalDBSCAN, SlidingWindow

WINDOW, LARGEST_WINDOW = 100_000, 10_000_000
LARGEST_CHECKED = 100_000


def describe(name: str, calls: list[float], rows: int, unit: str = "an event") -> Row:
    spread = (
        f"calls of {rows:,}: p99 {np.percentile(calls, 99) * 1e3:,.2f} ms, slowest {max(calls) * 1e3:,.1f} ms"
    )
    return Row(name, f"{np.mean(calls) / rows * 1e6:.2f} µs {unit}", detail=spread)


def pushed(name: str, size: int = WINDOW, batch: int = 1000, ids: str = "counted", **settings: Any) -> Row:
    """Push from empty, so that growth is timed too. The mean is over all of it."""
    rng, count = np.random.default_rng(SEED + 7), size + (WINDOW if batch < 100 else 3 * WINDOW)
    points, times = (
        blobs(rng, count, 2) * np.sqrt(size / WINDOW),
        np.arange(count) + rng.integers(0, 100, count),
    )
    if settings.get("metric") in ("geo", "haversine"):
        points *= 0.01 if settings["metric"] == "geo" else 1e-4
    elif settings.get("metric") == "cosine":
        points = np.column_stack([points, np.full(count, 1000)])
    names = rng.integers(0, size // 2, count) if ids == "moving" else np.arange(count)
    names = names.astype(str).astype(object) if ids == "strings" else names
    extent = {"duration" if settings.pop("timed", False) else "size": size}
    scores = settings.pop("scores", False)
    window = SlidingWindow(IncrementalDBSCAN(**{"eps": 0.2, "min_samples": 10} | settings), **extent)
    cuts = (slice(start, start + batch) for start in range(0, count, batch))
    calls = [seconds(window.push, points[cut], names[cut], times[cut], scores=scores) for cut in cuts]
    if size <= LARGEST_CHECKED and settings.get("metric") != "cosine":  # scikit-learn has no tree for cosine
        exactness.check(window.model)
    row = describe(name, calls, batch)
    if size == LARGEST_WINDOW:
        return row._replace(target="slowest ≤ 10× p99", met=bool(max(calls) <= 10 * np.percentile(calls, 99)))
    return row


def on_a_full_model() -> Iterator[Row]:
    rng = np.random.default_rng(SEED + 7)
    points, model = blobs(rng, 2 * WINDOW, 2), IncrementalDBSCAN(0.2, 10)
    ids = np.split(rng.permutation(model.insert(points[:WINDOW]).inserted), 100)
    for query in (model.predict, model.outlier_scores):
        calls = [seconds(query, batch) for batch in np.split(points[WINDOW:], 100)]
        yield describe(f"`{query.__name__}`", calls, 1000, "a row")
    for read in (model.labels, model.neighbour_counts):
        yield describe(f"`{read.__name__}`", [seconds(read, batch) for batch in ids], 1000, "a row")
    yield describe("`clusters`", [seconds(model.clusters) for _ in range(5)], WINDOW, "a point")
    with tempfile.TemporaryDirectory() as folder:
        for name, action in (("save", model.save), ("load", model.load)):
            calls = [seconds(action, Path(folder, "model")) for _ in range(5)]
            yield describe(f"`{name}`", calls, WINDOW, "a point")
    yield describe("deletes in random order", [seconds(model.delete, batch) for batch in ids], 1000)


def members_of_each(clusters: int) -> Row:
    model = IncrementalDBSCAN(1, 2)
    model.insert(np.repeat(np.arange(clusters) * 5.0, 3)[:, None])
    calls = [seconds(model.members, label) for label in model.clusters()]
    return describe(f"`members` of each of {clusters:,} clusters", calls, 1, "a cluster")


def measure() -> Iterator[Row]:
    yield pushed("`push`: blobs, window 100,000")
    for size in (1000, LARGEST_WINDOW):
        yield pushed(f"window {size:,}", size=size)
    for batch in (1, 10, 100_000):
        yield pushed(f"batches of {batch:,}", batch=batch)
    for metric, eps in {
        "manhattan": 0.25,
        "chebyshev": 0.18,
        "cosine": 2e-8,
        "haversine": 2e-5,
        "geo": 222,
    }.items():
        yield pushed(metric, metric=metric, eps=eps)
    for p in (3, 1.5):
        yield pushed(f"minkowski, p = {p}", metric="minkowski", p=p)
    yield pushed("string ids", ids="strings")
    yield pushed("moves", ids="moving")
    yield pushed("time window, out of order", timed=True)
    yield pushed("with scores", scores=True)
    yield pushed("`min_samples` 2", min_samples=2, eps=0.09)
    yield pushed("`min_samples` 400", min_samples=400, eps=1.26)
    yield from on_a_full_model()
    yield from map(members_of_each, (2000, 200_000))
