"""Real embeddings on one thread, beside the bare float32 product and two libraries that only search."""

import time
from collections.abc import Callable, Iterator

import faiss
import hnswlib
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from benchmarks import exactness
from benchmarks.rows import DATA, Row
from benchmarks.workloads import Floats
from incdbscan import IncrementalDBSCAN, SlidingWindow

Singles = NDArray[np.float32]

EPS, WINDOW, BATCH, BATCHED, ONE_BY_ONE = 0.2, 30_000, 200, 6000, 500
GRAPH_NEIGHBOURS = 100  # hnswlib has no range search


def seconds_a_row(step: Callable[[slice], object], start: int, rows: int, batch: int) -> float:
    began = time.process_time()
    for first in range(start, start + rows, batch):
        step(slice(first, first + batch))
    return (time.process_time() - began) / rows


def beside_the_product(points: Floats, singles: Singles) -> Iterator[Row]:
    window = SlidingWindow(IncrementalDBSCAN(EPS, 5, "cosine"), WINDOW)
    window.push(points[:WINDOW])
    for name, target, *stretch in (
        (f"batches of {BATCH}", 3, WINDOW, BATCHED, BATCH),
        ("one row", 4, WINDOW + BATCHED, ONE_BY_ONE, 1),
    ):
        ours = seconds_a_row(lambda rows: window.push(points[rows]), *stretch)
        bare = seconds_a_row(lambda rows: singles[rows] @ singles[:WINDOW].T, *stretch)
        figure, detail = f"{bare / ours:.2f}× as fast as the product", f"{ours * 1e6:.0f} µs an event"
        detail += f" against {bare * 1e6:,.0f}"
        yield Row(f"utterances, {name}", figure, f"≥ {target}×", bare >= target * ours, detail)
    exactness.check(window.model)


def peer_row(name: str, search: Callable[[Singles], int], singles: Singles, pairs: int) -> Row:
    """`search` counts the neighbours that it finds in the first window, which stays as it is."""
    found: list[int] = []
    batched = seconds_a_row(lambda rows: found.append(search(singles[rows])), WINDOW, BATCHED, BATCH)
    single = seconds_a_row(lambda rows: search(singles[rows]), WINDOW + BATCHED, ONE_BY_ONE, 1)
    detail = f"{single * 1e6:,.0f} µs for one row; recall {sum(found) / pairs:.4f}"
    return Row(f"utterances, {name}", f"{batched * 1e6:.0f} µs a search", detail=detail)


def peers(points: Floats, singles: Singles) -> Iterator[Row]:
    batches = np.split(points[WINDOW : WINDOW + BATCHED], BATCHED // BATCH)
    pairs = sum(int((batch @ points[:WINDOW].T >= 1 - EPS).sum()) for batch in batches)
    faiss.cvar.distance_compute_blas_threshold = BATCH * 10  # else it would take a batch row by row
    flat = faiss.IndexFlatIP(singles.shape[1])
    flat.add(singles[:WINDOW])
    yield peer_row("FAISS, flat", lambda rows: len(flat.range_search(rows, 1 - EPS)[2]), singles, pairs)
    graph = hnswlib.Index("ip", singles.shape[1])
    graph.init_index(WINDOW)
    graph.set_num_threads(1)
    adding = seconds_a_row(lambda rows: graph.add_items(singles[rows]), 0, WINDOW, BATCH)
    row = peer_row(
        f"hnswlib, {GRAPH_NEIGHBOURS} nearest",
        lambda rows: int((graph.knn_query(rows, GRAPH_NEIGHBOURS)[1] <= EPS).sum()),
        singles,
        pairs,
    )
    yield row._replace(detail=f"{row.detail}; {adding * 1e6:.0f} µs more to add a row")


def measure() -> Iterator[Row]:
    if not (path := DATA / "utterances.parquet").exists():
        print(f"Skipping utterances: {path} is absent.\n")
        return
    points = np.stack(pd.read_parquet(path)["embedding"]).astype(float)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    singles = points.astype(np.float32)
    with threadpool_limits(1):
        yield from beside_the_product(points, singles)
        yield from peers(points, singles)
