"""A small history with known incidents, and the commands to run on it."""

import csv
import json

import numpy as np
from click.testing import CliRunner

from consumers.cli.main import main

START, MINUTE = np.datetime64("2024-01-01T00:00"), np.timedelta64(1, "m")
EVENTS = 2000
INCIDENTS = [(600, 610), (1100, 1110), (1700, 1710)]
OPTIONS = ["--features", "x,y", "--time", "time", "--id", "id"]


def write_history(path, seed=0, header="id,time,x,y,site,anomaly"):
    """An event a minute around the origin, and far strays during the incidents."""
    rng = np.random.default_rng(seed)
    points, marked = rng.normal(size=(EVENTS, 2)), np.zeros(EVENTS, int)
    for start, end in INCIDENTS:
        points[start:end] = rng.uniform(10, 100, (end - start, 2))
        marked[start:end] = 1
    rows = (
        f"e{row},{START + row * MINUTE},{x},{y},{'ab'[row % 2]},{marked[row]}"
        for row, (x, y) in enumerate(points)
    )
    path.write_text("\n".join([header, *rows]))
    return path


def invoke(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def backtest(*arguments):
    """The rows of `--out`, without the speed, which differs from run to run."""
    rows = map(json.loads, invoke("backtest", *arguments, "--out", "-").stdout.splitlines())
    return [{name: value for name, value in row.items() if name != "events_per_second"} for row in rows]


def replay(*arguments):
    return [json.loads(line) for line in invoke("replay", *arguments).stdout.splitlines()]


def csv_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))
