"""Thousands of faults at seeded calls to the port, in memory and on one thread, so that a seed replays."""

import math
import random
from collections import Counter
from contextlib import suppress
from functools import cache
from itertools import islice

import pytest

from consumers.kafka import port, shard, store, table
from consumers.kafka.health import Progress
from consumers.kafka.merging import UNKNOWN_ENDS
from consumers.kafka.monitoring import Metrics, ShardMonitor
from consumers.kafka.topics import KEEP_EVERYTHING, prepare_topics
from incdbscan.stream import make_settings
from tests.kafka.faults import committed_output, eventful_stream
from tests.kafka.helpers import job_for, publish, read_table
from tests.kafka.memory import MemoryCluster

SETTINGS = make_settings(
    {"features": "x,y", "eps": 0.9, "min_samples": 3, "window": "60s", "id": "id", "time": "time"}
    | {"scale": "standard", "scale_events": 30, "warm_up": 20, "episode_gap": 10, "keep": "site"}
    | {"emit": "points,clusters,alerts,summaries", "summary_every": "20s", "min_size": 4}
)
JOB = job_for("events", SETTINGS, alerts="events.alerts", table="events.table", snapshot_events=40)
FAULTS_PER_RUN = 100
FAULT_CHANCES = [0.04, 0.1, 0.2]  # at each moment; with a low one, a run gets further between faults


class Deferred:
    """A background task that runs only when it is waited for: as late as a thread ever could."""

    def __init__(self, task):
        self._task, self._value, self._error = task, None, None

    def done(self):
        return True

    def result(self):
        task, self._task = self._task, lambda: self._value
        try:
            self._value = task()
        except port.KafkaError as error:
            self._error = error
        if self._error:
            raise self._error
        return self._value


@pytest.fixture(autouse=True)
def deterministic(monkeypatch):
    monkeypatch.setattr(shard, "spawn", Deferred)
    monkeypatch.setattr(store, "spawn", Deferred)
    monkeypatch.setattr(store.Store, "close", lambda self: self._deleting and self._deleting.result())
    monkeypatch.setattr(store, "MAX_SNAPSHOT_TIME_SHARE", math.inf)
    monkeypatch.setattr(table, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(table, "MAX_TIME_SHARE", math.inf)
    monkeypatch.setattr(shard, "FIRST_BATCH_MESSAGES", 8)
    monkeypatch.setattr(shard, "MAX_BATCH_MESSAGES", 20)


class Simulation:
    """At any moment a call may fail, or its shard may freeze while a successor works, and then wake."""

    def __init__(self, seed, faults):
        self.cluster, self.rng, self.faults_left, self.history = (
            MemoryCluster(),
            random.Random(seed),
            faults,
            [],
        )
        self.chance = FAULT_CHANCES[seed % len(FAULT_CHANCES)]
        self.cluster.create(JOB.state, 1, 1, KEEP_EVERYTHING | {"max.message.bytes": "4000"})
        publish(self.cluster, JOB.input, list(islice(eventful_stream(0, keys=3), 340)), partitions=2)
        self.layout, self.metrics = prepare_topics(self.cluster, JOB), Metrics()

    def output(self):
        self.cluster.strike = self._strike
        while not self._own_the_shard():
            pass
        self.faults_left = 0
        output = committed_output(self.cluster, JOB.output, JOB.alerts, JOB.dead_letters)
        return output | {"table": read_table(self.cluster, JOB.table)}

    def _own_the_shard(self):
        generation = self.cluster.member(JOB.input, JOB.group).poll(0).generation
        monitor = ShardMonitor(self.metrics, 0)
        owner = shard.Shard(
            0, self.cluster, JOB, self.layout, monitor, Progress(), lambda: generation, lambda: UNKNOWN_ENDS
        )
        with suppress(port.KafkaError):
            owner.run()
        return owner.finished

    def _strike(self, moment):
        if not self.faults_left or self.rng.random() > self.chance:
            return
        self.faults_left -= 1
        fault = self.rng.choice(["failure", "failure", "freeze"])
        self.history.append((fault, moment))
        if fault == "failure":
            raise port.KafkaError("struck")
        self._own_the_shard()


@cache
def undisturbed():
    return Simulation(0, faults=0).output()


def test_no_fault_at_any_call_changes_the_committed_output():
    assert all(undisturbed().values())
    struck = Counter()
    for seed in range(30):
        simulation = Simulation(seed, FAULTS_PER_RUN)
        assert simulation.output() == undisturbed(), f"seed {seed}"
        struck.update(simulation.history)
    calls = ["fence", "send", "commit", "delete_before", "_fetch", "offsets", "group_offsets"]
    moments = [*calls, *(f"answer to {name}" for name in calls)]
    assert all(struck[fault, moment] for fault in ("failure", "freeze") for moment in moments)
    assert struck.total() > 2000


def test_a_seed_replays_exactly():
    first, second = Simulation(7, FAULTS_PER_RUN), Simulation(7, FAULTS_PER_RUN)
    assert (first.output(), first.history) == (second.output(), second.history)
