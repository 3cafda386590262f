"""Shapes that break engines: ten times the points may cost 25 times the time."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator

from benchmarks import exactness
from benchmarks.rows import Row
from benchmarks.timing import seconds
from benchmarks.workloads import SEED, Floats
from incdbscan import IncrementalDBSCAN, SlidingWindow

SIZES = (10_000, 100_000, 1_000_000)
Job = Callable[[int], tuple[float, IncrementalDBSCAN]]


def two_lines(rng: Generator, count: int, angle: float) -> Floats:
    lines = np.column_stack([rng.random(count) * 2, rng.integers(0, 2, count) * 1.0001])
    return lines @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]


def sliding(draw: Callable[[Generator, int], Floats]) -> Job:
    """Fill a window point by point, and turn it once."""

    def job(size: int) -> tuple[float, IncrementalDBSCAN]:
        window = SlidingWindow(IncrementalDBSCAN(1, 5), size)
        return seconds(window.push, draw(np.random.default_rng(SEED), 2 * size)), window.model

    return job


def bridged(play: Callable[[IncrementalDBSCAN, int], None], closed: bool = False) -> Job:
    """Two chains with a gap at 0, which id -1 bridges; if `closed`, their far ends meet as well."""

    def job(size: int) -> tuple[float, IncrementalDBSCAN]:
        along, model = 0.75 + np.arange(size // 2) * 0.5, IncrementalDBSCAN(1, 2)
        along, radius = np.concatenate([along, -along]), along[-1] / np.pi
        bent = np.column_stack([np.sin(along / radius), 1 - np.cos(along / radius)]) * radius
        model.insert(bent if closed else np.column_stack([along, along * 0]))
        model.insert_one((0, 0), -1)
        return seconds(play, model, size), model

    return job


def keep_moving(model: IncrementalDBSCAN, size: int) -> None:
    for step in range(size // 100):
        model.insert_one((0, 0.6 if step % 2 else -0.6), -1)


def come_and_go(model: IncrementalDBSCAN, size: int) -> None:
    for _ in range(10):
        model.delete_one(-1)
        model.insert_one((0, 0), -1)


def open_each_side(model: IncrementalDBSCAN, size: int) -> None:
    """Each cut falls on the spanning tree, and is mended the long way round."""
    far_ends = [size // 2 - 2, size // 2 - 1, size - 2, size - 1]
    for ids in [[-1], far_ends] * 5:
        points = model.points(ids)
        model.delete(ids)
        model.insert(points, ids)


JOBS = {
    "copies of one point": sliding(lambda rng, count: np.ones((count, 2))),
    "everything within eps": sliding(lambda rng, count: rng.random((count, 2)) * 0.7),
    "all noise": sliding(lambda rng, count: rng.random((count, 2)) * count),
    "sorted input": sliding(lambda rng, count: np.arange(count)[:, None] * [0.2, 0.1]),
    "two dense lines just over eps apart": sliding(lambda rng, count: two_lines(rng, count, 0)),
    "the same, diagonal": sliding(lambda rng, count: two_lines(rng, count, np.pi / 4)),
    "a bridge that moves, once for 100 points": bridged(keep_moving),
    "a bridge deleted and inserted 10 times": bridged(come_and_go),
    "a thin ring opened on opposite sides in turn, 10 times": bridged(open_each_side, closed=True),
}


def measure() -> Iterator[Row]:
    for name, job in JOBS.items():
        exactness.check(job(SIZES[0])[1])
        times = np.array([job(size)[0] for size in SIZES])
        worst, detail = max(times[1:] / times[:-1]), ", ".join(f"{time * 1e3:,.0f} ms" for time in times)
        yield Row(name, f"{worst:.1f}× for ten times the points", "≤ 25×", worst <= 25, detail)
