"""One suite over both client libraries and the port in memory."""

import socket
import threading
from contextlib import closing, nullcontext
from dataclasses import replace

import pytest

from consumers.kafka import background, port
from consumers.kafka.connection import CLIENTS, Connection
from consumers.kafka.topics import ensure_topic
from incdbscan import InputError
from tests.kafka.helpers import ON_BROKER, QUICK_GROUP, read_all, wait_until
from tests.kafka.memory import MemoryCluster

pytestmark = ON_BROKER


@pytest.fixture(params=[*CLIENTS, "memory"])
def client(request, broker):
    connection = (
        MemoryCluster() if request.param == "memory" else Connection(broker, request.param, QUICK_GROUP)
    )
    with closing(connection.open()) as client:
        yield client


def open_transaction(client, topic, *values):
    writer = client.writer(topic, topic)
    writer.fence()
    writer.begin()
    writer.send(topic, 0, [None] * len(values), values)
    writer.flush()
    return writer


def joined(member):
    assignments = []
    wait_until(lambda: assignments.append(member.poll(0.25)) or assignments[-1].generation, pause=0)
    return assignments[-1]


def test_topics_are_created_described_and_grown(client, topic):
    assert client.describe(topic) is None
    assert ensure_topic(client, topic, 2, {"retention.ms": "-1"}).partitions == 2
    client.create(topic, 5, 1, {})
    assert client.topic_settings(topic)["retention.ms"] == "-1"
    client.grow(topic, 3)
    wait_until(lambda: client.describe(topic).partitions == 3)


def test_the_clients_describe_a_topic_alike(broker, one_client, topic):
    with closing(Connection(broker, "kafka-python").open()) as other:
        assert ensure_topic(one_client, topic, 2, {}) == other.describe(topic)
        assert one_client.brokers() == other.brokers() != []


def test_a_new_writer_fences_the_old_and_hides_its_open_transaction(client, topic):
    ensure_topic(client, topic, 1, {})
    with (
        closing(open_transaction(client, topic, b"lost")) as old,
        closing(open_transaction(client, topic, b"kept")) as new,
    ):
        assert client.offsets(topic, [0], port.END)[0] < client.offsets(topic, [0], port.END, False)[0]
        new.commit(topic, {0: 7})
        with pytest.raises(port.KafkaError):
            old.commit(topic, {0: 9})
    assert read_all(client, topic).values.tolist() == [b"kept"]
    wait_until(lambda: client.group_offsets(topic, topic, [0]) == {0: 7})


def test_the_group_refuses_a_commit_from_a_member_that_has_left(client, topic):
    ensure_topic(client, topic, 2, {})
    with closing(client.member(topic, topic)) as member:
        stale = joined(member)
    with closing(client.member(topic, topic)) as member:
        current = joined(member)
        with closing(open_transaction(client, topic, b"stale")) as writer, pytest.raises(port.KafkaError):
            writer.commit(topic, {0: 0}, stale.generation)
        with closing(open_transaction(client, topic, b"current")) as writer:
            writer.commit(topic, {0: 0}, current.generation)
    assert read_all(client, topic).values.tolist() == [b"current"]


def test_a_member_commits_the_groups_offsets(client, topic):
    ensure_topic(client, topic, 2, {})
    with closing(client.member(topic, topic)) as member:
        joined(member)
        member.commit({1: 4})
    assert client.group_offsets(topic, topic, [0, 1]) == {1: 4}


def test_a_member_joins_even_if_its_polls_are_shorter_than_a_rebalance(client, topic):
    ensure_topic(client, topic, 2, {})
    with closing(client.member(topic, topic)) as member:
        wait_until(lambda: member.poll(0.02).partitions == {0, 1}, pause=0)


def test_a_reader_never_skips_deleted_messages(client, topic):
    ensure_topic(client, topic, 1, {"retention.ms": "-1"})
    with closing(client.writer()) as writer:
        writer.send(topic, 0, [b"a", b"b", b"c"], [b"1", None, b"3"], [1000, 2000, 3000])
        writer.flush()
    assert [client.offsets(topic, [0], at)[0] for at in (1500, 4000)] == [1, -1]
    client.delete_before(topic, 0, 1)
    left = read_all(client, topic)
    assert (left.values.tolist(), left.timestamps.tolist()) == ([None, b"3"], [2000, 3000])
    with closing(client.reader(topic, {0: 0})) as reader, pytest.raises(port.OffsetGoneError):
        wait_until(lambda: len(reader.poll(0.1)), pause=0)


def test_a_message_that_the_broker_refuses_fails_its_transaction(client, topic):
    ensure_topic(client, topic, 1, {"max.message.bytes": "1000"})
    with closing(open_transaction(client, topic, b"small")) as writer, pytest.raises(port.RefusedError):
        writer.send(topic, 0, [None], [b"x" * 5000])
        writer.commit(topic, {0: 0})
    assert not len(read_all(client, topic))


def test_keys_are_hashed_as_java_does(client, topic):
    ensure_topic(client, topic, 6, {})
    murmur2 = {b"21": -973932308, b"foobar": -790332482, b"abc": 479470107}
    with closing(client.writer()) as writer:
        writer.send(topic, None, murmur2, murmur2)
        writer.flush()
    found = read_all(client, topic)
    expected = {key: (value & 0x7FFFFFFF) % 6 for key, value in murmur2.items()}
    assert dict(zip(found.keys, found.partitions, strict=True)) == expected


@pytest.mark.parametrize("codec", ["gzip", "lz4", "snappy", "zstd"])
def test_compressed_input_is_read(connection, topic, codec):
    with closing(connection.open()) as client:
        ensure_topic(client, topic, 1, {"compression.type": codec})
        with closing(client.writer()) as writer:
            writer.send(topic, 0, [None], [b"squeezed"])
            writer.flush()
        assert read_all(client, topic).values.tolist() == [b"squeezed"]


@pytest.mark.parametrize("name", CLIENTS)
def test_an_unreachable_broker_is_named(name, monkeypatch):
    monkeypatch.setattr(port, "CONNECT_SECONDS", 1)
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unlistening.getsockname()[1]}"
        with pytest.raises(port.KafkaError, match=f"cannot reach Kafka at {address}"):
            Connection(address, name).open()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"no_such_thing": "1"}, r"no.such.thing"),
        ({"session_timeout_ms": "soon"}, r"session.timeout.ms"),
        ({"security_protocol": "TLS"}, r"security.protocol"),
        ({"isolation_level": "read_uncommitted"}, "set by incdbscan itself"),
    ],
)
def test_a_wrong_option_is_named(connection, options, message):
    with pytest.raises(InputError, match=message):
        replace(connection, options=options).open()


@pytest.mark.parametrize(
    ("name", "step"), [("ssl_cafile", "rename it to ssl_ca_location, or pass"), ("max_block_ms", ": pass")]
)
def test_an_option_that_only_kafka_python_knows_names_the_upgrade_step(broker, name, step):
    with pytest.raises(InputError, match=f"{name} is kafka-python's.*{step} --client kafka-python$"):
        Connection(broker, options={name: "1000"}).open()


def test_a_call_that_never_returns_ends_at_its_deadline(monkeypatch):
    monkeypatch.setattr(port, "CALL_SECONDS", 0.05)
    released = threading.Event()
    hanging = background.request(nullcontext, "describing topic {0}")(lambda topic: released.wait())
    with pytest.raises(port.KafkaError, match=r"not answered in 0.05 s \(describing topic events\)"):
        hanging("events")
    released.set()
