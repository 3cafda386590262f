"""Finding topics, creating the service's own, and checking that they are safe to use."""

import logging
import time
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from consumers.kafka import port
from consumers.kafka.job import Job
from consumers.kafka.merging import POLL_SECONDS
from consumers.kafka.messages import Messages
from consumers.kafka.port import Client, Offsets, Topic
from incdbscan import InputError

log = logging.getLogger(__name__)

USUAL_REPLICAS = 3
STALL_SECONDS = 60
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
    counts = {
        topic: ensure_topic(client, topic, len(shards), {}, job.replication_factor).partitions
        for topic in written
    }
    for topic in dict.fromkeys([job.output, job.alerts]):
        if "compact" in _settings_if_allowed(client, topic).get("cleanup.policy", ""):
            raise InputError(
                f"topic {topic} is compacted, which would drop records; set cleanup.policy=delete on it"
            )
    stops = client.offsets(job.input, partitions, port.END) if job.stop_at_end else None
    return TopicLayout(source, shards, counts, stops)


def existing_topic(client: Client, name: str) -> Topic:
    if topic := client.describe(name):
        return topic
    raise InputError(f"there is no topic {name}; `incdbscan produce FILE --topic {name}` would create it")


def ensure_topic(
    client: Client, name: str, partitions: int, settings: Mapping[str, str], replicas: int | None = None
) -> Topic:
    """A missing topic is created. Of three replicas a write needs two, so one broker may be lost."""
    if topic := client.describe(name):
        return topic
    replicas = replicas or _usual_replicas(client)
    settings = {**settings, "min.insync.replicas": "2"} if replicas >= USUAL_REPLICAS else settings
    try:
        client.create(name, partitions, replicas, settings)
    except port.RefusedError as error:
        needs = "".join(f", {setting}={value}" for setting, value in settings.items())
        raise port.RefusedError(
            f"create topic {name} (partitions={partitions}, replicas={replicas}{needs}). {error}"
        ) from error
    log.info("topic created", extra={"topic": name, "partitions": partitions, "replicas": replicas})
    return _once_known(client, name, partitions)


def offsets_from(client: Client, topic: str, partitions: Iterable[int], since: datetime | None) -> Offsets:
    """The first offsets with a timestamp from `since` on."""
    if since is None:
        return client.offsets(topic, partitions, port.FIRST)
    ends = client.offsets(topic, partitions, port.END)
    found = client.offsets(topic, ends, max(0, int(since.timestamp() * 1000)))
    return {partition: offset if offset >= 0 else ends[partition] for partition, offset in found.items()}


def has_state(client: Client, job: Job) -> bool:
    """Whether any shard has ever been started."""
    partitions = range(existing_topic(client, job.state).partitions)
    return any(client.offsets(job.state, partitions, port.END, committed=False).values())


def read_between(
    client: Client, topic: str, starts: Offsets, stops: Offsets
) -> Generator[Messages, None, None]:
    """The committed messages, in batches that are not empty."""
    starts = {partition: start for partition, start in starts.items() if start < stops[partition]}
    if not starts:
        return
    deadline = time.monotonic() + STALL_SECONDS
    with closing(client.reader(topic, starts)) as reader:
        while len(done := [each for each in starts if reader.position(each) >= stops[each]]) < len(starts):
            reader.pause(done)
            messages = reader.poll(POLL_SECONDS)
            wanted = messages.offsets < np.array([stops[each] for each in messages.partitions.tolist()])
            if wanted.any():
                yield messages.take(wanted)
                deadline = time.monotonic() + STALL_SECONDS
            elif time.monotonic() > deadline:
                raise port.KafkaError(f"Kafka has sent nothing of topic {topic} for {STALL_SECONDS} s")


def _prepare_state_topic(client: Client, job: Job, shards: int) -> None:
    topic = ensure_topic(client, job.state, shards, STATE_SETTINGS, job.replication_factor)
    found = KEEP_EVERYTHING | _settings_if_allowed(client, job.state)
    if wrong := [f"{name}={value}" for name, value in KEEP_EVERYTHING.items() if found[name] != value]:
        raise InputError(f"the state topic {job.state} would lose state; set {', '.join(wrong)} on it")
    _check_replicas(client, job, topic)
    if topic.partitions >= shards:
        return
    if not job.rebuild:
        raise InputError(
            f"{job.input} has {shards} partitions but the state topic {job.state} has {topic.partitions}: "
            "a key may no longer be where its points are. "
            "If this is the same service, pass --rebuild with a new --output"
        )
    client.grow(job.state, shards)
    _once_known(client, job.state, shards)


def _usual_replicas(client: Client) -> int:
    return min(USUAL_REPLICAS, client.broker_count())


def _check_replicas(client: Client, job: Job, topic: Topic) -> None:
    """A service that is in use goes on, unless it was given a factor: stopping makes its state no safer."""
    wanted = job.replication_factor or _usual_replicas(client)
    if topic.replicas >= wanted:
        return
    problem = (
        f"the state topic {job.state} is the only copy of the state, and has a replication factor of "
        f"{topic.replicas}; raise it to {wanted}, or accept that with --replication-factor {topic.replicas}"
    )
    if job.replication_factor or not has_state(client, job):
        raise InputError(problem)
    log.error("the state has too few replicas", extra={"reason": problem})


def _settings_if_allowed(client: Client, topic: str) -> dict[str, str]:
    try:
        return client.topic_settings(topic)
    except port.RefusedError as error:
        log.warning("cannot check a topic's settings", extra={"topic": topic, "reason": str(error)})
        return {}


def _once_known(client: Client, name: str, partitions: int) -> Topic:
    """Brokers learn of a change a moment after the controller has made it."""
    deadline = time.monotonic() + port.CONNECT_SECONDS
    while time.monotonic() < deadline:
        if (topic := client.describe(name)) and topic.partitions >= partitions:
            return topic
        time.sleep(0.02)
    raise port.KafkaError(f"topic {name} did not appear within {port.CONNECT_SECONDS} s")
