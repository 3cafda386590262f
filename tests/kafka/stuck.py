"""States in which the service cannot work, and what an operator then sees. All timeouts are the defaults."""

import json
import re
import signal
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

from kafka import KafkaAdminClient
from prometheus_client.parser import text_string_to_metric_families

from consumers.kafka.connection import CLIENTS, Connection
from consumers.kafka.topics import ensure_topic
from tests.broker import free_port, require
from tests.kafka.helpers import WorkerProcess, http_get, publish, wait_until

MANUAL = Path(__file__).parents[2] / "docs" / "operations.md"
STATES = ["output deleted", "brokers frozen", "brokers down"]


class Sight(NamedTuple):
    seconds: float  # until the log, the metrics and /ready all said so
    logged: dict
    answer: str  # of /ready
    metrics: str


class Service:
    def __init__(self, stack, broker, client):
        self.connection, self.port = Connection(broker.address, client), free_port()
        self.topic = f"stuck-{uuid.uuid4().hex[:8]}"
        self.output, self._numbers = f"{self.topic}.out", count()
        self.feed()
        names = f"--input {self.topic} --output {self.output} --group {self.topic}"
        options = f"{names} --features x --eps 1 --metrics-port {self.port}"
        self.worker = stack.enter_context(WorkerProcess(self.connection, *options.split()))

    def feed(self, events=10):
        with closing(self.connection.open()) as client:
            publish(client, self.topic, [{"x": next(self._numbers) % 1000} for _ in range(events)])

    def get(self, path):
        assert self.worker.poll() is None, self.worker.log[-5:]
        return http_get(f"127.0.0.1:{self.port}", path)

    def await_health(self):
        with self.worker.explaining():
            wait_until(lambda: self.get("/ready")[0] == 200 and self._shows("lag_messages", 0), 0.2)

    def await_complaint(self, since, lines):
        def complaints():
            return [line for line in self.worker.log[lines:] if line["event"] == "stuck"]

        with self.worker.explaining():
            wait_until(lambda: complaints() and self._shows("stuck", 1) and self.get("/ready")[0] == 503, 0.2)
        return Sight(
            time.monotonic() - since, complaints()[0], self.get("/ready")[1], self.get("/metrics")[1]
        )

    def _shows(self, gauge, value):
        return f'incdbscan_{gauge}{{shard="0"}} {value:.1f}' in self.get("/metrics")[1]


class Outages:
    """A service with each client, on `nodes` brokers. Go through the states in their order."""

    def __init__(self, stack: ExitStack, broker, nodes):
        self._broker, self._nodes = broker, range(1, nodes + 1)
        self.services = [Service(stack, broker, client) for client in CLIENTS]

    def observe(self, state):
        for service in self.services:
            service.await_health()
        lines = [len(service.worker.log) for service in self.services]
        with getattr(self, f"_{state.replace(' ', '_')}")() as since:
            return [
                each.await_complaint(since, line) for each, line in zip(self.services, lines, strict=True)
            ]

    def terminate(self):
        """The exit status of each worker, and the seconds until all had ended."""
        began = time.monotonic()
        for service in self.services:
            service.worker.terminate()
        return [service.worker.finish() for service in self.services], time.monotonic() - began

    @contextmanager
    def _output_deleted(self):
        with closing(KafkaAdminClient(bootstrap_servers=self._broker.address)) as admin:
            admin.delete_topics([service.output for service in self.services])
        since = time.monotonic()
        for service in self.services:
            service.feed()
        yield since
        with closing(Connection(self._broker.address).open()) as client:
            for service in self.services:
                ensure_topic(client, service.output, 1, {})

    @contextmanager
    def _brokers_frozen(self):
        """In the middle of a backlog, so that calls hang."""
        for service in self.services:
            lines = len(service.worker.log)
            service.feed(20_000)
        service.worker.wait_for("transaction begun", after=lines)
        for node in self._nodes:
            self._broker.process(node).send_signal(signal.SIGSTOP)
        try:
            yield time.monotonic()
        finally:
            for node in self._nodes:
                self._broker.process(node).send_signal(signal.SIGCONT)

    @contextmanager
    def _brokers_down(self):
        for node in self._nodes:
            self._broker.kill(node)
        yield time.monotonic()


def firing(metrics):
    """The manual's rules that Prometheus fires, once these metrics have stood for a quarter of an hour."""
    require("promtool")
    series = [
        {
            "series": sample.name + "{" + ",".join(f'{k}="{v}"' for k, v in sample.labels.items()) + "}",
            "values": " ".join(
                str(sample.value + 60 * minute * sample.name.endswith("since_commit")) for minute in range(16)
            ),
        }
        for family in text_string_to_metric_families(metrics)
        for sample in family.samples
    ]
    # Expecting no alert makes promtool print those that it found.
    question = {"expr": 'ALERTS{alertstate="firing"}', "eval_time": "15m", "exp_samples": []}
    case = {"interval": "1m", "input_series": series, "promql_expr_test": [question]}
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "rules.yml").write_text(re.search(r"```yaml\n(.*?)```", MANUAL.read_text(), re.S)[1])
        Path(directory, "case.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [case]}))
        command = ["promtool", "test", "rules", "case.yml"]
        result = subprocess.run(
            command, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
    names = set(re.findall(r'alertname="(\w+)"', result.stdout))
    assert bool(names) == bool(result.returncode), result.stdout
    return names
