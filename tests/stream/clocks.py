"""Streams in time, for the tests of clocks and of idle keys."""

import pickle
from datetime import timedelta

from incdbscan import Stream
from tests.stream.streams import START

WINDOW = 300
BASE = {"features": "x", "eps": 1, "min_samples": 2, "time": "t", "window": f"{WINDOW}s", "warm_up": 0}
KEYED = BASE | {"key": "k"}


def at(seconds):
    return START + timedelta(seconds=float(seconds))


def event(seconds, k="a", x=0.0, **more):
    return {"t": at(seconds), "k": k, "x": x, **more}


def steady(start, stop, step=10, keys="a", **more):
    return [event(seconds, key, **more) for seconds in range(start, stop, step) for key in keys]


def run(settings, events, size=None, restart=None):
    """The stream, its records, and each refused row's kind."""
    stream, records, refused, size = Stream(**settings), [], {}, size or len(events)
    for start in [*range(0, len(events), size), len(events)]:
        batch = events[start : start + size]
        part = (
            stream.process_one(batch[0])
            if len(batch) == 1
            else stream.process(batch)
            if batch
            else stream.finish()
        )
        records += part
        refused |= {start + each.row: each.kind for each in part.refused}
        if restart and start // size % restart == 0:
            stream = pickle.loads(pickle.dumps(stream))
    return stream, records, refused


def emptied(records):
    return {record["key"] for record in records if record.get("idle")}
