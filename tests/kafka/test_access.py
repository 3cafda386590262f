"""Logins, and the rights that docs/operations.md lists. Alice has no others."""

import logging
from contextlib import closing
from dataclasses import replace

import pytest
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    KafkaAdminClient,
    ResourcePattern,
    ResourceType,
)

from consumers.kafka import port
from consumers.kafka.connection import CLIENTS, Connection
from consumers.kafka.history import read_topic
from consumers.kafka.topics import KEEP_EVERYTHING, ensure_topic
from incdbscan import Stream
from incdbscan.stream import Settings
from tests.kafka.helpers import (
    ON_SECOND_BROKER,
    QUICK_GROUP,
    by_key,
    has_caught_up,
    incdbscan,
    job_for,
    publish,
    read_all,
    read_json,
    run_to_end,
    stream,
    wait_until,
)

pytestmark = ON_SECOND_BROKER
SETTINGS = Settings(("x", "y"), 0.4, 4, window=200, id="id", time="time", key="site")


@pytest.fixture
def operator(private_broker):
    with closing(Connection(private_broker.address).open()) as client:
        yield client


@pytest.fixture(params=CLIENTS)
def alice(request, private_broker):
    login = {
        "security_protocol": "SASL_SSL",
        "ssl_ca_location": str(private_broker.certificate),
        "sasl_mechanism": "PLAIN",
        "sasl_username": "alice",
        "sasl_password": "open-sesame",
    }
    return Connection(private_broker.tls_address, request.param, QUICK_GROUP | login)


@pytest.fixture
def config(alice, tmp_path, monkeypatch):
    (tmp_path / "config.toml").write_text(f"""
        bootstrap_servers = "{alice.bootstrap_servers}"
        client = "{alice.client}"
        [kafka]
        security_protocol = "SASL_SSL"
        ssl_ca_location = '{alice.options["ssl_ca_location"]}'
        sasl.mechanism = "PLAIN"
        "sasl.username" = "alice"
        {"bootstrap_timeout_ms = 3000" if alice.client == "kafka-python" else ""}
    """)
    monkeypatch.setenv("INCDBSCAN_KAFKA_SASL_PASSWORD", "open-sesame")
    return tmp_path / "config.toml"


def allow(operator, *rights):
    """Each right is a kind of resource, its name or prefix, and the operations on it."""
    acls = [
        ACL(
            "User:alice",
            "*",
            ACLOperation[operation],
            ACLPermissionType.ALLOW,
            ResourcePattern(
                ResourceType[kind],
                name.rstrip("*"),
                ACLResourcePatternType["PREFIXED" if name.endswith("*") else "LITERAL"],
            ),
        )
        for kind, name, operations in rights
        for operation in operations.split()
    ]
    with closing(KafkaAdminClient(bootstrap_servers=operator.connection.bootstrap_servers)) as admin:
        assert not admin.create_acls(acls)["failed"]


def prepare(operator, job, partitions):
    for name in (job.input, job.output, job.dead_letters, job.state):
        ensure_topic(operator, name, partitions, KEEP_EVERYTHING)
    allow(
        operator,
        ("TOPIC", job.input, "READ"),
        ("GROUP", job.group, "READ"),
        ("TOPIC", job.output, "WRITE"),
        ("TOPIC", job.dead_letters, "WRITE"),
        ("TOPIC", job.state, "READ WRITE DELETE DESCRIBE_CONFIGS"),
        ("TRANSACTIONAL_ID", f"{job.state}*", "WRITE"),
    )


def test_the_documented_rights_are_enough_and_denied_checks_are_logged(operator, alice, topic, caplog):
    job, events = job_for(topic, SETTINGS, snapshot_events=50), stream(600, keys=4)
    prepare(operator, job, 2)
    publish(operator, job.output, [b'{"type":"alert","key":"of another service"}'])
    with closing(alice.open()) as client:
        for half in (events[:300], [b"broken", *events[300:]]):
            publish(operator, topic, half)
            run_to_end(client, job)
        with pytest.raises(port.RefusedError, match=job.output):
            read_all(client, job.output)
    expected = by_key(Stream(SETTINGS).process(events))
    assert expected.items() < by_key(read_json(operator, job.output)).items()
    assert len(read_all(operator, job.dead_letters)) == 1
    assert any(operator.offsets(job.state, [0, 1], port.FIRST).values())
    warnings = {record.message for record in caplog.records if record.levelno >= logging.WARNING}
    assert {"cannot check a topic's settings", "cannot check that a topic is unused"} <= warnings
    assert "rejoining the group" not in warnings


def test_a_missing_right_stops_the_service_and_names_the_topic(operator, alice, topic):
    job = job_for(topic, SETTINGS)
    prepare(operator, job, 1)
    ensure_topic(operator, closed := f"{topic}.closed", 1, {})
    allow(operator, ("TOPIC", closed, "DESCRIBE"))
    publish(operator, topic, [b"broken"])
    with closing(alice.open()) as client, pytest.raises(port.RefusedError, match=closed):
        run_to_end(client, replace(job, dead_letters=closed))


def test_produce_needs_only_write_and_a_replay_only_read(operator, alice, config, topic, tmp_path):
    ensure_topic(operator, topic, 1, {})
    (tmp_path / "rows.csv").write_text("x,y\n1,2\n3,4\n")
    allow(operator, ("TOPIC", topic, "WRITE"))
    assert incdbscan("produce", tmp_path / "rows.csv", "--topic", topic, "--config", config).returncode == 0
    allow(operator, ("TOPIC", topic, "READ"))
    with read_topic(alice, topic, Settings(("x", "y"), 1.0).fields) as history:
        assert sum(map(len, history)) == 2


def test_a_wrong_password_is_named_and_never_logged(operator, config, topic, monkeypatch):
    job = job_for(topic, SETTINGS)
    prepare(operator, job, 1)
    publish(operator, topic, stream(50))
    names = f"--input {topic} --output {job.output} --dead-letters {job.dead_letters} --group {job.group}"
    options = f"{names} --state-topic {job.state} --features x,y --eps 1 --stop-at-end --log-level debug"
    admitted = incdbscan("run", "--config", config, *options.split())
    monkeypatch.setenv("INCDBSCAN_KAFKA_SASL_PASSWORD", "open-barley")
    refused = incdbscan("run", "--config", config, *options.split())
    assert (refused.returncode, admitted.returncode) == (1, 0)
    assert "login; check the SASL mechanism, user and password" in refused.stderr.splitlines()[-1]
    assert "open-" not in refused.stdout + refused.stderr + admitted.stdout + admitted.stderr
    wait_until(lambda: has_caught_up(operator, job.group, topic))
