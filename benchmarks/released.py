"""This checkout beside version 0.1.0, which is taken from git. They take turns, each in its own process."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np

from benchmarks.rows import Row
from benchmarks.workloads import SEED, Floats, available

ROOT = Path(__file__).parents[1]
COMMIT, RELEASED = "b462aa1", ROOT / "build" / "released"
ROUNDS = 3


def speed_ups(points: Floats, *settings: object) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "points.npy"), points)
        command = [
            sys.executable,
            "-P",
            Path(__file__).with_name("released_worker.py"),
            path,
            *map(str, settings),
        ]
        rounds = [
            [
                json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(root)}))
                for root in (RELEASED, ROOT)
            ]
            for _ in range(ROUNDS)
        ]
    return {call: median(old[call] / new[call] for old, new in rounds) for call in rounds[0][0]}


def measure() -> Iterator[Row]:
    RELEASED.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "archive", COMMIT, "incdbscan"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=RELEASED, check=True)
    found = {
        name: speed_ups(points[: 2 * workload.window], workload.eps, workload.min_samples, workload.window)
        for name, workload, points in available()
    }
    for call in ("update", "push"):
        ratios = [each[call] for each in found.values()]
        mean, detail = geometric_mean(ratios), f"from {min(ratios):.2f}× to {max(ratios):.2f}×"
        yield Row(
            f"`{call}`, geometric mean of {len(ratios)}",
            f"{mean:.2f}× as fast",
            "≥ 1.3×",
            mean >= 1.3,
            detail,
        )
    name = next(iter(found))
    yield Row(
        f"`predict` of one row, {name}",
        f"{found[name]['predict']:.1f}× as fast",
        "≥ 2×",
        found[name]["predict"] >= 2,
    )
    for dimensions, eps in ((64, 8), (384, 24)):
        ratio = speed_ups(np.random.default_rng(SEED).normal(size=(30_000, dimensions)), eps, 5, 20_000)[
            "push"
        ]
        yield Row(f"`push`, isotropic in {dimensions}-D", f"{ratio:.2f}× as fast", "≥ 1×", ratio >= 1)
