"""`incdbscan produce`: a file's rows as events on a topic."""

from contextlib import closing
from typing import Any

import click

from consumers.cli.command import command
from consumers.cli.connection import connection_from, connection_options
from consumers.cli.file_options import file_options, source_from
from consumers.cli.options import field_options
from consumers.cli.terminal import say
from incdbscan.stream import Fields


@command
@file_options(required=True)
@click.option("--topic", required=True, metavar="TOPIC", help="Created if missing, to keep everything.")
@field_options
@click.option("--partitions", type=click.IntRange(1), metavar="N", help="Of a new topic.  [default: 1]")
@click.option(
    "--rate",
    type=click.FloatRange(0, min_open=True),
    metavar="N",
    help="Events a second.  [default: no limit]",
)
@connection_options
def produce(topic: str, fields: Fields, partitions: int | None, rate: float | None, **arguments: Any) -> None:
    """Publish a file to a Kafka topic as events.

    Each row becomes a JSON object with every column. With --time, rows go in time order and are stamped with
    their own times. The message key is --key, else --id. Named fields are checked before anything is sent.
    """
    from tqdm import tqdm

    from consumers.event_file import open_events
    from consumers.kafka.from_file import file_messages
    from consumers.kafka.publishing import publish

    connection, source = connection_from(arguments), source_from(arguments)
    assert source is not None
    with open_events(source) as events:
        batches = file_messages(events, fields)
        with (
            closing(connection.open()) as client,
            tqdm(total=events.rows, unit=" events", leave=False, disable=None) as bar,
        ):
            for count in publish(client, topic, batches, events.period, partitions, rate):
                bar.update(count)
    skipped = f"; skipped {events.skipped:,} bad rows" if events.skipped else ""
    say(f"Published {events.rows:,} events to topic {topic}{skipped}.")
