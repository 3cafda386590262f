"""Finding topics, creating the service's own, and checking that they are safe to use."""

import logging
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from consumers.kafka import port
from consumers.kafka.job import Job
from consumers.kafka.port import Client, Offsets, Topic
from incdbscan import InputError

log = logging.getLogger(__name__)

KEEP_EVERYTHING = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
# Deleted records leave the disk a segment at a time.
STATE_SETTINGS = {**KEEP_EVERYTHING, "segment.bytes": str(2**26)}


@dataclass(frozen=True)
class TopicLayout:
    """The topics as they stood at the start."""

    input: Topic
    shards: dict[int, list[int]]  # the input partitions of each shard
    partition_counts: dict[str, int]  # of the topics that the service writes to
    stops: Offsets | None  # with --stop-at-end


def prepare_topics(client: Client, job: Job) -> TopicLayout:
    source = existing_topic(client, job.input)
    partitions = list(range(source.partitions))
    shards = {partition: [partition] for partition in partitions} if job.settings.key else {0: partitions}
    _prepare_state_topic(client, job, len(shards))
    written = dict.fromkeys([job.output, job.alerts, job.dead_letters])
    counts = {topic: ensure_topic(client, topic, len(shards), {}).partitions for topic in written}
    stops = client.offsets(job.input, partitions, port.END) if job.stop_at_end else None
    return TopicLayout(source, shards, counts, stops)


def existing_topic(client: Client, name: str) -> Topic:
    if topic := client.describe(name):
        return topic
    raise InputError(f"there is no topic {name}; `incdbscan produce FILE --topic {name}` would create it")


def ensure_topic(client: Client, name: str, partitions: int, settings: Mapping[str, str]) -> Topic:
    """A missing topic is created, with the brokers' default replication."""
    if topic := client.describe(name):
        return topic
    try:
        client.create(name, partitions, settings)
    except port.RefusedError as error:
        needs = "".join(f", {setting}={value}" for setting, value in settings.items())
        raise port.RefusedError(f"create topic {name} (partitions={partitions}{needs}). {error}") from error
    log.info("topic created", extra={"topic": name, "partitions": partitions})
    return _once_known(client, name, partitions)


def offsets_from(client: Client, topic: str, partitions: Iterable[int], since: datetime | None) -> Offsets:
    """The first offsets with a timestamp from `since` on."""
    if since is None:
        return client.offsets(topic, partitions, port.FIRST)
    ends = client.offsets(topic, partitions, port.END)
    found = client.offsets(topic, ends, max(0, int(since.timestamp() * 1000)))
    return {partition: offset if offset >= 0 else ends[partition] for partition, offset in found.items()}


def _prepare_state_topic(client: Client, job: Job, shards: int) -> None:
    topic = ensure_topic(client, job.state, shards, STATE_SETTINGS)
    found = client.topic_settings(job.state)
    if wrong := [f"{name}={value}" for name, value in KEEP_EVERYTHING.items() if found[name] != value]:
        raise InputError(f"the state topic {job.state} would lose state; set {', '.join(wrong)} on it")
    if topic.partitions >= shards:
        return
    if not job.rebuild:
        raise InputError(
            f"{job.input} has {shards} partitions but the state topic {job.state} has {topic.partitions}: "
            "a key may no longer be where its points are. Pass --rebuild to start afresh"
        )
    client.grow(job.state, shards)
    _once_known(client, job.state, shards)


def _once_known(client: Client, name: str, partitions: int) -> Topic:
    """Brokers learn of a change a moment after the controller has made it."""
    deadline = time.monotonic() + port.CONNECT_SECONDS
    while time.monotonic() < deadline:
        if (topic := client.describe(name)) and topic.partitions >= partitions:
            return topic
        time.sleep(0.02)
    raise port.KafkaError(f"topic {name} did not appear within {port.CONNECT_SECONDS} s")
