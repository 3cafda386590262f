"""Events to feed the service, and ways to run it and to read what it wrote."""

import json
import os
import subprocess
import sys
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection

import numpy as np
import pytest

from consumers.kafka import port
from consumers.kafka.job import Job
from consumers.kafka.messages import Messages
from consumers.kafka.monitoring import Metrics
from consumers.kafka.topics import KEEP_EVERYTHING, ensure_topic
from consumers.kafka.worker import Worker

ON_BROKER = [pytest.mark.kafka, pytest.mark.xdist_group("kafka")]
ON_SECOND_BROKER = [pytest.mark.kafka, pytest.mark.xdist_group("commands")]  # so that neither queue is long
QUICK_GROUP = {"session_timeout_ms": 3000, "heartbeat_interval_ms": 200}
INCDBSCAN = [sys.executable, "-m", "consumers.cli"]
PATIENCE_SECONDS = 120  # only a failing test waits this long


def stream(count, seed=0, keys=1):
    """Two blobs that cross each other among stray points, so that clusters merge and split."""
    rng = np.random.default_rng(seed)
    sides = rng.choice([-1, 1], count)
    points = rng.normal(0, 0.5, (count, 2))
    points[:, 0] += sides * 3 * np.sin(np.arange(count) / (150 * keys))
    stray = rng.random(count) < 0.05
    points[stray] = rng.uniform(-8, 8, (stray.sum(), 2))
    return [
        {"id": f"e{n}", "time": 1_600_000_000 + n, "site": f"s{key}", "x": x, "y": y}
        for n, (key, (x, y)) in enumerate(zip(rng.integers(keys, size=count), points.tolist(), strict=True))
    ]


def publish(client, topic, events, partitions=1):
    """Dicts go as JSON, keyed by their site; bytes go as they are."""
    ensure_topic(client, topic, partitions, KEEP_EVERYTHING)
    keys = [event.get("site", "").encode() if isinstance(event, dict) else b"" for event in events]
    values = [json.dumps(event).encode() if isinstance(event, dict) else event for event in events]
    with closing(client.writer()) as writer:
        writer.send(topic, None, keys, values)
        writer.flush()


def read_all(client, topic):
    """A topic's committed messages, by partition and offset. Waits for any transaction still open."""
    partitions = range(client.describe(topic).partitions)
    ends = client.offsets(topic, partitions, port.END, committed=False)
    parts = [Messages.of()]
    with closing(client.reader(topic, client.offsets(topic, partitions, port.FIRST))) as reader:

        def at_end():
            parts.append(reader.poll(0.05))
            return all(reader.position(partition) >= end for partition, end in ends.items())

        wait_until(at_end, pause=0)
    messages = Messages.concat(parts)
    return messages.take(np.argsort(messages.partitions, kind="stable"))


def read_json(client, topic):
    return [json.loads(value) for value in read_all(client, topic).values]


def read_table(client, topic):
    """What a reader of a compacted topic has at its end."""
    messages = read_all(client, topic)
    return {
        key: json.loads(value)
        for key, value in dict(zip(messages.keys, messages.values, strict=True)).items()
        if value
    }


def by_key(records):
    grouped = defaultdict(list)
    for record in records:
        grouped[record["key"]].append(record)
    return dict(grouped)


def wait_until(condition, pause=0.02):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)


def http_get(address, path):
    """The status and the text, or nothing while nobody listens."""
    with closing(HTTPConnection(address)) as connection, suppress(ConnectionError):
        connection.request("GET", path)
        answer = connection.getresponse()
        return answer.status, answer.read().decode()
    return None, ""


def has_caught_up(client, group, topic):
    ends = client.offsets(topic, range(client.describe(topic).partitions), port.END)
    return client.group_offsets(group, topic, ends) == ends


def job_for(topic, settings, **changes):
    names = {"output": "out", "alerts": "out", "dead_letters": "dead", "state": "state", "group": "group"}
    given = {name: f"{topic}.{suffix}" for name, suffix in names.items()}
    return Job(**{"settings": settings, "input": topic, "stop_at_end": True, **given, **changes})


def run_to_end(client, job):
    Worker(client.connection, job, Metrics()).run()


@contextmanager
def running(client, job):
    """A worker on a thread. Yields its metrics, and the future of its run."""
    metrics = Metrics()
    worker = Worker(client.connection, job, metrics)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(worker.run)
        try:
            yield metrics.registry, future
        finally:
            worker.stop()


def incdbscan(*arguments, **options):
    command = [*INCDBSCAN, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, **options)


class WorkerProcess(subprocess.Popen):
    """`incdbscan run`, with its log at hand. Leaving its `with` block kills it."""

    def __init__(self, connection, *arguments):
        options = {
            f"INCDBSCAN_KAFKA_{name.upper()}": str(value) for name, value in connection.options.items()
        }
        reach = ["--bootstrap-servers", connection.bootstrap_servers, "--client", connection.client]
        command = [*INCDBSCAN, "run", *reach, "--log-level", "debug", *map(str, arguments)]
        super().__init__(command, stderr=subprocess.PIPE, text=True, env=os.environ | options)
        self.log = []
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def __exit__(self, *_):
        self.kill()
        self.finish()
        self.stderr.close()

    def finish(self):
        """Wait for the process to end and for the rest of its log. Returns its exit status."""
        self._listener.join(PATIENCE_SECONDS)
        assert not self._listener.is_alive(), self.log[-20:]
        return self.wait()

    def wait_for(self, *events, after=0):
        """Wait for one of these to be logged, past the first `after` lines."""

        def logged():
            assert self.poll() is None, self.log[-5:]
            return any(line["event"] in events for line in self.log[after:])

        wait_until(logged, pause=0.001)

    @contextmanager
    def explaining(self):
        try:
            yield
        except AssertionError as error:
            error.add_note("\n".join(map(str, self.log[-20:])))
            raise

    def _listen(self):
        for line in self.stderr:
            self.log.append(json.loads(line) if line.startswith("{") else {"event": line})
