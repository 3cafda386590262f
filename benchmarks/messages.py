"""Decoding the same events from JSON, Avro, Protobuf and Debezium's envelopes, through a real registry."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks.rows import Row
from benchmarks.timing import seconds
from consumers.kafka.decoding import Decoder
from consumers.kafka.messages import Messages
from consumers.kafka.registry import Registry
from incdbscan.stream import EventReader, Fields
from tests.kafka.framing import (
    Writers,
    as_json,
    avro_envelope,
    envelope,
    message_types,
    protobuf_envelope,
    record,
)
from tests.registry import local_registry

Event = dict[str, Any]

FIELDS = Fields(("x", "y"), id="id", time="time", key="site", timed=True)
SHAPES = {"five fields": (1, (10, 100, 10_000)), "an array of 384": (384, (10, 1000))}  # width, batch sizes
ROUNDS = 25


def measure() -> Iterator[Row]:
    with local_registry() as url:
        for shape, (width, sizes) in SHAPES.items():
            events = _events(max(sizes), width)
            values = {name: list(map(write, events)) for name, write in _writers(url, width).items()}
            for size in sizes:
                costs = _costs(Decoder(EventReader(FIELDS), Registry(url)), values, size)
                for name, cost in costs.items():
                    target = ("", None) if name == "JSON" else ("no more than JSON", cost <= costs["JSON"])
                    detail = f"{cost / costs['JSON']:.2f} times JSON; {len(values[name][0]):,} bytes"
                    yield Row(
                        f"{name}, {shape}, batches of {size:,}", f"{cost:.2f} µs an event", *target, detail
                    )


def _events(count: int, width: int) -> list[Event]:
    values = np.random.default_rng(0).normal(size=(count, width + 1)).tolist()
    return [
        {"id": f"e{n}", "time": 1_600_000_000 + n, "site": f"s{n % 9}", "x": x if x[1:] else x[0], "y": y}
        for n, (y, *x) in enumerate(values)
    ]


def _writers(url: str, width: int) -> dict[str, Callable[[Event], bytes]]:
    x = {"type": "array", "items": "double"} if width > 1 else "double"
    row = record("Value", id="string", time="long", site="string", x=x, y="double")
    label = "repeated" if width > 1 else ""
    fields = f"string id = 1; int64 time = 2; string site = 3; {label} double x = 4; double y = 5;"
    types = message_types(f"message Event {{ {fields} }} {protobuf_envelope(fields)}")

    def wrapped(write: Callable[[Event], bytes]) -> Callable[[Event], bytes]:
        return lambda event: write(envelope("c", event, 1000 * event["time"]))

    return {
        "JSON": as_json,
        "Avro": Writers(url).avro(row),
        "Protobuf": Writers(url).protobuf(types["Event"]),
        "envelopes in JSON": wrapped(as_json),
        "envelopes in Avro": wrapped(Writers(url).avro(avro_envelope(row))),
        "envelopes in Protobuf": wrapped(Writers(url).protobuf(types["Envelope"])),
    }


def _costs(decoder: Decoder, values: dict[str, list[bytes]], size: int) -> dict[str, float]:
    """The least microseconds an event. The formats take turns, so that other load meets them alike."""

    def batch(name: str) -> Messages:
        return Messages.of([0] * size, range(size), [0] * size, [None] * size, values[name][:size])

    expected = decoder.decode(batch("JSON"))[0]
    assert len(expected) == size
    assert all(decoder.decode(batch(name))[0].to_arrow() == expected.to_arrow() for name in values)
    rounds = [[seconds(decoder.decode, batch(name)) for name in values] for _ in range(ROUNDS)]
    return dict(zip(values, np.min(rounds, axis=0) / size * 1e6, strict=True))
