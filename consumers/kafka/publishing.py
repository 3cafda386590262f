"""Writing a file's rows to a topic as events."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import timedelta
from itertools import chain
from typing import NamedTuple

import numpy as np

from consumers.kafka.port import Client
from consumers.kafka.topics import KEEP_EVERYTHING, ensure_topic
from incdbscan import InputError
from incdbscan.stream import Times, format_span

PACE_SECONDS = 0.05  # at a set rate, messages go out this often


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
    client: Client, topic: str, batches: Iterable[Outgoing], partitions: int | None, rate: float | None
) -> Iterator[int]:
    """Yields the size of each batch sent. The batches are in time order; `rate` is in messages a second."""
    batches = iter(batches)
    first = next(batches, Outgoing([], None, None))
    count = _prepare(client, topic, partitions, first.timestamps())
    batches = chain([first], batches)
    with closing(client.writer()) as writer:
        for batch in _paced(batches, rate) if rate else batches:
            keys: Iterable[bytes | None] = batch.keys or [None] * len(batch.values)
            writer.send(topic, 0 if count == 1 else None, keys, batch.values, batch.timestamps())
            writer.flush()
            yield len(batch.values)


def _prepare(client: Client, topic: str, partitions: int | None, timestamps: list[int] | None) -> int:
    count = ensure_topic(client, topic, partitions or 1, KEEP_EVERYTHING).partitions
    if partitions not in (None, count):
        raise InputError(f"topic {topic} already has {count} partitions, not {partitions}")
    settings = client.topic_settings(topic)
    retention_ms = int(settings["retention.ms"])
    expires = "delete" in settings["cleanup.policy"] and settings["message.timestamp.type"] == "CreateTime"
    if timestamps and expires and 0 <= retention_ms < time.time() * 1000 - min(timestamps):
        raise InputError(
            f"topic {topic} deletes messages older than {format_span(timedelta(milliseconds=retention_ms))}, "
            "and the first events are: name a new topic, or set retention.ms=-1 on this one"
        )
    return count


def _paced(batches: Iterable[Outgoing], rate: float) -> Iterator[Outgoing]:
    due = time.monotonic()
    for batch in batches:
        for piece in batch.cut(max(1, round(min(len(batch.values), rate * PACE_SECONDS)))):
            time.sleep(max(0, due - time.monotonic()))
            yield piece
            due += len(piece.values) / rate
