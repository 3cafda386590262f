"""Writing a file's rows to a topic as events."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from consumers.kafka.port import Client
from consumers.kafka.topics import KEEP_EVERYTHING, ensure_topic, max_bytes, settings_if_allowed
from incdbscan import InputError
from incdbscan.stream import Times, format_span

PACE_SECONDS = 0.05  # at a set rate, messages go out this often
# Assumed where a topic's settings may not be read. The last is Kafka 4's default.
USUAL_SETTINGS = {
    "cleanup.policy": "delete",
    "message.timestamp.type": "CreateTime",
    "message.timestamp.after.max.ms": "3600000",
}


class Outgoing(NamedTuple):
    values: list[bytes]
    keys: list[bytes] | None
    times: Times | None

    def cut(self, size: int) -> Iterator["Outgoing"]:
        for start in range(0, len(self.values), size):
            rows = slice(start, start + size)
            times = None if self.times is None else self.times[rows]
            yield Outgoing(self.values[rows], self.keys and self.keys[rows], times)

    def timestamps(self) -> list[int] | None:
        """Kafka has none before 1970, and takes 0 for "now". An event with no time gets its neighbours'."""
        if self.times is None:
            return None
        times = np.where(np.isnat(self.times), np.fmin.reduce(self.times), self.times)
        timestamps: list[int] = np.maximum(times.astype("datetime64[ms]").view(np.int64), 1).tolist()
        return timestamps


def publish(
    client: Client,
    topic: str,
    batches: Iterable[Outgoing],
    period: tuple[np.datetime64, np.datetime64],
    partitions: int | None,
    rate: float | None,
) -> Iterator[int]:
    """Yields the size of each batch sent. `period` has their first and last time; `rate` is a second's."""
    count = ensure_topic(client, topic, partitions or 1, KEEP_EVERYTHING).partitions
    if partitions not in (None, count):
        raise InputError(f"topic {topic} already has {count} partitions, not {partitions}")
    settings = settings_if_allowed(client, topic)
    _check_period(topic, USUAL_SETTINGS | settings, *period)
    with closing(client.writer(max_bytes=max_bytes(settings))) as writer:
        for batch in _paced(batches, rate) if rate else batches:
            keys: Iterable[bytes | None] = batch.keys or [None] * len(batch.values)
            writer.send(topic, 0 if count == 1 else None, keys, batch.values, batch.timestamps())
            writer.flush()
            yield len(batch.values)


def _check_period(topic: str, settings: dict[str, str], first: np.datetime64, last: np.datetime64) -> None:
    """Kafka would drop the events, or refuse some when others were already sent."""
    if settings["message.timestamp.type"] != "CreateTime":
        return
    now = np.datetime64(time.time_ns(), "ns").astype("datetime64[ms]")
    age, lead = (span / np.timedelta64(1, "ms") for span in (now - first, last - now))
    limits = [
        ("message.timestamp.after.max.ms", lead, "refuses messages dated ahead by more than", "last"),
        ("message.timestamp.before.max.ms", age, "refuses messages older than", "first"),
    ]
    if "delete" in settings["cleanup.policy"]:
        limits.append(("retention.ms", age, "deletes messages older than", "first"))
    for name, span, effect, end in limits:
        if 0 <= (limit := int(settings.get(name, -1))) < span:
            remedy = "name a new topic, or set retention.ms=-1" if name == "retention.ms" else f"raise {name}"
            raise InputError(
                f"topic {topic} {effect} {format_span(timedelta(milliseconds=limit))}, and the {end} events "
                f"are: check their times, or {remedy} on it. Nothing was sent"
            )


def _paced(batches: Iterable[Outgoing], rate: float) -> Iterator[Outgoing]:
    due = time.monotonic()
    for batch in batches:
        for piece in batch.cut(max(1, round(min(len(batch.values), rate * PACE_SECONDS)))):
            time.sleep(max(0, due - time.monotonic()))
            yield piece
            due += len(piece.values) / rate
