"""Past events, from a file or from a topic, for replay, backtest and tune."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol

import click

from consumers.cli.connection import connection_from, connection_options
from consumers.cli.options import time_format_option
from consumers.cli.values import MOMENT
from consumers.errors import InputError
from consumers.formats.source import Source
from consumers.kafka.connection import Connection
from consumers.pipeline import Events, Fields


@dataclass(frozen=True)
class Origin:
    """Either `file` or `topic` is set."""

    file: Source | None = None
    topic: str | None = None
    connection: Connection | None = None
    since: datetime | None = None
    until: datetime | None = None
    time_format: str | None = None
    title: str | None = None

    @property
    def path(self) -> str | None:
        return self.file.path if self.file else None

    @property
    def name(self) -> str:
        return self.title or (self.file.name if self.file else f"topic {self.topic}")


class Reader(Protocol):
    @property
    def rows(self) -> int | None:
        """The number of events in all, if known."""

    @property
    def skipped(self) -> int:
        """The rows or messages so far that could not be read as events."""

    def place(self, position: int) -> str:
        """Where an event stands in the input, in words."""


@dataclass(frozen=True)
class History:
    """Batches of events in the order of a replay. They can be read once."""

    reader: Reader
    batches: Iterator[Events]

    def __iter__(self) -> Iterator[Events]:
        return self.batches

    @property
    def rows(self) -> int | None:
        return self.reader.rows

    @property
    def skipped(self) -> int:
        return self.reader.skipped

    def place(self, position: int) -> str:
        return self.reader.place(position)


def source_options(function: Callable[..., None]) -> Callable[..., None]:
    """FILE or `--topic`, and how to read it, passed on as `source`."""

    @click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, allow_dash=True))
    @time_format_option
    @click.option("--skip-bad-rows", is_flag=True, help="Count a file's unusable rows and go on.")
    @click.option("--topic", metavar="TOPIC", help="Read this Kafka topic in place of a file.")
    @click.option("--from", "since", type=MOMENT, help="With --topic: the first time to read, in ISO 8601.")
    @click.option("--until", type=MOMENT, help="With --topic: stop before this time.")
    @connection_options
    @functools.wraps(function)
    def gathered(**arguments: Any) -> None:
        source = _origin(arguments)
        function(**arguments, source=source)

    return gathered


def _origin(arguments: dict[str, Any]) -> Origin:
    """Takes its options out of `arguments`."""
    names = ("file", "topic", "since", "until", "time_format", "skip_bad_rows")
    file, topic, since, until, time_format, skip_bad_rows = (arguments.pop(name) for name in names)
    connection = connection_from(arguments)
    if file is None:
        if topic is None:
            raise InputError("name a FILE to read (- is standard input), or a --topic")
        if since and until and since >= until:
            raise InputError("--from must be earlier than --until")
        return Origin(None, topic, connection, since, until, time_format)
    # A FILE overrides a topic from the config or the environment, as a flag would.
    source_of = click.get_current_context().get_parameter_source
    if click.core.ParameterSource.COMMANDLINE in map(source_of, ("topic", "since", "until")):
        raise InputError("--topic, --from and --until are for Kafka; a FILE is read whole")
    return Origin(Source(file, time_format, skip_bad_rows), time_format=time_format)


@contextmanager
def history(source: Origin, fields: Fields, extra: Sequence[str] = ()) -> Iterator[History]:
    """Open the events of a file or a topic. `extra` names further fields to deliver as text."""
    if source.file is not None:
        from consumers.formats.table import open_table

        with open_table(source.file) as table:
            yield History(table, table.events(fields, extra=extra))
    else:
        from consumers.kafka.history import read_topic

        assert source.connection is not None and source.topic is not None
        with read_topic(
            source.connection,
            source.topic,
            fields,
            since=source.since,
            until=source.until,
            extra=extra,
            time_format=source.time_format,
        ) as topic:
            yield History(topic, iter(topic))
