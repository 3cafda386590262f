"""A real schema registry for tests: the one that INCDBSCAN_TEST_REGISTRY names, else `scripts/registry`."""

import os
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.broker import free_port, require

SCRIPT = Path(__file__).parents[1] / "scripts" / "registry"
PATIENCE_SECONDS = 300  # the first start fetches 100 MB


def answers(url):
    with suppress(OSError), urllib.request.urlopen(f"{url}/subjects", timeout=10):
        return True
    return False


@contextmanager
def local_registry():
    if url := os.environ.get("INCDBSCAN_TEST_REGISTRY"):
        yield url
        return
    port, deadline = free_port(), time.monotonic() + PATIENCE_SECONDS
    url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
    with subprocess.Popen(
        [sys.executable, SCRIPT, "--port", str(port)], stdout=subprocess.DEVNULL
    ) as process:
        try:
            while not answers(url):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("scripts/registry did not start; run it to see its log")
                time.sleep(0.1)
            yield url
        finally:
            process.kill()  # it has nothing to save


@pytest.fixture(scope="session")
def registry_url():
    if "INCDBSCAN_TEST_REGISTRY" not in os.environ:
        require("java", "mvn")
    with local_registry() as url:
        yield url
