"""Keeps a service out of another's state, and out of an output whose readers it would mislead."""

import logging
from collections.abc import Iterable
from contextlib import closing, suppress

from consumers.errors import with_flags
from consumers.kafka import port
from consumers.kafka.job import Job
from consumers.kafka.port import Client
from consumers.kafka.state import SnapshotEntry, StateOwner, StoredState
from consumers.kafka.topics import TopicLayout, has_state, read_between, read_partition
from incdbscan import InputError, StateError
from incdbscan.stream import saved_settings

log = logging.getLogger(__name__)

ALERT_START = b'{"type":"alert"'
NEW_TOPIC_ADVICE = "name a new topic, and move its readers over"


class ForeignStateError(InputError):
    """Not even --rebuild may discard this state."""


def check_before_joining(client: Client, job: Job, layout: TopicLayout) -> None:
    """A wrong start must fail here. Once in the group, it would fence a healthy worker first."""
    if snapshot := _first_snapshot(client, job):
        require_owner(snapshot.source, job)
        try:
            saved_settings(snapshot.data, job.settings, job.reconfigure)
        except StateError as error:
            if not job.rebuild:
                raise unusable_state(job, error) from error
    # A worker stores its state before any record, so this order cannot blame one of this service.
    elif is_used(client, job.output, range(layout.partition_counts[job.output])) and not has_state(
        client, job
    ):
        raise written_by_another(job)


def require_owner(owner: StateOwner, job: Job) -> None:
    if (owner.group, owner.topic) != (job.group, job.input):
        raise ForeignStateError(
            f"the state in topic {job.state} belongs to group {owner.group} reading topic {owner.topic}; "
            "give this service a --group and a --state-topic of its own"
        )


def unusable_state(job: Job, cause: InputError) -> InputError:
    return InputError(
        f"cannot go on from the state in topic {job.state}: {with_flags(cause)}. "
        "A second service needs a --group of its own. "
        "To discard this one's state, stop all its workers and pass --rebuild with a new --output"
    )


def written_by_another(job: Job) -> InputError:
    return InputError(f"--output {job.output} holds another service's steps and labels; {NEW_TOPIC_ADVICE}")


def require_unused_for_rebuild(client: Client, job: Job, layout: TopicLayout, shard: int) -> None:
    """Steps, labels and episodes start from 0 again, and old alerts are raised again."""
    for option, topic in {"--output": job.output, "--alerts": job.alerts}.items():
        # Where shards share a partition, one could not tell another's new records from old ones.
        if layout.partition_counts[topic] < len(layout.shards) or is_used(
            client, topic, [shard], for_rebuild=True
        ):
            raise InputError(
                f"--rebuild starts again from step 0, so it needs an unused {option} with a partition "
                f"for each shard, which {topic} is not; {NEW_TOPIC_ADVICE}"
            )


def is_used(client: Client, topic: str, partitions: Iterable[int], for_rebuild: bool = False) -> bool:
    """Whether the first committed messages hold more than alerts, which services may share a topic for."""
    firsts = client.offsets(topic, partitions, port.FIRST)
    try:
        with closing(read_between(client, topic, firsts, client.offsets(topic, firsts, port.END))) as batches:
            values = next((messages.values for messages in batches), ())
    except port.RefusedError as error:
        log.warning("cannot check that a topic is unused", extra={"topic": topic, "reason": str(error)})
        return for_rebuild
    return any(for_rebuild or not (value or b"").startswith(ALERT_START) for value in values)


def _first_snapshot(client: Client, job: Job) -> SnapshotEntry | None:
    """The first shard's. If it is damaged or deleted meanwhile, the shard will find that out itself."""
    stored = StoredState()
    with (
        suppress(port.OffsetGoneError, InputError),
        read_partition(client, job.state, 0, past_open_transactions=False) as batches,
    ):
        for messages in batches:
            stored.add_all(messages)
            if stored.snapshot:
                break
    return stored.snapshot
