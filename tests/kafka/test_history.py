from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from consumers.kafka import merging
from consumers.kafka.history import numeric_fields, read_topic
from consumers.kafka.topics import KEEP_EVERYTHING, ensure_topic
from incdbscan import InputError
from incdbscan.stream import Events, Fields
from tests.kafka.helpers import ON_BROKER, publish, stream

pytestmark = ON_BROKER
TIMED = Fields(("x", "y"), id="id", time="time", timed=True)


def moment(seconds):
    return datetime.fromtimestamp(seconds, UTC)


def test_partitions_are_merged_by_time_up_to_the_end_at_the_start(connection, client, topic):
    events = stream(3000, keys=20)
    publish(client, topic, [*events[:2500], b"broken"], partitions=4)
    with read_topic(connection, topic, replace(TIMED, extra=("site",))) as past:
        publish(client, topic, events[2500:])
        found = Events.concat(list(past))
    assert found.ids.to_arrow().to_pylist() == [event["id"] for event in events[:2500]]
    assert found.extra["site"].to_pylist() == [event["site"] for event in events[:2500]]
    assert past.skipped == 1
    assert past.place(found.positions[0]).endswith(f"offset 0 of topic {topic}")


def test_pausing_partitions_that_are_ahead_loses_and_repeats_nothing(connection, client, topic, monkeypatch):
    monkeypatch.setattr(merging, "MAX_QUEUE_MESSAGES", 100)
    ensure_topic(client, topic, 3, KEEP_EVERYTHING)
    with closing(client.writer()) as writer:
        for start in range(1, 6001, 100):  # the partitions take turns of 500 messages
            times = range(start, start + 100)
            writer.send(topic, start // 500 % 3, [None] * 100, [b'{"x": %d}' % t for t in times], times)
            writer.flush()
    small_fetches = replace(connection, options={"max_partition_fetch_bytes": 4000})
    with read_topic(small_fetches, topic, Fields(("x",))) as past:
        assert Events.concat(list(past)).points.ravel().tolist() == list(range(1, 6001))


def test_a_period_goes_by_the_time_field(connection, client, topic):
    publish(client, topic, stream(100, keys=5), partitions=2)
    period = {"since": moment(1_600_000_010), "until": moment(1_600_000_013)}
    with read_topic(connection, topic, TIMED, **period) as past:
        assert Events.concat(list(past)).ids.to_arrow().to_pylist() == ["e10", "e11", "e12"]


def test_with_no_time_field_a_period_goes_by_timestamps_even_out_of_order(connection, client, topic):
    ensure_topic(client, topic, 2, KEEP_EVERYTHING)
    seconds = [1, 3, 9, 2, 4]
    with closing(client.writer()) as writer:
        writer.send(topic, 0, [None] * 5, [b'{"x": %d}' % s for s in seconds], [s * 1000 for s in seconds])
        writer.flush()
    with read_topic(connection, topic, Fields(("x",)), since=moment(3), until=moment(9)) as past:
        assert Events.concat(list(past)).points.ravel().tolist() == [3, 4]


def test_only_committed_messages_are_read(connection, client, topic):
    ensure_topic(client, topic, 1, {})
    with closing(client.writer(topic, topic)) as aborted, closing(client.writer(topic, topic)) as writer:
        for each, x in ((aborted, 1), (writer, 2)):
            each.fence()
            each.begin()
            each.send(topic, 0, [None], [b'{"x": %d}' % x])
            each.flush()
        writer.commit(topic, {0: 0})
        writer.begin()
        writer.send(topic, 0, [None], [b'{"x": 3}'])
        writer.flush()
        with read_topic(connection, topic, Fields(("x",))) as past:
            assert Events.concat(list(past)).points.ravel().tolist() == [2]


def test_a_missing_topic_and_a_wrong_field_are_named(connection, client, topic):
    with pytest.raises(InputError, match=f"there is no topic {topic}"), read_topic(connection, topic, TIMED):
        pass
    publish(client, topic, stream(5))
    with (
        read_topic(connection, topic, Fields(("z",))) as past,
        pytest.raises(InputError, match="'z' is missing"),
    ):
        list(past)


def test_numeric_fields(connection, client, topic):
    publish(client, topic, [{"a": 1, "b": {"c": 0.5}, "d": 1, "e": True}, b"[", {"a": None, "d": "x"}])
    assert numeric_fields(connection, topic) == ["a", "b.c"]
