"""A real Kafka broker for tests: a mock cannot show exactly-once behaviour.

The `broker` fixture takes the one that INCDBSCAN_TEST_BROKER names, else a container where Docker answers,
else `scripts/broker`. With none of them it skips, or fails if the variable CI is set.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

SCRIPT = Path(__file__).parents[1] / "scripts" / "broker"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class LocalBroker:
    """`scripts/broker` as a context manager. `arguments` are passed on to it."""

    def __init__(self, directory, *arguments):
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        self._directory = Path(directory)
        self._command = [sys.executable, SCRIPT, "--port", str(port), "--dir", directory, *arguments]

    def __enter__(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.PIPE, text=True)
        self._await_ready()
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.communicate()

    def restart(self):
        self.__exit__()
        self.__enter__()

    def process(self, node):
        directory = self._directory / (f"node-{node}" if node > 1 else "")
        return psutil.Process(int((directory / "broker.pid").read_text()))

    def kill(self, node, how=signal.SIGKILL):
        process = self.process(node)
        process.send_signal(how)
        with suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.02)

    def revive(self):
        self._process.send_signal(signal.SIGUSR1)
        self._await_ready()

    def _await_ready(self):
        if not self._process.stdout.readline().startswith("ready"):
            self.__exit__()
            raise RuntimeError("scripts/broker did not start; it gave its reason on standard error")


def require(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"NOT INSTALLED: {', '.join(missing)}; .ci/run installs what the tests need")


def docker_answers():
    return shutil.which("docker") and subprocess.run(["docker", "info"], capture_output=True).returncode == 0


@contextmanager
def container():
    from testcontainers.community.kafka import KafkaContainer

    kafka = KafkaContainer().with_kraft()
    kafka.with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
    kafka.with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
    kafka.with_env("KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS", "2")
    kafka.with_env("KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS", "1000")
    with kafka:
        yield kafka.get_bootstrap_server()


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """A broker's address."""
    if address := os.environ.get("INCDBSCAN_TEST_BROKER"):
        yield address
    elif docker_answers():
        with container() as address:
            yield address
    else:
        require("java", "mvn")
        with LocalBroker(tmp_path_factory.mktemp("broker")) as local:
            yield local.address


@pytest.fixture
def topic():
    """A name that no topic has yet."""
    return f"test-{uuid.uuid4().hex[:12]}"
