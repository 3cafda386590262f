"""Calls about one row, beside an event in a large `push`."""

from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.rows import Row
from benchmarks.timing import seconds
from benchmarks.workloads import Floats, Workload, available
from incdbscan import IncrementalDBSCAN, SlidingWindow

ROUNDS, EVENTS = 5, 20_000
WORKLOADS = ("quakes", "vessels", "blobs-3d")


def large_push(model: IncrementalDBSCAN, rows: Floats, ids: list[int]) -> None:
    SlidingWindow(model, size=len(model)).push(rows, np.array(ids))


def insert_and_delete(model: IncrementalDBSCAN, rows: Floats, ids: list[int]) -> None:
    window = len(model)
    for row, id in zip(rows, ids, strict=True):
        model.insert_one(row, id)
        model.delete_one(id - window)


def reading_the_changes(model: IncrementalDBSCAN, rows: Floats, ids: list[int]) -> None:
    window = len(model)
    for row, id in zip(rows, ids, strict=True):
        for changes in (model.insert_one(row, id), model.delete_one(id - window)):
            list(changes)


def single_push(model: IncrementalDBSCAN, rows: Floats, ids: list[int]) -> None:
    window = SlidingWindow(model, size=len(model))
    for row, id in zip(rows[:, None], ids, strict=True):
        window.push(row, [id])


def single_predict(model: IncrementalDBSCAN, rows: Floats, _: list[int]) -> None:
    for row in rows[:, None]:
        model.predict(row)


CALLS = {
    "`insert_one` and `delete_one`": (insert_and_delete, 4),
    "the same, and iterating over their changes": (reading_the_changes, None),
    "`push` of one row": (single_push, 3),
    "`predict` of one row": (single_predict, None),
}


def microseconds(call: Callable[..., None], workload: Workload, points: Floats) -> float:
    model, window = IncrementalDBSCAN(workload.eps, workload.min_samples), workload.window
    model.insert(points[:window])
    return (
        seconds(call, model, points[window : window + EVENTS], list(range(window, window + EVENTS)))
        / EVENTS
        * 1e6
    )


def measure() -> Iterator[Row]:
    calls = [large_push, *(call for call, _ in CALLS.values())]
    for name, workload, points in (each for each in available() if each[0] in WORKLOADS):
        rounds = [[microseconds(call, workload, points) for call in calls] for _ in range(ROUNDS)]
        batch, *singles = np.median(rounds, axis=0)
        for (title, (_, target)), own in zip(CALLS.items(), singles, strict=True):
            verdict = (f"within {target}×", own <= target * batch) if target else ("", None)
            yield Row(
                f"{title}, {name}",
                f"{own / batch:.1f}× an event in a batch",
                *verdict,
                f"{own:.1f} against {batch:.1f} µs",
            )
