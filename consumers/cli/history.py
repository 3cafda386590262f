"""Past events, from a file or from a topic, for replay, backtest and tune."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import click

from consumers.cli.connection import connection_from, connection_options, registry_from, registry_option
from consumers.cli.file_options import file_options, source_from
from consumers.cli.values import MOMENT
from consumers.formats.source import Source
from consumers.kafka.connection import Connection
from incdbscan import InputError
from incdbscan.stream import Events, Fields, Settings

if TYPE_CHECKING:
    from consumers.kafka.registry import Registry


@dataclass(frozen=True)
class Origin:
    """Either `file` or `topic` is set."""

    file: Source | None = None
    topic: str | None = None
    connection: Connection | None = None
    since: datetime | None = None
    until: datetime | None = None
    title: str | None = None
    registry: "Registry | None" = None

    @property
    def path(self) -> str | None:
        return self.file.path if self.file else None

    @property
    def name(self) -> str:
        return self.title or (self.file.name if self.file else f"topic {self.topic}")


class Reader(Protocol):
    @property
    def fields(self) -> Fields:
        """With any formats that the rows settled."""

    @property
    def rows(self) -> int | None:
        """The number of events in all, if known."""

    @property
    def skipped(self) -> int:
        """The rows or messages so far that could not be read as events."""

    def place(self, position: int) -> str:
        """Where an event stands in the input, in words."""


class History(NamedTuple):
    """Batches of events in the order of a replay, which can be read once, and where they come from."""

    reader: Reader
    batches: Iterator[Events]

    def completed(self, settings: Settings) -> Settings:
        """With the formats that the rows settled, so that a topic or a `Stream` would read them alike."""
        return replace(
            settings, time_format=self.reader.fields.time_format, decimal=self.reader.fields.decimal
        )


def source_options(function: Callable[..., None]) -> Callable[..., None]:
    """FILE or `--topic`, and how to read it, passed on as `source`."""

    @file_options(required=False)
    @click.option("--topic", metavar="TOPIC", help="Read this Kafka topic in place of a file.")
    @click.option("--from", "since", type=MOMENT, help="With --topic: the first time to read, in ISO 8601.")
    @click.option("--until", type=MOMENT, help="With --topic: stop before this time.")
    @connection_options
    @registry_option
    @functools.wraps(function)
    def gathered(**arguments: Any) -> None:
        source = _origin(arguments)
        function(**arguments, source=source)

    return gathered


def _origin(arguments: dict[str, Any]) -> Origin:
    """Takes its options out of `arguments`."""
    file = source_from(arguments)
    topic, since, until = (arguments.pop(name) for name in ("topic", "since", "until"))
    connection = connection_from(arguments)
    if file is None:
        if topic is None:
            raise InputError("name a FILE to read (- is standard input), or a --topic")
        if since and until and since >= until:
            raise InputError("--from must be earlier than --until")
        return Origin(None, topic, connection, since, until, registry=registry_from(arguments))
    # A FILE overrides a topic from the config or the environment, as a flag would.
    source_of = click.get_current_context().get_parameter_source
    if click.core.ParameterSource.COMMANDLINE in map(source_of, ("topic", "since", "until")):
        raise InputError("--topic, --from and --until are for Kafka; a FILE is read whole")
    del arguments["schema_registry"]
    return Origin(file)


@contextmanager
def history(source: Origin, fields: Fields) -> Iterator[History]:
    """Open the events of a file or a topic."""
    if source.file is not None:
        from consumers.event_file import open_events

        with open_events(source.file) as table:
            yield History(table, table.events(fields))
    else:
        from consumers.kafka.history import read_topic

        assert source.connection is not None and source.topic is not None
        with read_topic(
            source.connection,
            source.topic,
            fields,
            since=source.since,
            until=source.until,
            registry=source.registry,
        ) as topic:
            yield History(topic, iter(topic))
