"""Faults to inflict on worker processes. test_faults.py runs a few of them, and scripts/faults many.

The product has no hooks for this. A drill watches a worker's log for the start of a phase, and strikes a
seeded random time later.
"""

import json
import random
import signal
import time
import uuid
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np

from consumers.kafka.topics import KEEP_EVERYTHING, ensure_topic
from incdbscan.stream import Settings
from tests.kafka.helpers import (
    WorkerProcess,
    has_caught_up,
    job_for,
    publish,
    read_all,
    read_table,
    run_to_end,
    stream,
    wait_until,
)

# What a worker logs as it enters and leaves each phase.
PHASES = {
    "transaction": ("transaction begun", "transaction committed"),
    "snapshot": ("snapshot begun", "snapshot written"),
    "restore": ("restore begun", "restored"),
}
FAULTS = [*(f"kill in a {phase}" for phase in PHASES), "freeze", "broker restart"]
EVENTS_PER_FEED = 1000
MAX_DELAY_SECONDS = {"transaction": 0.05, "snapshot": 0.03, "restore": 0.3}
OPTIONS = (
    "--features x,y --eps 0.3 --min-samples 4 --window 300s --id id --time time --scale standard "
    "--scale-events 200 --episode-gap 20 --snapshot-events 300 --keep site --page-on outlier,surge "
    "--page-budget 5m --emit points,clusters,alerts,summaries --summary-every 1m --min-size 6"
)


class Drill:
    """One input topic, and two groups that read it: one is left in peace, and one is not."""

    def __init__(self, broker, connection, seed, partitions=1):
        self.broker, self.connection, self.client = broker, connection, connection.open()
        self.rng = random.Random(seed)
        self.topic = f"drill-{uuid.uuid4().hex[:8]}"
        self.partitions = partitions
        self.events = iter(eventful_stream(seed, keys=1 if partitions == 1 else 2 * partitions))
        self.inflicted = Counter()
        ensure_topic(self.client, self.topic, partitions, KEEP_EVERYTHING)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()

    def inflict(self, fault):
        if fault == "freeze":
            self._freeze()
        elif fault == "broker restart":
            self._restart_broker()
        else:
            while not self._kill_within(fault.removeprefix("kill in a ")):
                self.inflicted["kill between phases"] += 1
        self.inflicted[fault] += 1

    def reconnect(self):
        self.client.close()
        self.client = self.connection.open()

    def outputs(self):
        """For each group, the committed messages of its topics, once both have read all the input."""
        self._feed()
        with ExitStack() as stack:
            workers = [stack.enter_context(self.worker(group, "--stop-at-end")) for group in ("hit", "calm")]
            assert [worker.finish() for worker in workers] == [0, 0], [worker.log[-3:] for worker in workers]
        return self._output("hit"), self._output("calm")

    def _kill_within(self, phase):
        self._feed()
        with self.worker() as worker:
            self._await_moment(worker, phase)
        begun, ended = (sum(line["event"] == event for line in worker.log) for event in PHASES[phase])
        return begun > ended

    def _freeze(self):
        """The sleeper wakes, in or just after a transaction, while its successor is at work."""
        self._feed()
        with self.worker() as sleeper:
            self._await_moment(sleeper, "transaction")
            sleeper.send_signal(signal.SIGSTOP)
            self._feed()
            with self.worker() as successor:
                self._await_moment(successor, "transaction")
                asleep = len(sleeper.log)
                sleeper.send_signal(signal.SIGCONT)
                self._feed()
                sleeper.wait_for("assigned", after=asleep)
                self.catch_up(sleeper, successor)

    def _restart_broker(self):
        self._feed()
        with self.worker() as worker:
            self._await_moment(worker, "transaction")
            self.broker.restart()
            self.reconnect()
            self._feed()
            self.catch_up(worker)

    def _await_moment(self, worker, phase):
        worker.wait_for(PHASES[phase][0])
        time.sleep(self.rng.random() ** 2 * MAX_DELAY_SECONDS[phase])

    def catch_up(self, *workers):
        with workers[0].explaining(), workers[-1].explaining():
            wait_until(lambda: has_caught_up(self.client, f"{self.topic}.hit", self.topic))
        for worker in workers:
            worker.terminate()
        assert all(worker.finish() == 0 for worker in workers), [worker.log[-3:] for worker in workers]

    def _feed(self):
        publish(self.client, self.topic, self.next_events(EVENTS_PER_FEED * self.partitions))

    def next_events(self, count):
        """A feed does not end with a fast clock's event, which would be believed at the end of the input."""
        events = [next(self.events) for _ in range(count)]
        while isinstance(events[-1], dict) and events[-1]["id"] == "fast":
            events.append(next(self.events))
        return events

    def worker(self, group="hit", *more):
        name = f"{self.topic}.{group}"
        topics = f"--input {self.topic} --group {name} --output {name} --alerts {name}.alerts"
        topics += f" --table {name}.table"
        key = "--key site" if self.partitions > 1 else ""
        return WorkerProcess(self.connection, *f"{topics} {OPTIONS} {key}".split(), *more)

    def _output(self, group):
        name = f"{self.topic}.{group}"
        output = committed_output(self.client, name, f"{name}.alerts", f"{name}.dead-letters")
        return output | {"table": read_table(self.client, f"{name}.table")}


def committed_output(client, *topics):
    found = {}
    for kind, topic in zip(["records", "alerts", "dead letters"], topics, strict=True):
        messages = read_all(client, topic)
        found[kind] = list(zip(messages.partitions.tolist(), messages.keys, messages.values, strict=True))
    return found


def idle_records(output):
    return sum(b'"idle":true' in value for _, _, value in output["records"])


def eventful_stream(seed, keys):
    """Endless, with moves, deletes of live and of unknown ids, broken messages, repeats and fast clocks."""
    rng = random.Random(seed)
    events = stream(10_000, seed, keys)
    for number in range(10**9):
        event = {**events[number % len(events)], "id": f"e{number}", "time": 1_600_000_000 + number}
        if keys > 1 and rng.random() < 0.1:  # a key that soon goes idle
            event["site"] = f"brief{number // 200}"
        earlier, luck = f"e{number - rng.randrange(600)}", rng.random()
        if luck < 0.1:
            event |= {"id": earlier, "op": "delete" if luck < 0.05 else "move"}
        yield b"{broken" if luck > 0.995 else event
        if 0.5 < luck < 0.52:
            yield event
        elif number % 101 == 50:
            yield event | {"id": "fast", "time": 4_000_000_000 if luck < 0.2 else event["time"] + 3000}
            yield event | {"id": f"after{number}"}


def relabel_in_one_step(client, topic, count):
    """Two heaps of `count` points, then one point that joins them. Returns how many it relabelled."""
    job = job_for(topic, Settings(("x",), 1.0, 2, emit=("clusters",)))
    ensure_topic(client, topic, 1, KEEP_EVERYTHING)
    with closing(client.writer()) as writer:
        heaps = np.repeat(np.array([b'{"x": 0}', b'{"x": 2}'], object), count)
        writer.send(topic, 0, [None] * len(heaps), heaps)
        writer.flush()
    run_to_end(client, job)
    publish(client, topic, [{"x": 1}])
    run_to_end(client, replace(job, settings=replace(job.settings, emit=("points", "clusters"))))
    records = map(json.loads, read_all(client, job.output).values)
    return len({record["id"] for record in records if (record.get("old_label"), record["label"]) == (1, 0)})
