"""Seeded streams of events as dicts, and ways to feed them to a stream."""

import json
import math
from datetime import datetime, timedelta

import numpy as np
import pytest

from incdbscan.stream import EventReader, Stream

START = datetime(2024, 3, 1)
KEPT = ["007", "null", 'a "long" text\n\x1f, żółć' * 3, "", 7, 2.5, True, None, [1, {"a": 2}]]


def random_events(settings, seed, count=250):
    """Clumps and strays, with moves, deletes, late times and NaN where the settings allow them."""
    random = np.random.default_rng(seed)
    events, time = [], START
    for _ in range(count):
        spread = random.choice([0.4, 3.0], p=[0.8, 0.2])
        event = {"x": (random.integers(3) * 1.5 + random.normal(0, spread, len(settings.features))).tolist()}
        if random.random() < 0.03:
            event["x"][0] = math.nan
        if settings.keep:
            event["kept"] = {
                name: KEPT[random.integers(len(KEPT))] for name in settings.keep if random.random() < 0.9
            }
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


def as_row(event, settings):
    """As a user would send it."""
    row = dict(zip(settings.features, event.get("x", ()), strict=False))
    row |= {
        getattr(settings, name): event.get(name) for name in ("id", "time", "key") if getattr(settings, name)
    }
    return row | event.get("kept", {}) | ({"op": "delete"} if event.get("delete") else {})


def as_rows(events, settings):
    return [as_row(event, settings) for event in events]


def read(events, settings):
    return EventReader(settings.fields).read(as_rows(events, settings))[0]


def accepted(events, settings):
    batch = read(events, settings)
    return batch.without(Stream(settings).process(batch).refused)


def parsed(*parts):
    lines = b"".join(records.to_json_lines().to_pybytes() for records in parts)
    return [json.loads(line) for line in lines.splitlines()]


def feed(stream, events):
    return parsed(stream.process(as_rows(events, stream.settings)))


def roughly(value):
    if isinstance(value, dict):
        return {name: roughly(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(roughly, value))
    return pytest.approx(value, rel=1e-9) if isinstance(value, float) else value


def assert_same_records(actual, expected):
    """Numbers may differ by rounding."""
    for got, wanted in zip(actual, expected, strict=False):
        assert got == wanted or got == roughly(wanted), f"\n{got}\nis not\n{wanted}"
    assert len(actual) == len(expected)
