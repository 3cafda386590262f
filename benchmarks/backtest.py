"""`incdbscan backtest` of several settings, beside a replay of each with no output.

All run in this process after a warm-up, in turns, and the median of each is kept. "One core" pins the
process, for the replays too; "two cores" gives both sides two. Pinning needs Linux.
"""

import contextlib
import io
import itertools
import os
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.rows import DATA, Row
from benchmarks.timing import seconds
from consumers.cli.main import main

ROUNDS = 3
TARGETS = {1: 1.0, 2: 1.6}


class Workload(NamedTuple):
    file: str
    options: str
    eps: list[str]
    windows: list[str]


WORKLOADS = [
    Workload(
        "quakes.csv.gz",
        "--features lat,lon --metric geo --min-samples 10 --time time",
        ["1km", "2km", "4km"],
        ["20000", "100000"],
    ),
    Workload(
        "shuttle.parquet",
        "--features x0,x1,x2,x3,x4,x5,x6,x7,x8 --scale standard --min-samples 30",
        ["1.5", "2", "3"],
        ["300", "3000"],
    ),
]


def measure() -> Iterator[Row]:
    for workload, cores in itertools.product(WORKLOADS, TARGETS):
        if (DATA / workload.file).exists():
            with pinned(cores):
                yield compare(workload, cores)


def compare(workload: Workload, cores: int) -> Row:
    common = [str(DATA / workload.file), *workload.options.split()]
    settings = list(itertools.product(workload.eps, workload.windows))
    sweep = partial(
        quietly, "backtest", *common, "--eps", ",".join(workload.eps), "--window", ",".join(workload.windows)
    )

    def replays() -> None:
        for eps, window in settings:
            quietly("replay", *common, "--eps", eps, "--window", window, "--emit", "none")

    rounds = [(seconds(replays), seconds(sweep)) for _ in range(1 + ROUNDS)][1:]
    replaying, sweeping = map(statistics.median, zip(*rounds, strict=True))
    return Row(
        f"`backtest` of {workload.file.split('.')[0]}, {'one core' if cores == 1 else 'two cores'}",
        f"{replaying / sweeping:.2f}× the speed of {len(settings)} replays",
        f"at least {TARGETS[cores]}×",
        replaying >= TARGETS[cores] * sweeping,
        f"{sweeping:.2f} against {replaying:.2f} s",
    )


def quietly(*arguments: str) -> None:
    with (
        contextlib.redirect_stderr(io.StringIO()),
        contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())),
    ):
        main(list(arguments), standalone_mode=False)


@contextlib.contextmanager
def pinned(cores: int) -> Iterator[None]:
    """Every thread of the process, since each has an affinity of its own."""

    def pin(allowed: set[int]) -> None:
        for thread in Path("/proc/self/task").iterdir():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), allowed)

    before = os.sched_getaffinity(0)
    pin(set(sorted(before)[:cores]))
    try:
        yield
    finally:
        pin(before)
