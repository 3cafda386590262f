"""How good suggested settings are beside HDBSCAN's defaults, and what `tune` costs."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

import incdbscan
from benchmarks.rows import DATA, Row
from benchmarks.shapes import SHAPES, Floats, Ints, agreement, best_agreement, labelled_sets, shape
from consumers.event_file import open_events
from consumers.formats.source import Source
from incdbscan.stream import Fields

SEEDS = range(1_000, 1_020)  # none of which the method was shaped on
ROWS = 500_000
COMMANDS = (
    "quakes.csv.gz --time time --window 100000",
    "vessels.csv.gz --time time --window 100000",
    "vessels_hour.csv --id MMSI --time BaseDateTime --window 15m",
    "usgs/all_month_2020-03-03.csv",
    "shuttle.parquet",
    "cover.parquet --window 100000",
    "skab.parquet",
    "skab_valve.csv",
    "nab/all.parquet --window 100000",
    "nab/nyc_taxi.csv",
    "banking77_minilm.npy",
    "utterances.parquet",
    "shapes.parquet",
)


def measure() -> Iterator[Row]:
    for name in SHAPES:
        for dimensions in (2, 6):
            yield _quality(name, dimensions)
    if DATA.exists():
        yield from (_labelled_sets(), _embeddings(), *map(_time, COMMANDS))
    yield _growth()


def _suggested_labels(X: Floats, metric: str = "euclidean") -> Ints:
    found = incdbscan.suggest(X, metric)
    model = incdbscan.IncrementalDBSCAN(found.eps, found.min_samples, metric)
    return model.labels(model.insert(X).inserted)


def _labelled_sets() -> Row:
    sets = list(labelled_sets(DATA / "shapes.parquet"))
    ours, theirs = (
        np.array([adjusted_rand_score(groups, cluster(X)) for X, groups in sets])
        for cluster in (_suggested_labels, HDBSCAN(copy=True).fit_predict)
    )
    return Row(
        f"suggest on {len(sets)} labelled sets: mean ARI",
        f"{ours.mean():.3f}",
        "0.92",
        met=bool(ours.mean() >= 0.92),
        detail=f"HDBSCAN's defaults: {theirs.mean():.3f}",
    )


def _embeddings() -> Row:
    """The matrix has no labels, so each row takes the intent of its rounded copy among the utterances."""
    X, table = np.load(DATA / "banking77_minilm.npy"), pq.read_table(DATA / "utterances.parquet")
    known = np.stack(table["embedding"].to_numpy()).astype(np.float32)
    intents = table["intent"].to_numpy()[(X @ (known.T / np.linalg.norm(known, axis=1))).argmax(axis=1)]
    ours, theirs = (
        f"ARI {adjusted_rand_score(intents, labels):.3f}, "
        f"AMI {adjusted_mutual_info_score(intents, labels):.2f}"
        for labels in (_suggested_labels(X, "cosine"), HDBSCAN(metric="cosine", copy=True).fit_predict(X))
    )
    return Row("suggest on Banking77", ours, detail=f"HDBSCAN's defaults: {theirs}")


def _time(arguments: str) -> Row:
    file, *options = arguments.split()
    started, processor = time.perf_counter(), _processor_seconds()
    _tune(str(DATA / file), *options)
    seconds, processor = time.perf_counter() - started, _processor_seconds() - processor
    return Row(
        f"tune {arguments}", f"{seconds:.1f} s", "10 s", seconds < 10, f"{processor:.1f} s of processor time"
    )


def _tune(*arguments: str) -> None:
    subprocess.run(
        [sys.executable, "-m", "consumers.cli", "tune", *arguments], check=True, capture_output=True
    )


def _quality(name: str, dimensions: int) -> Row:
    ours, best, theirs = np.array([_agreements(name, dimensions, seed) for seed in SEEDS]).T
    ratios = ours / np.maximum(ours, best)
    return Row(
        f"suggest on {name}, {dimensions}-D: ARI over that of the best eps",
        f"mean {ratios.mean():.1%}, worst {ratios.min():.1%}",
        "90%",
        met=bool(ratios.min() >= 0.9),
        detail=f"mean ARI {ours.mean():.3f}; HDBSCAN's defaults: {theirs.mean():.3f}",
    )


def _agreements(name: str, dimensions: int, seed: int) -> tuple[float, float, float]:
    """Of the suggestion, of the best eps at its `min_samples`, and of HDBSCAN."""
    X, groups = shape(name, dimensions, seed)
    X *= 10 ** np.random.default_rng(seed).uniform(-6, 6)
    found = incdbscan.suggest(X)
    reached = agreement(X, groups, found.eps, found.min_samples)
    peer = adjusted_rand_score(groups, HDBSCAN(copy=True).fit_predict(X))
    return reached, best_agreement(X, groups, found.min_samples), peer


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
        _tune(path, "--features", "x,y")
        tuned = _processor_seconds()
        with open_events(Source(path)) as table:
            list(table.events(Fields(("x", "y"))))
        return tuned - started, _processor_seconds() - tuned


def _processor_seconds() -> float:
    """Of this process and its finished children, on all cores."""
    return sum(os.times()[:4])
