"""How well the alerts find labelled anomalies in public data, beside River's detectors. Needs `river`.

Ours is the winner of `incdbscan backtest`. A River detector scores each event and then learns it, and gets
the threshold with the best F1 on the same earlier 70% of the events. All are judged on the later 30%.
"""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from river import anomaly, neighbors, preprocessing
from sklearn import metrics

from benchmarks.backtest import quietly
from benchmarks.rows import DATA, Row

SPLIT = 0.7
WARM_UP = 300
LOF_EVENTS = 4000  # at about 100 events a second, the whole file would take minutes for each setting
SHUTTLE = [f"x{index}" for index in range(9)]
SHUTTLE_SWEEP = "--scale standard --eps 1.5,2,3 --min-samples 30 --window 300,3000 --truth anomaly"


def measure() -> Iterator[Row]:
    if (DATA / "shuttle.parquet").exists():
        yield from shuttle(pd.read_parquet(DATA / "shuttle.parquet"))


def shuttle(events: pd.DataFrame) -> Iterator[Row]:
    rows = shuttle_sweep(events)
    for figure, target in (("f1", 0.9), ("auc", 0.99)):
        best = max(row[figure] for row in rows)
        yield Row(f"shuttle, best {figure.upper()} of the sweep", f"{best:.3f}", f"{target}", best >= target)
    yield winner("shuttle", rows[0])
    for window in (250, 1000, 3000):
        trees = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(window_size=window, seed=0)
        yield peer(f"shuttle, HalfSpaceTrees, window {window}", trees, events)
    first = events[:LOF_EVENTS]
    yield winner(f"shuttle's first {LOF_EVENTS:,}", shuttle_sweep(first)[0])
    for nearest, window in ((10, 1000), (30, 300)):
        search = neighbors.LazySearch(window_size=window)
        factor = preprocessing.StandardScaler() | anomaly.LocalOutlierFactor(nearest, search)
        yield peer(f"the same, LocalOutlierFactor, {nearest} neighbours, window {window}", factor, first)


def shuttle_sweep(events: pd.DataFrame) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        events.to_parquet(path := Path(folder) / "shuttle.parquet")
        return backtest(path, "--features", ",".join(SHUTTLE), *SHUTTLE_SWEEP.split())


def backtest(path: Path, *options: str) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "results.jsonl"
        quietly("backtest", str(path), *options, "--split", str(SPLIT), "--jobs", "1", "--out", str(out))
        return [json.loads(line) for line in out.read_text().splitlines()]


def winner(name: str, row: dict[str, Any]) -> Row:
    parts = (
        f"{part}: {row[f'{part}_caught']} of {row[f'{part}_incidents']} incidents"
        f" (at random {row[f'{part}_random_caught']:.1f}), {row[f'{part}_false_episodes']} false pages,"
        f" F1 {row[f'{part}_f1']:.3f} (always alerting {row[f'{part}_always_f1']:.3f})"
        for part in ("earlier", "later")
    )
    setting = ", ".join(f"{option} {row[option]}" for option in ("eps", "window", "lags"))
    return Row(
        f"{name}, incdbscan",
        figures(row["later_f1"], row["later_auc"], row["later_average_precision"], row["events_per_second"]),
        detail=f"{setting}; {row['alerts']:,} alerts in {row['episodes']} episodes; {'; '.join(parts)}",
    )


def peer(name: str, detector: Any, events: pd.DataFrame) -> Row:
    points, scores = events[SHUTTLE].astype(float).to_dict("records"), np.empty(len(events))
    started = time.perf_counter()
    for index, point in enumerate(points):
        scores[index] = detector.score_one(point)
        detector.learn_one(point)
    speed = len(events) / (time.perf_counter() - started)
    truth, split = events["anomaly"].to_numpy(bool), round(SPLIT * len(events))
    precision, recall, thresholds = metrics.precision_recall_curve(
        truth[WARM_UP:split], scores[WARM_UP:split]
    )
    threshold = thresholds[np.argmax((precision * recall / np.maximum(precision + recall, 1e-12))[:-1])]
    truth, scores = truth[split:], scores[split:]
    quality = metrics.roc_auc_score(truth, scores), metrics.average_precision_score(truth, scores)
    return Row(name, figures(metrics.f1_score(truth, scores >= threshold), *quality, speed))


def figures(f1: float, auc: float, average_precision: float, speed: float) -> str:
    return f"F1 {f1:.3f}, AUC {auc:.3f}, AP {average_precision:.3f}, {speed:,.0f} events/s"
