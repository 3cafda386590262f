"""`incdbscan run` on a real broker: beside a bare transactional loop, with many keys, and recovering.

The service runs as a user runs it, in a process of its own. Its times are read off its log.
"""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import incdbscan
from benchmarks.peer_environment import peer_seconds
from benchmarks.rows import DATA, Row
from benchmarks.service_baseline import BARE_LOOPS, Commit, Load
from consumers.kafka.connection import CLIENTS, Connection
from consumers.kafka.topics import ensure_topic
from tests.broker import LocalBroker
from tests.kafka.helpers import INCDBSCAN, WorkerProcess, read_all

EVENTS = {"kafka-python": 60_000, "confluent": 400_000}
THROUGHPUT_TARGETS = {"kafka-python": 0.7, "confluent": 0.5}
EPS, MIN_SAMPLES = 0.1, 10
MODEL = ["--features", "x,y", "--eps", str(EPS), "--min-samples", str(MIN_SAMPLES)]
SETTINGS = [*MODEL, "--id", "id", "--time", "time", "--window", "20000"]
QUAKES = [
    "--features",
    "lat,lon",
    "--metric",
    "geo",
    "--eps",
    "2km",
    "--min-samples",
    "10",
    "--id",
    "id",
    "--time",
    "time",
    "--window",
    "100000",
]
QUIX, QUIX_TARGETS = "quixstreams==3.28.1", {(): 1.5, ("--emit", "clusters,alerts"): 3}
ROUNDS = 3
LATENCY_SECONDS = 6
KEYS, POINTS_PER_KEY, KEYED_EVENTS = 10_000, 10, 150_000
RECOVERED_POINTS = 1_000_000


class Run(NamedTuple):
    seconds: float  # from the end of the restore to the last commit
    restore_seconds: float
    commits: list[Commit]
    peak_bytes: int
    output: str


class Bench:
    def __init__(self, address: str, directory: Path) -> None:
        self.address, self.directory = address, directory
        self.admin = Connection(address, "confluent").open()
        self._names = (f"bench-{number}" for number in count())

    def new_topic(self) -> str:
        name = next(self._names)
        ensure_topic(self.admin, name, 1, {})
        return name

    def start_feeding(self, topic: str, events: pa.Table, *options: str) -> subprocess.Popen[bytes]:
        file = self.directory / f"{topic}.parquet"
        pq.write_table(events, file)
        reach = ["--bootstrap-servers", self.address, "--client", "confluent"]
        command = [*INCDBSCAN, "produce", str(file), "--topic", topic, *reach, *options]
        return subprocess.Popen(command, stderr=subprocess.DEVNULL)

    def topic_of(self, events: pa.Table) -> str:
        topic = self.new_topic()
        assert self.start_feeding(topic, events).wait() == 0
        return topic

    def worker(self, client: str, topic: str, group: str, *options: str) -> WorkerProcess:
        names = ["--input", topic, "--output", group, "--group", group]
        return WorkerProcess(Connection(self.address, client), *names, *options)

    def run(self, client: str, topic: str, *options: str, group: str | None = None) -> Run:
        group, peak = group or self.new_topic(), 0
        with self.worker(client, topic, group, *options, "--stop-at-end") as worker:
            while worker.poll() is None:
                peak = max(peak, psutil.Process(worker.pid).memory_info().rss)
                time.sleep(0.1)
            assert worker.finish() == 0, worker.log[-3:]
        (restored,) = (line for line in worker.log if line["event"] == "restored")
        commits = commits_of(worker)
        seconds = commits[-1].time - time_of(restored) if commits else 0.0
        return Run(seconds, restored["seconds"], commits, peak, group)


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory, LocalBroker(directory) as broker:
        bench = Bench(broker.address, Path(directory))
        with closing(bench.admin):
            bench.run("confluent", bench.topic_of(blobs(100_000)), *SETTINGS)  # warms the broker's JVM
            yield from beside_quix(bench)
            for client in CLIENTS:
                yield from beside_bare_loop(bench, client)
            yield from many_keys(bench)
            yield from recovery(bench)


def blobs(events: int, keys: int = 1) -> pa.Table:
    """Twenty blobs, and 2% of stray points."""
    rng = np.random.default_rng(0)
    points = rng.uniform(-40, 40, (20, 2))[rng.integers(20, size=events)] + rng.normal(0, 0.5, (events, 2))
    stray = rng.random(events) < 0.02
    points[stray] = rng.uniform(-50, 50, (stray.sum(), 2))
    times = np.datetime64("2024-01-01", "ms") + np.arange(events) * np.timedelta64(10, "ms")
    columns = {"time": np.datetime_as_string(times, timezone="UTC"), "x": points[:, 0], "y": points[:, 1]}
    ids = [f"e{number}" for number in range(events)]
    return pa.table({"id": ids, "site": rng.integers(keys, size=events), **columns})


def beside_quix(bench: Bench) -> Iterator[Row]:
    """The app only parses each message and writes it out again."""
    if not DATA.exists():
        return
    quakes = pyarrow.csv.read_csv(DATA / "quakes.csv.gz")
    topic, count, rounds = bench.topic_of(quakes), len(quakes), []
    for _ in range(ROUNDS):
        quix = peer_seconds(QUIX, "quix_worker.py", bench.address, topic, bench.new_topic(), count)
        rounds.append(
            [quix, *(bench.run(CLIENTS[0], topic, *QUAKES, *more).seconds for more in QUIX_TARGETS)]
        )
    theirs, *ours = count / np.median(rounds, axis=0)
    for (options, target), rate in zip(QUIX_TARGETS.items(), ours, strict=True):
        figure, detail = (
            f"{rate / theirs:.2f}× an empty Quix app",
            f"{rate:,.0f} against {theirs:,.0f} events/s",
        )
        yield Row(
            " ".join(["run on quakes", *options]), figure, f"≥ {target}×", rate >= target * theirs, detail
        )


def beside_bare_loop(bench: Bench, client: str) -> Iterator[Row]:
    events, topic = EVENTS[client], bench.topic_of(blobs(EVENTS[client]))
    run = bench.run(client, topic, *SETTINGS)
    records = read_all(bench.admin, run.output)
    load = Load(
        bench.address, topic, bench.new_topic(), events, len(records) / events, int(records.sizes.mean())
    )
    began, *_, last = BARE_LOOPS[client](load)
    rate, bare_rate = events / run.seconds, events / (last.time - began.time)
    yield Row(
        f"run, {client}: throughput",
        f"{rate / bare_rate:.0%} of a bare loop",
        f"at least {THROUGHPUT_TARGETS[client]:.0%}",
        rate / bare_rate >= THROUGHPUT_TARGETS[client],
        f"{rate:,.0f} against {bare_rate:,.0f} events/s, {load.records_per_event:.1f} records an event",
    )
    yield latency(bench, client, load, rate / 2)


def latency(bench: Bench, client: str, load: Load, rate: float) -> Row:
    """From a message's timestamp to the return of its commit."""
    events = blobs(int(rate * LATENCY_SECONDS))
    topic = bench.new_topic()
    with bench.worker(client, topic, bench.new_topic(), *SETTINGS) as worker:
        worker.wait_for("restored")
        bench.start_feeding(topic, events, "--rate", str(rate)).wait()
        while commits_of(worker)[-1].next_offset < len(events):
            time.sleep(0.1)
    ours = p99_latency(bench, topic, commits_of(worker))
    load = load._replace(input=bench.new_topic(), output=bench.new_topic(), events=len(events))
    loop = BARE_LOOPS[client](load)
    next(loop)
    with bench.start_feeding(load.input, events, "--rate", str(rate)):
        commits = list(loop)
    bare = p99_latency(bench, load.input, commits)
    detail = f"{ours * 1000:.0f} against {bare * 1000:.0f} ms, at {rate:,.0f} events/s"
    return Row(
        f"run, {client}: p99 latency at half load",
        f"{ours / bare:.2f}×",
        "within 2×",
        ours <= 2 * bare,
        detail,
    )


def p99_latency(bench: Bench, topic: str, commits: list[Commit]) -> float:
    """The first second is start-up, for both sides."""
    sent = read_all(bench.admin, topic).timestamps / 1000
    times, next_offsets = np.array(commits).T
    latencies = times[np.searchsorted(next_offsets, np.arange(len(sent)), "right")] - sent
    return float(np.percentile(latencies[sent > sent[0] + 1], 99))


def many_keys(bench: Bench) -> Iterator[Row]:
    """The same events and as many live points, in one clustering or in many."""
    one_key, many = (bench.topic_of(blobs(KEYED_EVENTS, keys)) for keys in (1, KEYS))
    keyed = [*MODEL, "--id", "id", "--time", "time", "--key", "site", "--window"]
    for client in CLIENTS:
        whole = bench.run(client, one_key, *keyed, str(KEYS * POINTS_PER_KEY))
        parted = bench.run(client, many, *keyed, str(POINTS_PER_KEY))
        ratio = parted.seconds / whole.seconds
        detail = f"{parted.seconds:.1f} against {whole.seconds:.1f} s"
        yield Row(
            f"run --key, {KEYS:,} keys, {client}", f"{ratio:.1f}× one key", "within 3×", ratio <= 3, detail
        )
    extra = (parted.peak_bytes - whole.peak_bytes) / KEYS
    detail = f"peak {parted.peak_bytes / 1e6:.0f} against {whole.peak_bytes / 1e6:.0f} MB"
    yield Row(
        f"run --key, {KEYS:,} keys: memory",
        f"{extra / 1000:.1f} kB a key",
        "follows the points",
        None,
        detail,
    )


def recovery(bench: Bench) -> Iterator[Row]:
    """The whole take-over: connecting, fencing, reading, loading the snapshot and replaying the journal."""
    events = blobs(RECOVERED_POINTS + RECOVERED_POINTS // 10).select(["x", "y"])
    topic, options = bench.topic_of(events), [*MODEL, "--window", str(RECOVERED_POINTS), "--emit", "none"]
    group = bench.run("confluent", topic, *options).output
    points = np.column_stack(events.columns)[-RECOVERED_POINTS:]
    incdbscan.precompile()
    began = time.perf_counter()
    incdbscan.IncrementalDBSCAN(EPS, MIN_SAMPLES).insert(points)
    fill = time.perf_counter() - began
    for client in CLIENTS:
        seconds = bench.run(client, topic, *options, group=group).restore_seconds
        figure, detail = f"{seconds / fill:.1f}× a fill", f"{seconds:.2f} against {fill:.2f} s"
        yield Row(f"recovery of a million points, {client}", figure, "within 3×", seconds <= 3 * fill, detail)


def commits_of(worker: WorkerProcess) -> list[Commit]:
    lines = [line for line in worker.log if line["event"] == "transaction committed"]
    return [Commit(time_of(line), line["offsets"]["0"]) for line in lines]


def time_of(line: dict[str, str]) -> float:
    return datetime.fromisoformat(line["time"]).timestamp()
