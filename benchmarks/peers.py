"""Other incremental packages: two that aim to be exact, and River's two that approximate."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from river import cluster
from sklearn.metrics import adjusted_rand_score

from benchmarks import exactness, peer_environment
from benchmarks.engine import pusher, stream, updater
from benchmarks.rows import DATA, Row
from benchmarks.timing import seconds
from benchmarks.workloads import WORKLOADS, Floats, embeddings
from incdbscan import IncrementalDBSCAN

PEERS = {"incdbscan": ("0.6.0", 3000), "incdbscan-rs": ("0.2.0", 10_000)}  # version, window
EVENTS = 2000


def peer_seconds(peer: str, points: Floats, *settings: object) -> float:
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "points.npy"), points)
        return peer_environment.peer_seconds(
            f"{peer}=={PEERS[peer][0]}", "peer_worker.py", peer, path, *settings
        )


def filled(points: Floats, eps: float, min_samples: int, metric: str = "euclidean") -> IncrementalDBSCAN:
    model = IncrementalDBSCAN(eps, min_samples, metric)
    model.insert(points)
    return model


def one_by_one(model: IncrementalDBSCAN, points: Floats, window: int) -> None:
    for id in range(window, len(points)):
        model.insert_one(points[id], id)
        model.delete_one(id - window)


def compared(name: str, ours: float, theirs: float, target: int) -> Row:
    detail = f"{ours * 1e6:,.1f} µs an event against {theirs * 1e6:,.0f}"
    return Row(name, f"{theirs / ours:,.0f}×", f"≥ {target}×", theirs >= target * ours, detail)


def quake_rows(quakes: Floats) -> Iterator[Row]:
    for peer, (_, window) in PEERS.items():
        points, batch = quakes[: window + EVENTS], window // 100
        ours = stream(updater(filled(points[:window], 2, 10), window), points, window, batch)[0]
        yield compared(
            f"PyPI `{peer}`, quakes, batches of 1%",
            ours,
            peer_seconds(peer, points, 2, 10, window, batch, "euclidean"),
            100,
        )
        model = filled(points[:window], 2, 10)
        ours = seconds(one_by_one, model, points, window) / EVENTS
        exactness.check(model)
        yield compared(
            f"PyPI `{peer}`, quakes, one by one",
            ours,
            peer_seconds(peer, points, 2, 10, window, 1, "euclidean"),
            20,
        )


def river_rows(quakes: Floats, window: int = 3000) -> Iterator[Row]:
    """River fades old points out, so its half-life is set to the window's length."""
    points = quakes[: 2 * window]
    model = filled(points[:window], 2, 10)
    ours = stream(pusher(model, window), points, window, 100)[0]
    clustered, rows = model.labels() >= 0, [dict(enumerate(point)) for point in points.tolist()]
    for peer in (
        cluster.DBSTREAM(clustering_threshold=2, fading_factor=1 / window, cleanup_interval=window // 10),
        cluster.DenStream(epsilon=2, decaying_factor=1 / window, mu=10, beta=0.5, stream_speed=1),
    ):
        learning = [seconds(peer.learn_one, row) for row in rows][window:]
        sample = np.flatnonzero(clustered)[::10]
        labels = [peer.predict_one(rows[window + row]) for row in sample]
        agreement = adjusted_rand_score(model.labels()[sample], labels)
        detail = f"`push` {ours * 1e6:.1f} µs against `learn_one` {np.mean(learning) * 1e6:,.0f}"
        detail += f"; adjusted Rand index with the exact clusters {agreement:.2f}"
        yield Row(
            f"River's {type(peer).__name__}, quakes", f"{np.mean(learning) / ours:,.0f}×", detail=detail
        )


def measure() -> Iterator[Row]:
    if DATA.exists():
        quakes = WORKLOADS["quakes"].points()
        yield from quake_rows(quakes)
        yield from river_rows(quakes)
    window, points = 20_000, embeddings(24_000)
    ours = stream(updater(filled(points[:window], 0.2, 5, "cosine"), window), points, window, 200)[0]
    theirs = peer_seconds("incdbscan-rs", points, 0.2, 5, window, 200, "cosine")
    yield compared("PyPI `incdbscan-rs`, 384-D, window 20,000", ours, theirs, 10)
