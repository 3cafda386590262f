"""Notices that producers spread a key over partitions, which would give it a clustering in each."""

import logging
import random
import time
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from consumers.kafka import port
from consumers.kafka.background import spawn
from consumers.kafka.decoding import Decoder
from consumers.kafka.job import Job
from consumers.kafka.messages import Messages
from consumers.kafka.port import Client
from consumers.kafka.topics import offsets_from, read_between
from incdbscan import InputError
from incdbscan.stream import EventReader, Fields, shown

log = logging.getLogger(__name__)

SAMPLE_MESSAGES = 500  # of each partition
SAMPLE_PARTITIONS = 8
SAMPLE_SECONDS = 3
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1, 60
MOST_STRAYS = 2  # so few are a message sent by hand, for which a service should not stop


class SpreadCheck:
    """Other workers may own the other partitions, so each shard samples them, before it applies a batch."""

    def __init__(self, client: Client, job: Job, shard: int, partitions: int) -> None:
        self._client, self._job = client, job
        self._others = [
            partition for partition in range(partitions) if partition != shard and job.settings.key
        ]
        self._decoder = Decoder(EventReader(Fields(key=job.settings.key)), job.registry)
        self._pause, self._due = FIRST_PAUSE_SECONDS, 0.0

    def check(self, batch: Messages) -> None:
        if not (self._others and len(batch)) or time.monotonic() < self._due:
            return
        messages = Messages.concat([batch.take(slice(SAMPLE_MESSAGES)), *self._sample_in_time(batch)])
        events, _ = self._decoder.decode(messages)
        self._due, self._pause = time.monotonic() + self._pause, min(2 * self._pause, LONGEST_PAUSE_SECONDS)
        events = events.take(~events.ticks)
        assert events.keys is not None
        seen = pa.table({"key": events.keys.to_arrow(), "partition": messages.partitions[events.positions]})
        counts = seen.group_by(["key", "partition"]).aggregate([([], "count_all")])
        keys = counts.group_by("key").aggregate(
            [("count_all", "sum"), ("count_all", "max"), ("partition", "list")]
        )
        strays = keys["count_all_sum"].to_numpy() - keys["count_all_max"].to_numpy()
        if strays.any():
            self._report(keys.slice(strays.argmax(), 1).to_pylist()[0], int(strays.sum()))

    def _sample_in_time(self, batch: Messages) -> list[Messages]:
        """Only the first check is worth waiting for while another partition has no leader."""
        sample = partial(self._sample, int(batch.timestamps[0]))
        if not self._due:
            return sample()
        with suppress(TimeoutError, port.KafkaError):
            return spawn(sample).result(SAMPLE_SECONDS)
        return []

    def _sample(self, timestamp: int) -> list[Messages]:
        """Messages of other partitions from around this time."""
        client, topic = self._client, self._job.input
        chosen = random.sample(self._others, min(len(self._others), SAMPLE_PARTITIONS))
        firsts = offsets_from(client, topic, chosen, self._job.since)
        ends = client.offsets(topic, chosen, port.END)
        starts = {}
        for partition, offset in client.offsets(topic, chosen, max(timestamp, 0)).items():
            start = min(
                np.inf if offset < 0 else offset - SAMPLE_MESSAGES // 2, ends[partition] - SAMPLE_MESSAGES
            )
            starts[partition] = max(firsts[partition], int(start))
        stops = {
            partition: min(ends[partition], start + SAMPLE_MESSAGES) for partition, start in starts.items()
        }
        return list(read_between(client, topic, starts, stops))

    def _report(self, worst: dict[str, Any], strays: int) -> None:
        partitions = ", ".join(map(str, sorted(worst["partition_list"])))
        problem = (
            f"the key {shown(worst['key'])} is in partitions {partitions} of "
            f"{self._job.input}, and would be clustered apart in each. Have all producers set the field "
            f"{shown(self._job.settings.key or '')} as the message key, with one partitioner"
        )
        if strays > MOST_STRAYS:
            raise InputError(f"{problem}; then start a new --group, with --from the time of that change")
        log.error("a key is in the wrong partition", extra={"reason": problem})
