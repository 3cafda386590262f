"""Seeded streams of events as dicts, and ways to feed them to a pipeline."""

import json
import math
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from consumers.pipeline import Events

START = datetime(2024, 3, 1)


def random_events(settings, seed, count=250):
    """Clumps and strays, with moves, deletes, late times and NaN where the settings allow them."""
    random = np.random.default_rng(seed)
    events, time = [], START
    for _ in range(count):
        spread = random.choice([0.4, 3.0], p=[0.8, 0.2])
        event = {"x": (random.integers(3) * 1.5 + random.normal(0, spread, len(settings.features))).tolist()}
        if random.random() < 0.03:
            event["x"][0] = math.nan
        if settings.key:
            event["key"] = str(random.choice(["a", "b", "c", "rare"], p=[0.5, 0.3, 0.15, 0.05]))
        if settings.timed:
            time += timedelta(seconds=int(random.choice([0, 1, 2, 25], p=[0.2, 0.5, 0.28, 0.02])))
            event["time"] = time + timedelta(
                seconds=int(random.choice([0, -5, -45, 9], p=[0.8, 0.1, 0.06, 0.04]))
            )
        if settings.id:
            event["id"] = f"p{random.integers(2 if event.get('key') == 'rare' else 40)}"
            event["delete"] = random.random() < 0.25
            if event["delete"] and settings.timed and random.random() < 0.3:
                event["time"] = None
        events.append(event)
    return events


def to_batch(events, settings, first=0):
    def strings(name):
        return (
            pa.array([event.get(name) for event in events], pa.string()) if getattr(settings, name) else None
        )

    width = len(settings.features)
    return Events(
        np.array([event.get("x", [math.nan] * width) for event in events], float).reshape(-1, width),
        np.arange(len(events)) + first,
        ids=strings("id"),
        times=np.array([event["time"] for event in events], "datetime64[us]") if settings.timed else None,
        keys=strings("key"),
        deletes=np.array([event.get("delete", False) for event in events], bool),
    )


def batches(events, settings, size):
    return [to_batch(events[first : first + size], settings, first) for first in range(0, len(events), size)]


def parsed(*outcomes):
    lines = b"".join(outcome.records.json_lines().to_pybytes() for outcome in outcomes)
    return [json.loads(line) for line in lines.splitlines()]


def feed(pipeline, events):
    return parsed(pipeline.process(to_batch(events, pipeline.settings)))


def assert_same_records(actual, expected):
    """Scores may differ by rounding."""
    for got, wanted in zip(actual, expected, strict=False):
        assert got == wanted | ({"score": pytest.approx(wanted["score"])} if wanted.get("score") else {})
    assert len(actual) == len(expected)
