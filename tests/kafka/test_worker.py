"""The service on a real broker, in this process. test_faults.py kills it; test_cli.py runs its command."""

import json
import logging
import threading
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import msgspec
import numpy as np
import pytest
from kafka import KafkaAdminClient

from consumers.errors import RunError
from consumers.kafka import port, shard, store, worker
from consumers.kafka.store import Store
from consumers.kafka.topics import KEEP_EVERYTHING, ensure_topic
from incdbscan import InputError, Stream
from incdbscan.stream import Settings, make_settings
from tests.kafka.faults import relabel_in_one_step
from tests.kafka.helpers import (
    ON_BROKER,
    by_key,
    has_caught_up,
    job_for,
    publish,
    read_all,
    read_json,
    run_to_end,
    running,
    stream,
    wait_until,
)
from tests.stream.released import assert_episodes_carry_on, oracle_records, released, without_episodes
from tests.stream.streams import assert_same_records

pytestmark = ON_BROKER
SETTINGS = Settings(("x", "y"), 0.4, 4, window=200, id="id", time="time")


def replayed(events, settings=SETTINGS):
    """The records of a stream alone, with no Kafka and no JSON."""
    return list(Stream(settings).process(events))


def shards_of(registry):
    samples = (sample for metric in registry.collect() for sample in metric.samples)
    return {sample.labels["shard"] for sample in samples if sample.name == "incdbscan_live_points"}


def test_recovery_needs_neither_old_input_nor_the_groups_offsets(client, topic):
    events, job = stream(1500), job_for(topic, SETTINGS, snapshot_events=400)
    publish(client, topic, events[:1000])
    run_to_end(client, job)
    client.delete_before(topic, 0, 1000)
    with closing(client.writer(topic, job.group)) as operator:
        operator.fence()
        operator.begin()
        operator.commit(topic, {0: 5000})
    publish(client, topic, events[1000:])
    run_to_end(client, job)
    assert read_json(client, job.output) == replayed(events)


@pytest.mark.parametrize("idle", ["never", None])
def test_a_released_state_topic_is_taken_over_in_mid_stream(client, topic, idle):
    """The fixture has a keyed snapshot with lags, held events and open episodes, and a journal after it."""
    case = released("kafka/state-topic-1")
    job = job_for(topic, make_settings(case["settings"] | {"idle": idle}), snapshot_events=30)
    publish(client, topic, case["before"] + case["after"][:40])
    ensure_topic(client, job.state, 1, KEEP_EVERYTHING)
    keys, entries = zip(
        *((key, msgspec.msgpack.decode(value)) for key, value in case["messages"]), strict=True
    )
    entries[0]["source"] |= {"group": job.group, "topic": topic, "topic_id": client.describe(topic).id}
    with closing(client.writer()) as writer:
        writer.send(job.state, 0, keys, map(msgspec.msgpack.encode, entries))
        writer.flush()
    run_to_end(client, job)
    publish(client, topic, case["after"][40:])
    run_to_end(client, job)
    assert_episodes_carry_on(found := read_json(client, job.output), case)
    if idle:
        assert_same_records(without_episodes(found), without_episodes(oracle_records(case, finish=False)))
    else:  # the old journal is applied by the old rules, and only later events empty keys
        old = Stream(replace(job.settings, idle="never"))
        old.process(case["before"])
        records = Stream.from_bytes(old.to_bytes(), job.settings).process(case["after"])
        assert by_key(without_episodes(found)) == by_key(without_episodes(records))


def test_one_worker_then_three_then_one_on_six_partitions(client, topic):
    settings = replace(SETTINGS, key="site", window=60)
    events, job = stream(6000, keys=24), job_for(topic, settings, stop_at_end=False, snapshot_events=300)
    slices = (events[start : start + 1000] for start in range(0, len(events), 1000))

    def feed_until(condition):
        publish(client, topic, next(slices), partitions=6)
        wait_until(condition)
        publish(client, topic, next(slices))
        wait_until(lambda: has_caught_up(client, job.group, topic))

    ensure_topic(client, topic, 6, KEEP_EVERYTHING)
    with running(client, job) as (first, _):
        feed_until(lambda: len(shards_of(first)) == 6)
        with ExitStack() as others:
            workers = [first] + [others.enter_context(running(client, job))[0] for _ in range(2)]
            feed_until(lambda: all(len(shards_of(each)) == 2 for each in workers))
        feed_until(lambda: len(shards_of(first)) == 6)
    alone = {
        site: [event for event in events if event["site"] == site] for site in {e["site"] for e in events}
    }
    assert by_key(read_json(client, job.output)) == {site: replayed(alone[site], settings) for site in alone}


def test_with_no_key_one_worker_merges_all_partitions_and_the_other_stands_by(client, topic):
    events, job = stream(3000, keys=12), job_for(topic, SETTINGS, stop_at_end=False)
    publish(client, topic, events[:2000], partitions=3)
    with running(client, job) as (first, _):
        wait_until(lambda: has_caught_up(client, job.group, topic))
        with running(client, job) as (second, _):
            publish(client, topic, events[2000:])
            wait_until(lambda: has_caught_up(client, job.group, topic))
            wait_until(lambda: len(shards_of(first)) + len(shards_of(second)) == 1)
    records = read_json(client, job.output)
    arrivals = [record["id"] for record in records if record.get("cause") == "insert"]
    # The backlog has one order. What arrives live is merged as it comes.
    assert arrivals[:2000] == [event["id"] for event in events[:2000]]
    assert sorted(arrivals) == sorted(event["id"] for event in events)
    assert records == replayed([events[int(name[1:])] for name in arrivals])


def test_the_state_topic_stays_bounded_over_twenty_turns_of_the_window(client, topic, monkeypatch):
    monkeypatch.setattr(store, "MAX_SNAPSHOT_TIME_SHARE", np.inf)
    events, job = stream(4000), job_for(topic, SETTINGS, stop_at_end=False, snapshot_events=400)
    ensure_topic(client, topic, 1, KEEP_EVERYTHING)
    sizes = []
    with running(client, job), closing(client.writer()) as writer:
        for start in range(0, 4000, 200):
            writer.send(topic, 0, [None] * 200, [json.dumps(e).encode() for e in events[start : start + 200]])
            writer.flush()
            wait_until(lambda: has_caught_up(client, job.group, topic))
            if start in (600, 3800):
                sizes.append(settled_size(client, job))
    assert sizes[1] < 2 * sizes[0]
    assert client.offsets(job.state, [0], port.FIRST)[0] > 30


def settled_size(client, job):
    while True:
        try:
            return read_all(client, job.state).sizes.sum()
        except port.OffsetGoneError:  # a snapshot's deletion overtook the read
            continue


def test_a_step_with_more_records_than_may_be_pending_commits(client, topic):
    """scripts/faults does this with a million points."""
    assert relabel_in_one_step(client, topic, 25_000) == 25_000


def test_a_slow_output_holds_up_the_input(one_client, topic, monkeypatch):
    commit, ahead = Store.commit, []

    def slow(self, entry):
        time.sleep(0.03)
        ahead.append(self.stream.stats.steps - entry.offsets[0])
        commit(self, entry)

    monkeypatch.setattr(Store, "commit", slow)
    monkeypatch.setattr(shard, "MAX_BATCH_MESSAGES", 100)
    publish(one_client, topic, stream(1500))
    run_to_end(one_client, job_for(topic, SETTINGS))
    assert len(ahead) > 10 and max(ahead) <= 100


def test_bad_events_become_dead_letters_and_the_stream_goes_on(client, topic):
    settings = replace(SETTINGS, window=timedelta(seconds=200))
    events, job = stream(400), job_for(topic, settings, alerts=f"{topic}.alerts")
    bad = [
        (b"\xff{", "invalid"),
        ({**events[0], "time": 1_600_000_299, "x": "Infinity"}, "invalid"),
        ({**events[0], "pad": "x" * 900_000, "y": None}, "invalid"),
        (events[0], "late"),
        ({**events[0], "time": "2999-01-01"}, "future"),
        ({"op": "delete", "id": "nobody"}, "unknown_id"),
    ]
    publish(client, topic, [*events[:300], *(event for event, _ in bad), *events[300:]])
    run_to_end(client, job)
    letters = read_json(client, job.dead_letters)
    assert [(letter["offset"], letter["kind"]) for letter in letters] == [
        (offset, kind) for offset, (_, kind) in enumerate(bad, 300)
    ]
    assert all(letter["reason"] and letter["topic"] == topic for letter in letters)
    assert json.loads(letters[-1]["value"]) == bad[-1][0]
    expected = replayed(events, settings)
    alerts = [record for record in expected if record["type"] == "alert"]
    assert read_json(client, job.alerts) == alerts != []
    assert read_json(client, job.output) == [record for record in expected if record["type"] != "alert"]


def test_points_are_keyed_by_id_and_clusters_by_label(one_client, topic):
    job = job_for(topic, replace(SETTINGS, emit=("points", "clusters")))
    publish(one_client, topic, stream(50))
    run_to_end(one_client, job)
    found = read_all(one_client, job.output)
    records = [json.loads(value) for value in found.values]
    assert {record["type"] for record in records} == {"point", "cluster"}
    assert [key.decode() for key in found.keys] == [str(r.get("id", r["label"])) for r in records]


def test_refusing_nearly_everything_and_holding_are_logged(one_client, topic, caplog):
    caplog.set_level(logging.INFO, "consumers")
    publish(one_client, topic, [{"x": 1, "id": "a", "time": 0}] * 99 + stream(1))
    run_to_end(one_client, job_for(topic, replace(SETTINGS, scale="standard")))
    (complaint,) = [record for record in caplog.records if record.levelname == "ERROR"]
    assert "nearly every event" in complaint.message and "'y' is missing" in complaint.reason
    assert "holding events" in caplog.text


def test_new_state_can_start_at_a_time(one_client, topic):
    events = stream(20)
    publish(one_client, topic, events[:10])
    job = job_for(topic, SETTINGS, since=datetime.now(UTC) + timedelta(minutes=1))
    run_to_end(one_client, job)
    publish(one_client, topic, events[10:])
    run_to_end(one_client, job)
    assert read_json(one_client, job.output) == replayed(events[10:])


def other_settings(client, job, broker):
    return replace(job, settings=replace(job.settings, eps=0.5)), "--eps 0.4, not 0.5"


def lost_input(client, job, broker):
    publish(client, job.input, stream(10))
    client.delete_before(job.input, 0, 25)
    return job, "input was lost before it was read"


def more_partitions(client, job, broker):
    client.grow(job.input, 2)
    wait_until(lambda: client.describe(job.input).partitions == 2)
    return job, "partitions"


def more_shards(client, job, broker):
    return replace(
        more_partitions(client, job, broker)[0], settings=replace(job.settings, key="site")
    ), "partitions"


def recreated_input(client, job, broker):
    with closing(KafkaAdminClient(bootstrap_servers=broker)) as admin:
        admin.delete_topics([job.input])
    wait_until(lambda: client.describe(job.input) is None)
    publish(client, job.input, stream(30))
    return job, "deleted and created again"


def emptied_state(client, job, broker):
    client.delete_before(job.state, 0, client.offsets(job.state, [0], port.END)[0])
    return job, "snapshot has been deleted"


def no_state(client, job, broker):
    return replace(job, state=f"{job.state}2"), "there is none, although group"


@pytest.mark.parametrize(
    "mishap",
    [other_settings, lost_input, more_partitions, more_shards, recreated_input, emptied_state, no_state],
)
def test_state_that_does_not_fit_stops_the_service_unless_it_may_rebuild(one_client, broker, topic, mishap):
    publish(one_client, topic, stream(20))
    run_to_end(one_client, job_for(topic, SETTINGS))
    job, message = mishap(one_client, job_for(topic, SETTINGS), broker)
    job = replace(job, output=f"{topic}.new", alerts=f"{topic}.new")
    with pytest.raises(InputError, match=f"{message}.*--rebuild"):
        run_to_end(one_client, job)
    for _ in range(2):  # the second start finds state that fits, and keeps it
        run_to_end(one_client, replace(job, rebuild=True))
    steps = [
        record["step"] for record in read_json(one_client, job.output) if record.get("cause") == "insert"
    ]
    assert steps == list(range(len(read_all(one_client, topic))))


def test_a_change_of_partitions_stops_a_running_service(one_client, topic):
    ensure_topic(one_client, topic, 1, {})
    with running(one_client, job_for(topic, SETTINGS, stop_at_end=False)) as (metrics, run):
        wait_until(lambda: shards_of(metrics))
        one_client.grow(topic, 2)
        with pytest.raises(InputError, match="number of partitions changed"):
            run.result(60)


def test_a_state_topic_that_would_forget_is_refused(one_client, topic):
    job = job_for(topic, SETTINGS)
    ensure_topic(one_client, topic, 1, {})
    ensure_topic(one_client, job.state, 1, {"cleanup.policy": "compact"})
    with pytest.raises(InputError, match=r"set cleanup\.policy=delete, retention\.ms=-1 on it"):
        run_to_end(one_client, job)


def test_a_commit_that_fails_after_the_step_loses_and_repeats_nothing(client, topic, monkeypatch):
    commit, failures = Store.commit, [True, False, True, False]

    def failing(*arguments):
        if failures and failures.pop():
            raise port.KafkaError("the broker went away")
        commit(*arguments)

    monkeypatch.setattr(Store, "commit", failing)
    events, job = stream(1000), job_for(topic, SETTINGS)
    publish(client, topic, events)
    run_to_end(client, job)
    assert not failures
    assert read_json(client, job.output) == replayed(events)


def test_the_watchdog_ends_a_worker_whose_call_never_returns(one_client, topic, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(worker, "WATCHDOG_SECONDS", 1)
    monkeypatch.setattr(Store, "take_over", lambda *_: released.wait())
    ensure_topic(one_client, topic, 1, {})
    with pytest.raises(RunError, match="no progress"):
        run_to_end(one_client, job_for(topic, SETTINGS))
    released.set()
