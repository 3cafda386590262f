"""`Stream` from Python: many keys beside one, their memory, and single events."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from river import anomaly

from benchmarks.rows import DATA, Row
from benchmarks.timing import seconds
from benchmarks.workloads import SEED, blobs
from consumers.demo import demo_events
from incdbscan import IncrementalDBSCAN, SlidingWindow, Stream

KEYS, EVENTS_A_KEY = 50_000, 20
ROUNDS = 3
SINGLE_EVENTS = 30_000
SETTINGS = {"features": "x,y", "eps": 0.2, "min_samples": 5, "id": "id", "time": "time"}


def events(count: int, keys: int, start: int = 0) -> pa.Table:
    """Blobs among stray points, whose keys come in random order."""
    rng, numbers = np.random.default_rng([SEED, start]), np.arange(start, start + count)
    points = blobs(rng, count, 2)
    names = [rng.permutation(numbers) % keys, numbers]
    key, id = (pc.binary_join_element_wise("card", pa.array(each).cast(pa.string()), "-") for each in names)
    times = numbers.astype("datetime64[ms]")
    return pa.table({"key": key, "id": id, "time": times, "x": points[:, 0], "y": points[:, 1]})


def process(table: pa.Table, stream: Stream) -> None:
    for batch in table.to_batches(10_000):
        stream.process(batch)


def many_keys() -> Iterator[Row]:
    tables = [events(KEYS * EVENTS_A_KEY, keys) for keys in (1, KEYS)]
    for window in ("all", "5m"):
        settings = SETTINGS | {"key": "key", "window": window}
        rounds = [[seconds(process, table, Stream(**settings)) for table in tables] for _ in range(ROUNDS)]
        one, many = np.median(rounds, axis=0) / len(tables[0]) * 1e6
        name, detail = (
            f"{KEYS:,} interleaved keys, window {window}",
            f"{many:.2f} against {one:.2f} µs an event",
        )
        yield Row(name, f"{many / one:.2f}× one key", "within 2×", many <= 2 * one, detail)


def fill(count: int, keys: int) -> None:
    """Runs in a process of its own, and prints its resident bytes."""
    stream = Stream(**SETTINGS | {"eps": 1e-6}, key="key")
    for start in range(0, count, 50_000):
        stream.process(events(50_000, keys, start))
    assert (stream.stats.keys, stream.stats.points) == (keys, count)
    print_memory()


def pass_through(count: int, keys: int) -> None:
    """Likewise, with ever new keys that soon go idle."""
    stream = Stream(**SETTINGS, key="key", window="1s")
    for start in range(0, count, 10_000):
        table = events(10_000, 1, start)
        numbers = pa.array(np.arange(start, start + 10_000) * keys // count).cast(pa.string())
        stream.process(table.set_column(0, "key", pc.binary_join_element_wise("card", numbers, "-")))
    assert stream.stats.keys == keys and stream.stats.points < 1100
    print_memory()


def print_memory() -> None:
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    print(*(int(status[name].split()[0]) * 1024 for name in ("VmHWM", "VmRSS")))


def memory(count: int, keys: int, run: str) -> np.ndarray:
    """The resident bytes at the peak, and at the end."""
    program = f"from benchmarks.stream import {run}; {run}({count}, {keys})"
    return np.array(subprocess.check_output([sys.executable, "-c", program]).split(), np.int64)


def peak_bytes(count: int, keys: int) -> int:
    return int(memory(count, keys, "fill")[0])


def emptied_keys() -> Row:
    early, late = (memory(3 * keys, keys, "pass_through") for keys in (300_000, 3_000_000))
    peak, level = (late - early) / 2_700_000
    detail = f"{peak:.0f} at the peak, while a table is copied to grow"
    return Row("an emptied key with a name of 12 bytes", f"{level:.0f} bytes", "≤ 100", level <= 100, detail)


def key_memory() -> Iterator[Row]:
    """All points are noise, so that one key needs as many groups for them as many keys do."""
    for each in (5, EVENTS_A_KEY):
        extra = (peak_bytes(KEYS * each, KEYS) - peak_bytes(KEYS * each, 1)) / KEYS
        yield Row(
            f"memory beyond its points, keys of {each} events",
            f"{extra:,.0f} bytes a key",
            "≤ 2,000",
            extra <= 2000,
        )
    few, more = (peak_bytes(each * 1_000_000, 1_000_000) / 1e9 for each in (3, 10))
    yield Row(
        "a million keys of 3 events",
        f"{few:.2f} GB at the peak",
        "≤ 4 GB",
        few <= 4,
        f"of 10 events: {more:.2f} GB",
    )


def beside_push() -> Row:
    frame: pd.DataFrame = events(500_000, 1).to_pandas()
    points, ids = frame[["x", "y"]].to_numpy(), frame["id"].to_numpy(object)

    def both() -> tuple[float, float]:
        window, stream = SlidingWindow(IncrementalDBSCAN(0.2, 5), 100_000), Stream(**SETTINGS, window=100_000)
        return seconds(window.push, points, ids, scores="noise"), seconds(stream.process, frame)

    pushing, processing = np.median([both() for _ in range(ROUNDS)], axis=0) / len(frame) * 1e6
    detail = f"{processing:.2f} against {pushing:.2f} µs an event"
    return Row("`process` of a data frame", f"{processing / pushing:.2f}× `push`", detail=detail)


def single_events(name: str, rows: list[dict[str, Any]], **settings: Any) -> Row:
    """River's trees need features from 0 to 1, which they get for free. The records are made into dicts."""
    features = pd.DataFrame(rows)[settings["features"].split(",")]
    shares = ((features - features.min()) / (features.max() - features.min())).to_dict("records")
    alerts = []

    def ours() -> None:
        stream = Stream(**settings, emit="alerts")
        alerts.append(sum(len(list(stream.process_one(row))) for row in rows))

    def river() -> None:
        trees = anomaly.HalfSpaceTrees(seed=0)
        for share in shares:
            trees.score_one(share)
            trees.learn_one(share)

    own, theirs = (
        np.median([(seconds(ours), seconds(river)) for _ in range(ROUNDS)], axis=0) / len(rows) * 1e6
    )
    detail = f"{own:.0f} against {theirs:.0f} µs an event; {alerts[0] / len(rows):.2f} alerts an event"
    return Row(f"`process_one`, {name}", f"{own / theirs:.2f}× HalfSpaceTrees", "≤ 1×", own <= theirs, detail)


def single_event_rows() -> Iterator[Row]:
    rows = demo_events().slice(0, SINGLE_EVENTS).to_pylist()
    yield single_events("the demo stream", rows, **SETTINGS | {"eps": 0.5, "min_samples": 8}, window="1h")
    yield single_events("nearly all noise", events(SINGLE_EVENTS, 1).to_pylist(), **SETTINGS, window=3000)
    if DATA.exists():
        rows = pd.read_csv(DATA / "quakes.csv.gz", nrows=SINGLE_EVENTS).to_dict("records")
        quakes = {"features": "lat,lon", "metric": "geo", "eps": "2km", "min_samples": 10}
        yield single_events("quakes", rows, **SETTINGS | quakes, window=10_000)
        frame = pd.read_parquet(DATA / "shuttle.parquet").drop(columns="anomaly")[:SINGLE_EVENTS]
        shuttle = {"eps": 2, "min_samples": 30, "window": 300, "scale": frame.std().tolist()}
        yield single_events("shuttle", frame.to_dict("records"), features=",".join(frame), **shuttle)


def measure() -> Iterator[Row]:
    yield from many_keys()
    yield from key_memory()
    yield emptied_keys()
    yield beside_push()
    yield from single_event_rows()
