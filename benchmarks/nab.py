"""The score of the Numenta Anomaly Benchmark, with its standard profile."""

import json
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.rows import DATA
from incdbscan import Floats, Ints

FALSE_WEIGHT = 0.11
PROBATION_SHARE, LONGEST_PROBATION = 0.15, 750


class Series(NamedTuple):
    name: str
    readings: pd.DataFrame
    incidents: list[tuple[int, int]]  # first and last row


class Tally(NamedTuple):
    earned: float  # 2 for an incident that is caught in its first row
    incidents: int
    caught: int
    false: int


def corpus() -> Iterator[Series]:
    windows = json.loads((DATA / "nab" / "combined_windows.json").read_text())
    for name, readings in pd.read_parquet(DATA / "nab" / "all.parquet").groupby("series"):
        rows = [
            [int((readings.timestamp == pd.Timestamp(end)).argmax()) for end in ends]
            for ends in windows[name]
        ]
        yield Series(str(name), readings[["timestamp", "value"]], [(first, last) for first, last in rows])


def tally(series: Series, detections: Ints) -> Tally:
    """Only an incident's first detection counts. A false one costs less just after an incident."""
    rows = np.unique(
        detections[detections >= min(int(PROBATION_SHARE * len(series.readings)), LONGEST_PROBATION)]
    )
    costs, inside, gains = np.full(len(rows), -1.0), np.zeros(len(rows), np.bool_), []
    for first, last in series.incidents:
        hits, after = (first <= rows) & (rows <= last), rows > last
        costs[after] = _sigmoid((rows[after] - last) / max(last - first, 1))
        inside |= hits
        if hits.any():
            gains.append(1 + _sigmoid((rows[hits][0] - last - 1) / (last - first + 1)) / _sigmoid(-1.0))
    earned = sum(gains) + FALSE_WEIGHT * costs[~inside].sum()
    return Tally(float(earned), len(series.incidents), len(gains), int((~inside).sum()))


def _sigmoid(position: Floats | float) -> Floats:
    return np.where(np.greater(position, 3), -1.0, -np.tanh(2.5 * position))
