"""One suite over both client libraries."""

import socket
from contextlib import closing
from dataclasses import replace

import pytest

from consumers.kafka import port
from consumers.kafka.connection import CLIENTS, Connection
from consumers.kafka.topics import ensure_topic
from incdbscan import InputError
from tests.kafka.helpers import ON_BROKER, read_all, wait_until

pytestmark = ON_BROKER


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


def test_topics_are_created_described_and_grown(client, one_client, topic):
    assert client.describe(topic) is None
    assert ensure_topic(client, topic, 2, {"retention.ms": "-1"}).partitions == 2
    client.create(topic, 5, 1, {})
    assert client.topic_settings(topic)["retention.ms"] == "-1"
    client.grow(topic, 3)
    wait_until(lambda: client.describe(topic).partitions == 3)
    assert client.describe(topic) == one_client.describe(topic)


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
    wait_until(lambda: client.group_offsets(topic, topic) == {0: 7})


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
def test_the_default_client_reads_compressed_input(broker, topic, codec):
    with closing(Connection(broker).open()) as client:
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
