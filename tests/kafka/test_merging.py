import heapq

import numpy as np
import pytest

from consumers.kafka import merging
from consumers.kafka.merging import Ends, MergingReader
from consumers.kafka.messages import Messages
from consumers.kafka.port import KafkaError


class ListReader:
    """Delivers lists of timestamps as partitions, a random few of one partition at a time."""

    topic = "events"

    def __init__(self, partitions, seed=0):
        self.partitions, self.positions, self.paused = partitions, [0] * len(partitions), ()
        self.rng = np.random.default_rng(seed)

    def poll(self, seconds):
        partition = self.rng.integers(len(self.partitions))
        start = self.positions[partition]
        count = 0 if partition in self.paused else self.rng.integers(1, 8)
        stamps = self.partitions[partition][start : start + count]
        self.positions[partition] += len(stamps)
        values = [b"{}"] * len(stamps)
        return Messages.of(
            [partition] * len(stamps), range(start, start + len(stamps)), stamps, values, values
        )

    def position(self, partition):
        return self.positions[partition]

    def end(self, partition):
        return len(self.partitions[partition])

    def pause(self, partitions):
        self.paused = partitions


def by_timestamp(messages):
    return messages.times


def rows(messages):
    return list(zip(messages.timestamps, messages.partitions, messages.offsets, strict=True))


@pytest.mark.parametrize("seed", range(30))
def test_the_order_is_that_of_a_heap_however_messages_arrive(seed):
    rng = np.random.default_rng(seed)
    # Mostly rising times, with ties and stragglers; one partition may be empty.
    partitions = [(np.arange(n) // 2 + rng.integers(4, size=n)).tolist() for n in rng.integers(40, size=3)]
    stops = {partition: max(0, len(stamps) - 2) for partition, stamps in enumerate(partitions)}
    source = MergingReader(ListReader(partitions, seed), dict.fromkeys(stops, 0), stops, by_timestamp)
    found = []
    while not source.finished:
        found += rows(source.read(limit=rng.integers(1, 20)))
        assert source.offsets == {part: sum(row[1] == part for row in found) for part in stops}
    lists = [[(partitions[part][offset], part, offset) for offset in range(stops[part])] for part in stops]
    assert found == list(heapq.merge(*lists))


def test_a_partition_at_its_end_is_awaited_for_a_bounded_time():
    now = [0.0]
    source = MergingReader(ListReader([[5, 6], []]), {0: 0, 1: 0}, None, by_timestamp, 1.0, lambda: now[0])
    assert not any(len(source.read(10)) for _ in range(50))
    now[0] = 1.5
    assert source.read(10).timestamps.tolist() == [5, 6]


def test_a_partition_far_ahead_of_a_slow_one_is_paused(monkeypatch):
    monkeypatch.setattr(merging, "MAX_QUEUE_MESSAGES", 20)
    reader = ListReader([list(range(1000, 2000)), list(range(1000))])
    source = MergingReader(reader, {0: 0, 1: 0}, None, by_timestamp)
    while source.offsets[1] < 900:
        source.read(10)
    assert source.offsets[0] == 0
    assert reader.positions[0] < 30


def live_source(reader, now, ends):
    return MergingReader(
        reader, {0: 0, 1: 0}, None, by_timestamp, 1.0, lambda: now[0], lambda: Ends(ends(), now[0])
    )


def drained(source):
    return [stamp for _ in range(40) for stamp in source.read(10).timestamps.tolist()]


def test_an_open_transaction_on_one_partition_holds_the_others_up_for_a_bounded_time():
    now, reader = [0.0], ListReader([[5, 6], []])
    reader.end = lambda partition: 2
    source = live_source(reader, now, lambda: {0: 2, 1: 0})
    assert drained(source) == []
    now[0] = 1.5
    assert drained(source) == [5, 6]


def test_an_event_dated_ahead_holds_its_partition_up_for_a_bounded_time():
    now, reader = [0.0], ListReader([[40_000, 1], [1]])
    source = live_source(reader, now, lambda: dict(enumerate(map(len, reader.partitions))))
    found = []
    for now[0] in (0.0, 0.6, 1.2):  # the other partition is never quiet for a second
        reader.partitions[1].append(2)
        found.append(drained(source))
    assert [40_000 in each for each in found] == [False, False, True]
    assert sorted(stamp for each in found for stamp in each) == [1, 1, 2, 2, 2, 40_000]


def test_a_partition_that_is_behind_is_awaited_until_that_is_an_error():
    now = [0.0]
    reader = ListReader([[5, 6], []])
    reader.end = lambda partition: 2
    source = live_source(reader, now, lambda: {0: 2, 1: 2})
    for now[0] in (0.0, 10.0):
        assert drained(source) == []
    with pytest.raises(KafkaError, match="nothing of partition 1 of topic events"):
        for _ in range(10):
            drained(source)
