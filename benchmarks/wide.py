"""Embeddings beside a bare matrix product, and `auto` beside each index from 2 to 384 dimensions."""

from collections.abc import Iterator

import numpy as np

from benchmarks import exactness, utterances
from benchmarks.engine import pusher, stream, updater
from benchmarks.rows import Row
from benchmarks.timing import seconds
from benchmarks.workloads import SEED, Floats, embeddings
from incdbscan import IncrementalDBSCAN

WINDOW, BATCH = 20_000, 200
HOPELESS = 0.0004  # seconds a point; a slower index stops filling there, which only flatters it


def beside_the_product(repeats: int = 3) -> Row:
    points, ours, bare = embeddings(WINDOW + 4000), [], []
    singles = points.astype(np.float32)
    for _ in range(repeats):
        model = IncrementalDBSCAN(0.2, 5, "cosine")
        model.insert(points[:WINDOW])
        ours.append(stream(updater(model, WINDOW), points, WINDOW, BATCH)[0])
        batches = np.split(singles[WINDOW:], 4000 // BATCH)
        bare.append(sum(seconds(np.matmul, batch, singles[:WINDOW].T) for batch in batches) / 4000)
    exactness.check(model)
    ratio = np.median(ours) / np.median(bare)
    detail = f"{np.median(ours) * 1e6:.0f} µs an event against {np.median(bare) * 1e6:.0f}"
    return Row("384-D cosine, window 20,000", f"{ratio:.2f}× the bare product", "≤ 2×", ratio <= 2, detail)


def clumps(dimensions: int, spanned: int) -> tuple[Floats, float]:
    """A hundred Gaussian clumps in a subspace, and an eps at which half of the points are core."""
    rng, count = np.random.default_rng(SEED), WINDOW + 2000
    flat = rng.normal(size=(100, spanned))[rng.integers(0, 100, count)] * 2 + rng.normal(
        size=(count, spanned)
    )
    tenth_nearest = [np.partition(np.linalg.norm(flat[:WINDOW] - x, axis=1), 9)[9] for x in flat[:51]]
    return flat @ np.linalg.qr(rng.normal(size=(dimensions, spanned)))[0].T, float(np.median(tenth_nearest))


def event_seconds(points: Floats, eps: float, index: str) -> float:
    model = IncrementalDBSCAN(eps, 10, index=index)
    for start in range(0, WINDOW, 500):
        if (fill := seconds(model.insert, points[start : start + 500]) / 500) > HOPELESS and index != "auto":
            return fill
    return stream(pusher(model, WINDOW), points, WINDOW, BATCH)[0]


def after_a_shift() -> Row:
    """A feature jumps so far that float32 cannot hold both sides around one origin."""
    points = np.random.default_rng(SEED).normal(size=(3 * WINDOW, 64))
    times = []
    for shift in (0, 1e4):
        points[WINDOW:, 0] += shift
        model = IncrementalDBSCAN(8, 5)
        model.insert(points[:WINDOW])
        times.append(stream(pusher(model, WINDOW), points, WINDOW, BATCH)[0])
    detail = f"{times[1] * 1e6:.0f} µs an event against {times[0] * 1e6:.0f}"
    return Row("64-D, one feature shifts by 10⁴", f"{times[1] / times[0]:.2f}× no shift", detail=detail)


def measure() -> Iterator[Row]:
    yield from utterances.measure()
    yield beside_the_product()
    yield after_a_shift()
    for dimensions, spanned in (
        (2, 2),
        (5, 5),
        (8, 8),
        (12, 12),
        (20, 20),
        (64, 64),
        (64, 3),
        (384, 384),
        (384, 6),
    ):
        points, eps = clumps(dimensions, spanned)
        indexes = ("auto", "rtree", "brute", "libspatialindex")[: 4 if dimensions <= 5 else 3]
        times = {index: event_seconds(points, eps, index) for index in indexes}
        ratio = times["auto"] / min(times[index] for index in indexes[1:])
        detail = ", ".join(f"{index} {time * 1e6:.0f} µs" for index, time in times.items())
        name = f"`auto`, {dimensions}-D" + (f" spanning {spanned}" if spanned < dimensions else "")
        yield Row(name, f"{ratio:.2f}× the best index", "≤ 1.5×", ratio <= 1.5, detail)
