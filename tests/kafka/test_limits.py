"""Brokers and topics that are not as the stock ones, and inputs that are held up."""

import json
import time
from concurrent.futures import Future
from contextlib import closing
from types import SimpleNamespace

import pytest
from prometheus_client import generate_latest

from consumers.kafka import input_watch, port
from consumers.kafka.connection import Connection
from consumers.kafka.python_client import PythonClient
from consumers.kafka.topics import KEEP_EVERYTHING, ensure_topic
from incdbscan import InputError, Stream
from incdbscan.stream import Settings
from tests.kafka.helpers import (
    ON_BROKER,
    has_caught_up,
    job_for,
    publish,
    read_json,
    run_to_end,
    running,
    stream,
    wait_until,
)
from tests.kafka.memory import MemoryCluster
from tests.kafka.stuck import firing

pytestmark = ON_BROKER
SETTINGS = Settings(("x", "y"), 0.4, 4, id="id", time="time")


def test_chunks_batches_and_dead_letters_fit_the_topics_limits(client, topic):
    job, events = job_for(topic, SETTINGS, snapshot_events=1000), stream(4000)
    for name in (job.state, job.output, job.dead_letters):
        ensure_topic(client, name, 1, KEEP_EVERYTHING | {"max.message.bytes": str(2**15)})
    for part in ([b"\x01" * 60_000, *events[:3500]], events[3500:]):
        publish(client, topic, part)
        run_to_end(client, job)
    assert read_json(client, job.output) == list(Stream(SETTINGS).process(events))
    assert [letter["bytes"] for letter in read_json(client, job.dead_letters)] == [60_000]


def test_confluent_takes_a_short_transaction_timeout_and_the_new_group_protocol(broker, topic):
    options = {"transaction_timeout_ms": 20_000, "group_protocol": "consumer"}
    with closing(Connection(broker, "confluent", options).open()) as client:
        publish(client, topic, stream(50))
        run_to_end(client, job := job_for(topic, SETTINGS))
        assert read_json(client, job.output) == list(Stream(SETTINGS).process(stream(50)))


def test_an_open_upstream_transaction_holds_up_no_other_partition_and_fires_a_rule(client, topic):
    job = job_for(topic, SETTINGS, stop_at_end=False)
    ensure_topic(client, topic, 2, KEEP_EVERYTHING)
    values = [json.dumps(event).encode() for event in stream(10)]
    with closing(client.writer(topic, topic)) as upstream, closing(client.writer()) as plain:
        upstream.fence()
        upstream.begin()
        upstream.send(topic, 0, [None], values[:1])
        upstream.flush()
        plain.send(topic, 1, [None] * 9, values[1:])
        plain.flush()
        with running(client, job) as (metrics, _):
            wait_until(lambda: metrics.get_sample_value("incdbscan_messages_total", {"shard": "0"}) == 9)
            wait_until(lambda: metrics.get_sample_value("incdbscan_lag_messages", {"shard": "0"}) == 1)
            assert firing(generate_latest(metrics).decode()) == {"IncdbscanNotCommitting"}
            upstream.commit(topic, {0: 0})
            wait_until(lambda: metrics.get_sample_value("incdbscan_messages_total", {"shard": "0"}) == 10)


def test_a_deletion_that_never_ends_holds_up_no_commit():
    cluster, job, never = MemoryCluster(), job_for("events", SETTINGS, snapshot_events=10), Future()
    cluster.delete_before = lambda *_: never.result()
    publish(cluster, job.input, stream(500))
    run_to_end(cluster, job)
    never.set_result(None)
    assert has_caught_up(cluster, job.group, job.input)


def test_a_topic_is_believed_deleted_only_if_it_stays_away(monkeypatch):
    monkeypatch.setattr(input_watch, "GONE_SECONDS", 2)
    cluster, job = MemoryCluster(), job_for("events", SETTINGS, stop_at_end=False)
    publish(cluster, job.input, stream(10))
    with running(cluster, job) as (_, run):
        wait_until(lambda: has_caught_up(cluster, job.group, job.input))
        hidden = cluster.topics.pop(job.input)
        time.sleep(1)
        cluster.topics[job.input] = hidden
        publish(cluster, job.input, stream(20)[10:])
        wait_until(lambda: has_caught_up(cluster, job.group, job.input))
        del cluster.topics[job.input]
        with pytest.raises(InputError, match="was deleted"):
            run.result(60)


def test_brokers_may_forbid_segment_sizes_and_have_no_topic_ids():
    cluster, job = MemoryCluster(), job_for("events", SETTINGS)
    create = cluster.create

    def create_as_serverless(topic, partitions, replicas, settings):
        if "segment.bytes" in settings:
            raise port.failure(44, "policy violation")
        create(topic, partitions, replicas, settings)

    cluster.create = create_as_serverless
    old_broker = SimpleNamespace(
        _admin=SimpleNamespace(describe_topics=lambda _: [{"error_code": 0, "partitions": []}])
    )
    for end, topic_id in [
        (10, PythonClient.describe(old_broker, "events").id),
        (20, "0" * 32),
        (30, "1" * 32),
    ]:
        publish(cluster, job.input, stream(30)[end - 10 : end])
        cluster.topics[job.input] = cluster.topics[job.input]._replace(id=topic_id)
        run_to_end(cluster, job)
    assert read_json(cluster, job.output) == list(Stream(SETTINGS).process(stream(30)))
