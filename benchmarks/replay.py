"""`incdbscan replay` of a CSV file to JSON Lines, beside `push` on the same points.

Both run in this process after a warm-up, in turns, and the median of each is kept. The replay reads and sorts
the file, scores noise, raises alerts, and writes and syncs every record; `push` does none of that.
"""

import contextlib
import io
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.rows import DATA, Row
from benchmarks.timing import seconds
from consumers.cli.main import main
from consumers.demo import demo_events
from incdbscan import IncrementalDBSCAN, SlidingWindow
from incdbscan.stream import Settings

ROUNDS = 3
TARGET = 2.0
WINDOW = 100_000


class Workload(NamedTuple):
    name: str
    events: pd.DataFrame
    settings: Settings


def workloads() -> Iterator[Workload]:
    for name, metres in (("quakes", 2000), ("vessels", 100)):
        if (path := DATA / f"{name}.csv.gz").exists():
            settings = Settings(("lat", "lon"), metres, 10, "geo", window=WINDOW, time="time")
            yield Workload(name, pd.read_csv(path), settings)
    settings = Settings(("x", "y"), 0.06, 10, window=WINDOW, id="id", time="time")
    yield Workload("the demo stream, with string ids", demo_events(1_000_000).to_pandas(), settings)


def measure() -> Iterator[Row]:
    for workload in workloads():
        with tempfile.TemporaryDirectory() as folder:
            yield compare(workload, Path(folder))


def compare(workload: Workload, folder: Path) -> Row:
    name, events, settings = workload
    source, config, out = folder / "events.csv", folder / "config.toml", folder / "records.jsonl"
    events.to_csv(source, index=False)
    config.write_text(settings.to_toml())
    points = np.ascontiguousarray(events[list(settings.features)], np.float64)
    ids = events[settings.id].to_numpy(object) if settings.id else None

    def push() -> None:
        model = IncrementalDBSCAN(settings.eps, settings.min_samples, metric=settings.metric)
        SlidingWindow(model, size=WINDOW).push(points, ids)

    def replay() -> None:
        with contextlib.redirect_stderr(io.StringIO()):
            main(["replay", str(source), "--config", str(config), "--out", str(out)], standalone_mode=False)

    rounds = [(seconds(push), seconds(replay)) for _ in range(1 + ROUNDS)][1:]
    pushing, replaying = (statistics.median(times) / len(events) * 1e6 for times in zip(*rounds, strict=True))
    with out.open("rb") as lines:
        records = sum(1 for _ in lines)
    return Row(
        f"`replay` of {name}",
        f"{replaying / pushing:.1f}× `push`",
        f"within {TARGET:.0f}×",
        replaying <= TARGET * pushing,
        f"{replaying:.2f} against {pushing:.2f} µs an event; {len(events):,} events, {records:,} records",
    )
