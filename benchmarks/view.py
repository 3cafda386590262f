"""The live view in Chromium with no graphics card, on a real broker and service, with 5,000 clusters."""

import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np

from benchmarks.rows import Row
from benchmarks.service import commits_of
from consumers.kafka.connection import Connection
from tests.broker import LocalBroker
from tests.browser import chromium, load, watching
from tests.kafka.helpers import WorkerProcess, publish, wait_until

CLUSTERS, CLUSTER_POINTS = 5_000, 6
CHANGES = 20
METRICS = {"map": ["--metric", "geo", "--eps", "2km"], "plane": ["--eps", "0.02"]}
# Notes when each count of clusters is painted, and how long each frame took.
OBSERVE = """() => {
    window.shown = {}; window.gaps = [];
    let last = performance.now();
    (function frame() {
        gaps.push(performance.now() - last); last = performance.now();
        const count = document.getElementById("cluster-count").textContent.replace(",", "");
        setTimeout(() => { shown[count] ??= Date.now() / 1000 });
        requestAnimationFrame(frame);
    })();
}"""


def measure() -> Iterator[Row]:
    with (
        tempfile.TemporaryDirectory() as directory,
        LocalBroker(directory) as broker,
        closing(Connection(broker.address).open()) as client,
        chromium() as browser,
    ):
        for kind in METRICS:
            yield from follow(client, browser, kind)


def events(centres: np.ndarray, each: int) -> list[bytes]:
    points = np.repeat(centres, each, axis=0)
    points += np.random.default_rng(0).uniform(0, 0.005, points.shape)
    return [json.dumps({"lat": lat, "lon": lon}).encode() for lat, lon in points.tolist()]


def follow(client: Any, browser: Any, kind: str) -> Iterator[Row]:
    """Each change is one new cluster, beside a new point for a tenth of the others."""
    random, address = np.random.default_rng(0), client.connection.bootstrap_servers
    cells = random.choice(300 * 600, CLUSTERS + CHANGES, replace=False)
    centres = np.column_stack(np.divmod(cells, 600)) / 10 + (25, -125)
    publish(client, kind, events(centres[:CLUSTERS], CLUSTER_POINTS))
    topics = ["--table", f"{kind}.table", "--alerts", f"{kind}.alerts"]
    service = ["--input", kind, "--output", f"{kind}.out", "--group", kind, "--features", "lat,lon"]
    with WorkerProcess(client.connection, *service, *topics, *METRICS[kind]) as worker:
        worker.wait_for("transaction committed")
        with watching("watch", *topics, "--bootstrap-servers", address) as url:
            page, sent, ends = load(browser, url, []), CLUSTERS * CLUSTER_POINTS, []
            page.get_by_text(f"Clusters {CLUSTERS:,}").wait_for()
            page.evaluate(OBSERVE)
            for new in range(CLUSTERS, CLUSTERS + CHANGES):
                batch = events(centres[new % 10 : CLUSTERS : 10], 1) + events(
                    centres[new : new + 1], CLUSTER_POINTS
                )
                publish(client, kind, batch)
                ends.append(sent := sent + len(batch))
                time.sleep(random.uniform(0.3, 1.2))
            wait_until(lambda: page.evaluate(f"{CLUSTERS + CHANGES} in shown"))
            shown, gaps = page.evaluate("[shown, gaps]")
            page.close()
    committed = [next(each.time for each in commits_of(worker) if each.next_offset >= end) for end in ends]
    delays = [
        min(at for count, at in shown.items() if int(count) > CLUSTERS + change) - committed[change]
        for change in range(CHANGES)
    ]
    detail = f"median {np.median(delays):.2f} s, of {CHANGES} changes"
    yield Row(
        f"live {kind}: from commit to screen", f"at most {max(delays):.2f} s", "2 s", max(delays) <= 2, detail
    )
    detail = f"p99 {np.percentile(gaps, 99):.0f} ms between frames, longest {max(gaps):.0f} ms"
    yield Row(f"live {kind}: while it changes", f"{1000 / np.mean(gaps):.0f} frames a second", detail=detail)
