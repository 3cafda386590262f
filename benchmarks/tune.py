"""How good suggested settings are, and what `tune` costs beside reading its file."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import incdbscan
from benchmarks.rows import Row
from benchmarks.shapes import SHAPES, agreement, best_agreement, shape
from consumers.event_file import open_events
from consumers.formats.source import Source
from incdbscan.stream import Fields

SEEDS = range(1_000, 1_020)  # none of which the method was shaped on
ROWS = 500_000


def measure() -> Iterator[Row]:
    for name in SHAPES:
        for dimensions in (2, 6):
            yield _quality(name, dimensions)
    yield _growth()


def _quality(name: str, dimensions: int) -> Row:
    ratios = np.array([_share_of_best(name, dimensions, seed) for seed in SEEDS])
    return Row(
        f"suggest on {name}, {dimensions}-D: ARI over that of the best eps",
        f"mean {ratios.mean():.1%}, worst {ratios.min():.1%}",
        "90%",
        met=bool(ratios.min() >= 0.9),
        detail=f"{np.count_nonzero(ratios >= 0.9)} of {len(ratios)} seeds reach it",
    )


def _share_of_best(name: str, dimensions: int, seed: int) -> float:
    X, groups = shape(name, dimensions, seed)
    X *= 10 ** np.random.default_rng(seed).uniform(-6, 6)
    found = incdbscan.suggest(X)
    reached = agreement(X, groups, found.eps, found.min_samples)
    return reached / max(reached, best_agreement(X, groups, found.min_samples))


def _growth() -> Row:
    (tune, read), (tune_tenfold, read_tenfold) = _seconds(ROWS), _seconds(10 * ROWS)
    return Row(
        "tune on ten times the rows: extra processor time over that of reading them",
        f"{(tune_tenfold - tune) / (read_tenfold - read):.1f}×",
        detail=f"tune {tune:.1f} s and {tune_tenfold:.1f} s; reading {read:.1f} s and {read_tenfold:.1f} s",
    )


def _seconds(rows: int) -> tuple[float, float]:
    """To tune a CSV file of moons, and only to read it."""
    X, _ = shape("moons", 2, seed=0, count=rows)
    with tempfile.TemporaryDirectory() as scratch:
        path = str(Path(scratch, "moons.csv"))
        pyarrow.csv.write_csv(pa.table({"x": X[:, 0], "y": X[:, 1]}), path)
        started = _processor_seconds()
        command = [sys.executable, "-m", "consumers.cli", "tune", path, "--features", "x,y"]
        subprocess.run(command, check=True, capture_output=True)
        tuned = _processor_seconds()
        with open_events(Source(path)) as table:
            list(table.events(Fields(("x", "y"))))
        return tuned - started, _processor_seconds() - tuned


def _processor_seconds() -> float:
    """Of this process and its finished children, on all cores."""
    return sum(os.times()[:4])
