"""Finding topics, creating the service's own, and checking that they are safe to use."""

import logging
import time
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import datetime

from consumers.kafka import port
from consumers.kafka.job import Job
from consumers.kafka.merging import MergingReader
from consumers.kafka.messages import Messages
from consumers.kafka.port import Client, Offsets, Topic
from incdbscan import InputError

log = logging.getLogger(__name__)

USUAL_REPLICAS = 3
CAUTIOUS_MAX_BYTES = 2**17  # for a topic whose limit may not be read
KEEP_EVERYTHING = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
COMPACTED = {"cleanup.policy": "compact", "segment.ms": "3600000"}  # the newest segment is never compacted
SMALL_SEGMENTS = {"segment.bytes": str(2**26)}  # deleted records leave the disk a segment at a time


@dataclass(frozen=True)
class TopicLayout:
    """The topics as they stood at the start."""

    input: Topic
    shards: dict[int, list[int]]  # the input partitions of each shard
    partition_counts: dict[str, int]  # of the topics that the service writes to
    max_bytes: int  # the least of their `max.message.bytes`
    stops: Offsets | None  # with --stop-at-end


def prepare_topics(client: Client, job: Job) -> TopicLayout:
    source = existing_topic(client, job.input)
    partitions = list(range(source.partitions))
    shards = {partition: [partition] for partition in partitions} if job.settings.key else {0: partitions}
    limits, counts = [_prepare_state_topic(client, job, len(shards))], {}
    for topic in dict.fromkeys([job.output, job.alerts, job.dead_letters]):
        counts[topic] = ensure_topic(client, topic, len(shards), {}, job.replication_factor).partitions
        settings = settings_if_allowed(client, topic)
        if topic != job.dead_letters and "compact" in settings.get("cleanup.policy", ""):
            raise InputError(
                f"topic {topic} is compacted, which would drop records; set cleanup.policy=delete on it"
            )
        limits.append(max_bytes(settings))
    if job.table:
        counts[job.table] = len(shards)
        limits.append(_prepare_table(client, job, job.table, len(shards)))
    stops = client.offsets(job.input, partitions, port.END) if job.stop_at_end else None
    return TopicLayout(source, shards, counts, min(limits), stops)


def recheck_topics(client: Client, job: Job, layout: TopicLayout) -> TopicLayout:
    """A topic that was deleted is not created again: its readers would not know that records are missing."""
    counts = {}
    for name in [job.input, job.state, *layout.partition_counts]:
        if (topic := client.describe(name)) is None:
            raise port.KafkaError(f"topic {name} does not exist; the service goes on once it does")
        if name in layout.partition_counts:
            counts[name] = min(topic.partitions, layout.partition_counts[name])
    return replace(layout, partition_counts=counts)


def max_bytes(settings: Mapping[str, str]) -> int:
    return min(int(settings.get("max.message.bytes", CAUTIOUS_MAX_BYTES)), port.USUAL_MAX_BYTES)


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
    reader = client.reader(topic, starts)
    with closing(MergingReader(reader, starts, stops, lambda messages: messages.times)) as source:
        while not source.finished:
            if len(messages := source.read(port.MAX_POLL_MESSAGES)):
                yield messages


def read_partition(
    client: Client, topic: str, partition: int, past_open_transactions: bool = True
) -> closing[Generator[Messages, None, None]]:
    """All of it. To get past an open transaction, it waits for that to end."""
    bounds = (
        client.offsets(topic, [partition], at, not past_open_transactions) for at in (port.FIRST, port.END)
    )
    return closing(read_between(client, topic, *bounds))


def _prepare_state_topic(client: Client, job: Job, shards: int) -> int:
    """Returns its `max.message.bytes`."""
    with suppress(port.RefusedError):  # MSK Serverless forbids the size of segments
        ensure_topic(client, job.state, shards, KEEP_EVERYTHING | SMALL_SEGMENTS, job.replication_factor)
    topic = ensure_topic(client, job.state, shards, KEEP_EVERYTHING, job.replication_factor)
    found = KEEP_EVERYTHING | settings_if_allowed(client, job.state)
    if wrong := [f"{name}={value}" for name, value in KEEP_EVERYTHING.items() if found[name] != value]:
        raise InputError(f"the state topic {job.state} would lose state; set {', '.join(wrong)} on it")
    _check_replicas(client, job, topic)
    if topic.partitions < shards:
        _grow_state_topic(client, job, topic, shards)
    return max_bytes(found)


def _prepare_table(client: Client, job: Job, name: str, shards: int) -> int:
    """Returns its `max.message.bytes`."""
    if ensure_topic(client, name, shards, COMPACTED, job.replication_factor).partitions < shards:
        raise InputError(f"--table {name} needs a partition for each of the {shards} shards")
    settings = settings_if_allowed(client, name)
    if settings.get("cleanup.policy", "compact") != "compact":
        raise InputError(
            f"--table {name} would lose quiet clusters in time; set cleanup.policy=compact on it"
        )
    return max_bytes(settings)


def _grow_state_topic(client: Client, job: Job, topic: Topic, shards: int) -> None:
    if not job.rebuild:
        raise InputError(
            f"{job.input} has {shards} partitions but the state topic {job.state} has {topic.partitions}: "
            "a key may no longer be where its points are. "
            "If this is the same service, pass --rebuild with a new --output"
        )
    client.grow(job.state, shards)
    _once_known(client, job.state, shards)


def _usual_replicas(client: Client) -> int:
    return min(USUAL_REPLICAS, len(client.brokers()))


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


def settings_if_allowed(client: Client, topic: str) -> dict[str, str]:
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
