"""Faults to inflict on a cluster of three brokers, while services work under a steady load."""

import json
import signal
import sys
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from functools import reduce

import numpy as np
from confluent_kafka import Producer
from kafka import KafkaAdminClient, TopicPartition
from kafka.errors import KafkaError

from tests.kafka.helpers import wait_until

KILLS = ["input's leader", "state's leader", "group coordinator", "transaction coordinator", "controller"]
GENTLE = ["clean restart", "leadership moved"]
LOAD_SECONDS = 0.2
SLOW_SECONDS = 24


class ClusterDrill:
    """Runs one worker for each of the drills, and never restarts it."""

    def __init__(self, cluster, drills, events_a_second):
        self.cluster, self.drills, self._rate = cluster, drills, events_a_second
        self.pauses = defaultdict(list)  # by drill and fault: the longest time without a commit

    @contextmanager
    def running(self):
        done = threading.Event()
        with ExitStack() as stack:
            self.workers = {drill: stack.enter_context(drill.worker()) for drill in self.drills}
            load = stack.enter_context(ThreadPoolExecutor(1)).submit(self._load, done)
            try:
                self._await_commits(time.time())
                yield self
            finally:
                done.set()
            load.result()
            for drill, worker in self.workers.items():
                drill.reconnect()
                drill.catch_up(worker)

    def inflict(self, fault, target):
        """`target` is the drill whose leader or coordinator is meant. The others' may be hit too."""
        began = time.time()
        if fault == "leadership moved":
            self._move_leadership()
        else:
            node = self._node(fault, target)
            time.sleep(target.rng.random())
            self.cluster.kill(node, signal.SIGTERM if fault == "clean restart" else signal.SIGKILL)
            wait_until(lambda: all(node not in each["isr_nodes"] for _, each in self._partitions()), 0.5)
            self._await_commits(time.time())
            self.cluster.revive()
        wait_until(lambda: all(len(each["isr_nodes"]) == 3 for _, each in self._partitions()), 0.5)
        self._await_commits(time.time())
        for drill in self.drills:
            spans = (np.diff(times)[np.array(times[1:]) > began] for times in self._commits(drill).values())
            self.pauses[drill, fault].append(max(span.max() for span in spans))
            if self.pauses[drill, fault][-1] > SLOW_SECONDS:
                self._print_log(drill, began)

    def _print_log(self, drill, began):
        print(f"{drill.connection.client} was slow to resume:", file=sys.stderr)
        for line in list(self.workers[drill].log):
            ours = line.keys() & {"shard", "shards", "reason"} and line["level"] != "debug"
            if ours and (after := _seconds(line) - began) > 0:
                details = (line.get(name, "") for name in ("event", "shard", "reason"))
                print(f"  {after:5.1f} s", *details, file=sys.stderr)

    def _load(self, done):
        """A client of its own that waits for any outage, so that no event is lost or sent twice."""
        servers = self.drills[0].connection.servers
        options = {"enable.idempotence": True, "partitioner": "murmur2", "log_level": 0}
        producer = Producer({"bootstrap.servers": servers, **options})
        while not done.wait(LOAD_SECONDS):
            for drill in self.drills:
                for event in drill.next_events(int(self._rate * LOAD_SECONDS)):
                    broken = isinstance(event, bytes)
                    producer.produce(
                        drill.topic, *((event, b"") if broken else (json.dumps(event), event["site"]))
                    )
            producer.poll(0)
        assert not producer.flush(60)

    def _commits(self, drill):
        times = defaultdict(list)
        for line in list(self.workers[drill].log):
            if line["event"] == "transaction committed":
                times[line["shard"]].append(_seconds(line))
        return times

    def _await_commits(self, after):
        def resumed(drill, worker):
            assert worker.poll() is None, worker.log[-5:]
            return sum(times[-1] > after for times in self._commits(drill).values()) == drill.partitions

        for drill, worker in self.workers.items():
            with worker.explaining():
                wait_until(lambda drill=drill, worker=worker: resumed(drill, worker), 0.25)

    def _node(self, fault, drill):
        if fault == "controller":
            quorum = self._ask(lambda admin: admin.describe_metadata_quorum())
            return quorum["topics"][0]["partitions"][0]["leader_id"]
        group = f"{drill.topic}.hit"
        place = {
            "input's leader": (drill.topic, 0),
            "group coordinator": ("__consumer_offsets", _java_hash(group) % 2),
            "transaction coordinator": ("__transaction_state", _java_hash(f"{group}.state.0") % 2),
        }.get(fault, (f"{group}.state", 0))
        return dict(self._partitions())[place]["leader_id"]

    def _move_leadership(self):
        """Each partition, the coordinators' too, gets its next replica as leader."""
        orders = {}
        for place, each in self._partitions():
            replicas, at = each["replica_nodes"], each["replica_nodes"].index(each["leader_id"]) + 1
            orders[place] = replicas[at:] + replicas[:at]
        self._ask(lambda admin: admin.alter_partition_reassignments(orders))
        self._ask(lambda admin: admin.elect_leaders(0, raise_errors=False))
        wait_until(
            lambda: all(each["leader_id"] == orders[place][0] for place, each in self._partitions()), 0.5
        )

    def _partitions(self):
        topics = self._ask(lambda admin: admin.describe_topics())
        return [
            (TopicPartition(topic["name"], each["partition_index"]), each)
            for topic in topics
            for each in topic["partitions"]
            if len(each["replica_nodes"]) == 3
        ]

    def _ask(self, question):
        def attempt():
            try:
                with closing(KafkaAdminClient(bootstrap_servers=servers, request_timeout_ms=3000)) as admin:
                    answers.append(question(admin))
            except KafkaError:  # it asked the broker that is dead
                return False
            return True

        servers, answers = self.drills[0].connection.servers, []
        wait_until(attempt, 0.5)
        return answers[0]


def _seconds(line):
    return datetime.fromisoformat(line["time"]).timestamp() if "time" in line else 0


def _java_hash(name):
    """Which picks a coordinator."""
    code = reduce(lambda code, letter: (31 * code + ord(letter)) % 2**32, name, 0)
    return abs(code - 2**32 * (code >= 2**31))
