"""A registry that is away, refuses, or wants TLS and a login."""

import base64
import json
import logging
import ssl
import subprocess
import threading
import time
import traceback
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from prometheus_client import generate_latest

from consumers.errors import RunError
from consumers.kafka import health, shard
from consumers.kafka import registry as registry_module
from consumers.kafka.decoding import Decoder
from consumers.kafka.registry import Registry, RegistryAwayError
from incdbscan import InputError, Stream
from incdbscan.stream import EventReader, Settings
from tests.broker import free_port
from tests.cli.calling import call, records_of
from tests.kafka.framing import (
    as_json,
)
from tests.kafka.helpers import (
    ON_BROKER,
    has_caught_up,
    job_for,
    publish,
    read_json,
    running,
    stream,
    wait_until,
)
from tests.kafka.stuck import firing
from tests.kafka.test_decoding import messages
from tests.kafka.test_registry import EVENT, FIELDS, ROW

pytestmark = ON_BROKER

SECRET = "open-sesame"


class Gate(BaseHTTPRequestHandler):
    """Asks for a login, then gives the server's next set answer, or else that of the real registry."""

    def do_GET(self):
        login = "Basic " + base64.b64encode(f"alice:{SECRET}".encode()).decode()
        status, body = 401, json.dumps({"message": f"not {SECRET}"}).encode()
        if self.server.answers:
            status, body = self.server.answers.pop()
        elif self.headers["Authorization"] == login:
            with urllib.request.urlopen(self.server.registry + self.path) as answer:
                status, body = 200, answer.read()
        self.send_response(status)
        self.end_headers()
        for _ in range(20 * (body is None)):  # no single read times out
            self.wfile.write(b" ")
            time.sleep(0.05)
        self.wfile.write(body or b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def gate(registry_url):
    with ThreadingHTTPServer(("127.0.0.1", 0), Gate) as server:
        server.answers, server.registry, server.address = [], registry_url, f"127.0.0.1:{server.server_port}"
        server.start = threading.Thread(target=server.serve_forever, args=[0.01]).start
        yield server
        server.shutdown()


def failure(registry, batch):
    with pytest.raises(RunError) as caught:
        Decoder(EventReader(FIELDS), registry).decode(batch)
    assert SECRET not in "".join(traceback.format_exception(caught.value)) + repr(registry)
    assert registry.url in str(caught.value)
    return caught.value


@pytest.mark.parametrize("answer", [(503, b"down"), (429, b"{}"), (200, None)])
def test_a_call_can_be_repeated_after_the_registry_was_away(write, gate, answer, monkeypatch, caplog):
    gate.start()
    caplog.set_level(logging.DEBUG)
    registry, key = Registry(f"http://alice:{SECRET}@{gate.address}"), write.avro('"string"')("a")
    batch = messages(as_json(EVENT), write.avro(ROW)(EVENT), None, b"broken", key=key)
    for part in (batch, batch.take(slice(2, None))):
        gate.answers.append(answer)
        with monkeypatch.context() as patch:
            patch.setattr(registry_module, "DEADLINE_SECONDS", 0.3)
            assert type(failure(registry, part)) is RegistryAwayError
    events, refusals = Decoder(EventReader(FIELDS), registry).decode(batch)
    assert (events.deletes.tolist(), [each.row for each in refusals]) == ([False, False, True], [3])
    assert "HTTP Request" in caplog.text and SECRET not in caplog.text


@pytest.mark.parametrize("key", [None, "site"])
def test_the_service_waits_for_a_registry_that_is_away_and_says_so(
    write, gate, one_client, topic, key, monkeypatch, caplog
):
    monkeypatch.setattr(health, "STUCK_SECONDS", 1)
    monkeypatch.setattr(shard, "REGISTRY_PAUSE_SECONDS", 0.05)
    settings, events, writer = (
        Settings(("x", "y"), 0.5, id="id", time="time", key=key),
        stream(100),
        write.avro(ROW),
    )
    job = job_for(
        topic, settings, stop_at_end=False, registry=Registry(f"http://alice:{SECRET}@{gate.address}")
    )
    gate.answers += [(503, b"")] * 10_000
    gate.start()
    publish(one_client, topic, list(map(writer, events)), partitions=2)
    with running(one_client, job) as (metrics, _):
        wait_until(
            lambda: any("is away (HTTP 503)" in getattr(each, "reason", "") for each in caplog.records)
        )
        assert "IncdbscanStuck" in firing(generate_latest(metrics).decode())
        gate.answers.clear()
        wait_until(lambda: has_caught_up(one_client, job.group, topic))
        assert metrics.get_sample_value("incdbscan_rejoins_total") == 0
    assert read_json(one_client, job.output) == list(Stream(settings).process(events))
    assert not read_json(one_client, job.dead_letters)


def test_failures_of_the_registry_are_no_refusals(write, gate, registry_url):
    gate.start()
    batch, url = messages(write.avro(ROW)(EVENT)), f"http://{gate.address}"
    assert type(failure(Registry(f"http://a:{SECRET}@127.0.0.1:{free_port()}"), batch)) is RegistryAwayError
    refused = failure(Registry(url, {"basic_auth_user_info": f"bob:{SECRET}"}), batch)
    assert type(refused) is RunError and "refused the login" in str(refused)
    assert type(failure(Registry(registry_url.removesuffix("/v6")), batch)) is RunError
    for body in (b"<html>", b"{}", b"[]", b""):
        gate.answers.append((200, body))
        assert type(failure(Registry(url), batch)) is RunError
    for arguments in ([f"alice:{SECRET}@host"], [url, {"pasword": SECRET}], [url, {"timeout": 99}]):
        with pytest.raises(InputError) as caught:
            Registry(*arguments)
        assert SECRET not in str(caught.value)


def test_tls_and_a_login_from_the_config_and_a_variable(write, gate, tmp_path, broker, one_client, topic):
    pem = tmp_path / "gate.pem"
    request = "openssl req -x509 -nodes -newkey ed25519 -subj /CN=gate -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), "-keyout", tmp_path / "key", "-out", pem], check=True, capture_output=True
    )
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(pem, tmp_path / "key")
    gate.socket, url = context.wrap_socket(gate.socket, server_side=True), f"https://{gate.address}"
    gate.start()
    distrusted = failure(Registry(url), messages(value := write.avro(ROW)(EVENT)))
    assert type(distrusted) is RunError and "CERTIFICATE" in str(distrusted)
    publish(one_client, topic, [value])
    (config := tmp_path / "c.toml").write_text(
        f"schema_registry = '{url}'\n[registry]\nssl.ca.location = '{pem}'"
    )
    options = [
        "--config",
        config,
        "--bootstrap-servers",
        broker,
        "--client",
        "confluent",
        "--features",
        "x",
        "--eps",
        1,
    ]
    login = {"INCDBSCAN_REGISTRY_BASIC_AUTH_USER_INFO": f"alice:{SECRET}"}
    assert len(records_of(call("replay", "--topic", topic, *options, env=login))) == 1
