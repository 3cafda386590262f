"""How well pages find labelled incidents in public data. Each stream sees its events once, in order."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks import nab
from benchmarks.rows import DATA, Row
from incdbscan import Floats, Ints, Records, Stream
from incdbscan.stream import PAGE_KINDS

METRIC_CONFIG = Path(__file__).parents[1] / "docs" / "examples" / "metric.toml"
SKAB_BASELINE_ROWS = 400
SKAB_SETTINGS = {"scale": "standard", "min_samples": 5}


def measure() -> Iterator[Row]:
    if not DATA.exists():
        return
    yield nab_row("NAB, 58 series, metric.toml", target=70)
    for other in (
        {"page_floor": "1%"},
        {"page_floor": "1.5%"},
        {"page_floor": "2%"},
        {"page_budget": 500},
        {"page_budget": "1d"},
    ):
        yield nab_row(f"the same with {other}", **other)
    for path in sorted(DATA.glob("usgs/*.csv")):
        days = usgs_page_days(path)
        weekly = np.bincount((days // 7).astype(int)).tolist()
        yield Row(
            f"pages, {path.name}", f"{len(days)}", "5 to 60", 5 <= len(days) <= 60, f"by week: {weekly}"
        )
    caught, others = injected_surges(pd.read_parquet(DATA / "shuttle.parquet"))
    yield Row(
        "injected surges", f"{caught} of 20, {others} other pages", "18, 5", caught >= 18 and others <= 5
    )
    for eps in (2.0, 3.0, 4.0, 6.0):
        yield skab_row(pd.read_parquet(DATA / "skab.parquet"), eps)


def rows_of(records: Records, *kinds: str) -> Ints:
    return records.steps["position"][records.of_kind(*kinds)["at"]]


def nab_row(name: str, target: float | None = None, **settings: Any) -> Row:
    tallies = [
        nab.tally(
            series,
            rows_of(Stream.from_config(METRIC_CONFIG, **settings).process(series.readings), *PAGE_KINDS),
        )
        for series in nab.corpus()
    ]
    earned, incidents, caught, false = np.sum(tallies, axis=0)
    score, detail = (
        50 * earned / incidents,
        f"{caught:.0f} of {incidents:.0f} incidents, {false:.0f} false pages",
    )
    return Row(name, f"{score:.1f}", str(target or ""), target and score >= target, detail)


def usgs_page_days(path: Path) -> Floats:
    """When the pages came, in days since the first event."""
    quakes = pd.read_csv(path, parse_dates=["time"]).sort_values("time", kind="stable")
    stream = Stream(
        features="latitude,longitude", metric="geo", eps="25km", id="id", time="time", window="7d"
    )
    rows = rows_of(stream.process(quakes, situation="sorted"), *PAGE_KINDS)
    return ((quakes.time.iloc[rows] - quakes.time.iloc[0]) / pd.Timedelta(days=1)).to_numpy()


def injected_surges(shuttle: pd.DataFrame) -> tuple[int, int]:
    """In 20 runs of 200 events, a quarter become anomalies. Returns those caught, and other pages."""
    points, random = shuttle.drop(columns="anomaly").to_numpy(float), np.random.default_rng(0)
    points = points / points[:4000].std(axis=0)
    anomalies, starts = points[shuttle.anomaly == 1], np.arange(5000, 48_000, 2200)
    for start in starts:
        replaced = start + np.flatnonzero(random.random(200) < 0.25)
        points[replaced] = random.choice(anomalies, len(replaced))
    stream = Stream(features="v", eps=2, min_samples=30, window=4000, page_on="surge", emit="pages")
    records = stream.process(
        pa.table({"v": pa.FixedSizeListArray.from_arrays(points.ravel(), points.shape[1])})
    )
    delays = rows_of(records, *PAGE_KINDS)[:, None] - starts
    caught, related = ((delays >= 0) & (delays < length) for length in (200, 300))
    return int(caught.any(axis=0).sum()), int((~related.any(axis=1)).sum())


def against_baseline(readings: pd.DataFrame, eps: float) -> Records:
    """Of one experiment's rows after those that make its baseline."""
    sensors = [name for name in readings if name not in ("experiment", "datetime", "anomaly", "changepoint")]
    normal = Stream(features=sensors, eps=eps, **SKAB_SETTINGS)
    normal.process(readings[:SKAB_BASELINE_ROWS])
    return Stream(baseline=normal.to_bytes(), time="datetime").process(readings[SKAB_BASELINE_ROWS:])


def skab_row(experiments: pd.DataFrame, eps: float) -> Row:
    """F1 is that of the `noise` alerts, over the rows of all experiments together."""
    flagged, anomalous, caught, false = [], [], 0, 0
    for _, readings in experiments.groupby("experiment"):
        records, truth = against_baseline(readings, eps), readings.anomaly.to_numpy(bool)[SKAB_BASELINE_ROWS:]
        flagged.append(np.isin(np.arange(len(truth)), rows_of(records, "noise")))
        anomalous.append(truth)
        hits = truth[rows_of(records, *PAGE_KINDS)]
        caught, false = caught + hits.any(), false + (~hits).sum()
    alerts, truth = np.concatenate(flagged), np.concatenate(anomalous)
    f1, always = (
        2 * (each & truth).sum() / (each.sum() + truth.sum()) for each in (alerts, np.ones_like(truth))
    )
    rates = f"{alerts[~truth].mean():.0%} false alarms, {1 - alerts[truth].mean():.0%} missed"
    detail = (
        f"always alerting {always:.2f}; {rates}; {caught} of {len(flagged)} faults paged, {false} other pages"
    )
    return Row(f"SKAB, eps {eps:g}", f"F1 {f1:.2f}", detail=detail)
