"""Bare transactional loops, straight on each client library, with the service's own client options.

A loop consumes the input and produces as many messages as the service did, of the same size, and does
nothing else. It yields once when it is ready, and then after each commit.
"""

import time
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import confluent_kafka
import kafka

from consumers.kafka import confluent_client, port, python_client

KEY = b"e123456"


class Load(NamedTuple):
    address: str
    input: str
    output: str  # names the group and the transactional id too
    events: int
    records_per_event: float
    record_bytes: int

    def records_between(self, start: int, stop: int) -> range:
        return range(int(start * self.records_per_event), int(stop * self.records_per_event))


class Commit(NamedTuple):
    time: float
    next_offset: int


def kafka_python_loop(load: Load) -> Iterator[Commit]:
    options = python_client.DEFAULTS | {"bootstrap_servers": load.address, "transactional_id": load.output}
    consumer, producer = (
        kind(**{name: value for name, value in options.items() if name in kind.DEFAULT_CONFIG})
        for kind in (kafka.KafkaConsumer, kafka.KafkaProducer)
    )
    place, value, offset = kafka.TopicPartition(load.input, 0), b"x" * load.record_bytes, 0
    with consumer, producer:
        producer.init_transactions()
        consumer.assign([place])
        consumer.seek(place, 0)
        yield Commit(time.time(), 0)
        while offset < load.events:
            if not (messages := consumer.poll(100).get(place)):
                continue
            producer.begin_transaction()
            for _ in load.records_between(offset, offset := messages[-1].offset + 1):
                producer.send(load.output, value, KEY, partition=0)
            producer.flush()
            producer.send_offsets_to_transaction({place: kafka.OffsetAndMetadata(offset)}, load.output)
            producer.commit_transaction()
            yield Commit(time.time(), offset)


def confluent_loop(load: Load) -> Iterator[Commit]:
    options = confluent_client.DEFAULTS | {"bootstrap_servers": load.address, "group_id": load.output}
    del options["queue_buffering_max_messages"]  # a bare loop has no back-pressure
    producer = confluent_kafka.Producer(confluent_client.spelt(options | {"transactional_id": load.output}))
    value, offset = b"x" * load.record_bytes, 0
    with closing(confluent_kafka.Consumer(confluent_client.spelt(options))) as consumer:
        producer.init_transactions()
        consumer.assign([confluent_kafka.TopicPartition(load.input, 0, 0)])
        group = consumer.consumer_group_metadata()
        yield Commit(time.time(), 0)
        while offset < load.events:
            if (first := consumer.poll(0.1)) is None:
                continue
            messages = [first, *consumer.consume(port.MAX_POLL_MESSAGES - 1, 0)]
            producer.begin_transaction()
            for _ in load.records_between(offset, offset := messages[-1].offset() + 1):
                producer.produce(load.output, value, KEY, 0)
            producer.send_offsets_to_transaction(
                [confluent_kafka.TopicPartition(load.input, 0, offset)], group
            )
            producer.commit_transaction()
            yield Commit(time.time(), offset)


BARE_LOOPS = {"kafka-python": kafka_python_loop, "confluent": confluent_loop}
