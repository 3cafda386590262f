"""`update`, `push` and filling a model, beside re-running the `dbscan` package on both cores."""

import time
from collections.abc import Callable, Iterator
from statistics import geometric_mean, median
from typing import NamedTuple

import dbscan
import numpy as np
import sklearn.cluster

from benchmarks import exactness
from benchmarks.rows import Row
from benchmarks.timing import seconds
from benchmarks.workloads import WORKLOADS, Floats, Workload, available
from incdbscan import Changes, IncrementalDBSCAN, SlidingWindow

REPEATS = 3
Step = Callable[[Floats, int], Changes]


class Run(NamedTuple):
    """Seconds for `fill`, `load` and `rerun`; the rest is for each event."""

    fill: float
    load: float
    rerun: float
    update: float
    update_changes: float
    push: float
    push_changes: float
    tenth: float


def updater(model: IncrementalDBSCAN, window: int) -> Step:
    def step(rows: Floats, start: int) -> Changes:
        ids = np.arange(start, start + len(rows))
        return model.update(rows, ids, delete=ids - window)

    return step


def pusher(model: IncrementalDBSCAN, window: int) -> Step:
    sliding = SlidingWindow(model, size=window)
    return lambda rows, start: sliding.push(rows, np.arange(start, start + len(rows)))


def stream(step: Step, points: Floats, window: int, batch: int) -> tuple[float, float]:
    """Seconds and changes for each event after the first `window`."""
    began, changes = time.perf_counter(), 0
    for start in range(window, len(points), batch):
        changes += len(step(points[start : start + batch], start))
    return (time.perf_counter() - began) / (len(points) - window), changes / (len(points) - window)


def run_once(workload: Workload, points: Floats, checked: bool) -> Run:
    _, eps, min_samples, window, _ = workload
    fills, results, states = [], [], []
    for stepper, batch in ((updater, window // 100), (pusher, window // 100), (updater, window // 10)):
        model = IncrementalDBSCAN(eps, min_samples)
        fills.append(seconds(model.insert, points[:window]))
        results.append(stream(stepper(model, window), points, window, batch))
        # Label numbers follow the steps, so compare each point's cluster by its first member.
        _, firsts, clusters = np.unique(model.labels(), return_index=True, return_inverse=True)
        states.append((firsts[clusters], model.roles()))
    np.testing.assert_array_equal(states[1:], states[:-1])
    if checked:
        exactness.check(model)
    load = seconds(IncrementalDBSCAN.from_bytes, model.to_bytes())
    reruns = [seconds(dbscan.DBSCAN, points[-window:], eps=eps, min_samples=min_samples)]
    if reruns[0] < 0.5:  # its threads may have been asleep
        reruns.append(seconds(dbscan.DBSCAN, points[-window:], eps=eps, min_samples=min_samples))
    return Run(median(fills), load, min(reruns), *results[0], *results[1], results[2][0])


def measure() -> Iterator[Row]:
    runs = {}
    for name, workload, points in available():
        window = workload.window
        events = min(len(points) - window, window * 6 // 5) // (window // 10) * (window // 10)
        repeats = [run_once(workload, points[: window + events], repeat == 0) for repeat in range(REPEATS)]
        runs[name] = Run(*np.median(repeats, axis=0))
    yield from update_rows(runs)
    for name, run in runs.items():
        allowed = 1.5 * run.update + 50e-9 * max(run.push_changes - run.update_changes, 0)
        figure, detail = f"{run.push / run.update:.2f}× `update`", f"{run.push * 1e6:.2f} µs an event"
        yield Row(f"`push`, {name}", figure, f"≤ {allowed / run.update:.2f}×", run.push <= allowed, detail)
    tenths = geometric_mean(
        run.rerun / (WORKLOADS[name].window / 10) / run.tenth for name, run in runs.items()
    )
    yield Row("10% of the window at a time, geometric mean", f"{tenths:.1f}× the re-run", "≥ 2×", tenths >= 2)
    yield from fill_rows(runs)


def update_rows(runs: dict[str, Run]) -> Iterator[Row]:
    ratios = []
    for name, run in runs.items():
        rerun, target = run.rerun / (WORKLOADS[name].window / 100), WORKLOADS[name].target
        ratios.append(ratio := rerun / run.update)
        detail = f"{run.update * 1e6:.2f} µs an event against {rerun * 1e6:.0f}"
        yield Row(f"`update`, {name}", f"{ratio:.1f}× the re-run", f"≥ {target}×", ratio >= target, detail)
    mean = geometric_mean(ratios)
    yield Row(f"`update`, geometric mean of {len(ratios)}", f"{mean:.1f}× the re-run", "≥ 20×", mean >= 20)


def fill_rows(runs: dict[str, Run]) -> Iterator[Row]:
    for name, run in runs.items():
        ratio, detail = run.fill / run.rerun, f"{run.fill / WORKLOADS[name].window * 1e6:.2f} µs a point"
        yield Row(f"fill, {name}", f"{ratio:.1f}× the time of `dbscan`", "≤ 4×", ratio <= 4, detail)
    others = [run for name, run in runs.items() if name != "cover"]  # where `dbscan` is very slow
    for name in ("fill", "load"):
        mean = geometric_mean(getattr(run, name) / run.rerun for run in others)
        yield Row(
            f"{name}, geometric mean without cover", f"{mean:.2f}× the time of `dbscan`", "≤ 1×", mean <= 1
        )
    if "quakes" in runs:
        quakes = WORKLOADS["quakes"]
        peer = sklearn.cluster.DBSCAN(quakes.eps, min_samples=quakes.min_samples)
        ratio = seconds(peer.fit, quakes.points()[: quakes.window]) / runs["quakes"].fill
        yield Row("fill, quakes", f"{ratio:.0f}× scikit-learn", "≥ 10×", ratio >= 10)
