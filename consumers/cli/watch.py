"""`incdbscan watch`: the live view."""

import tempfile
import threading
import webbrowser
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from consumers.cli.command import command
from consumers.cli.connection import connection_from, connection_options
from consumers.cli.file_options import file_options, source_from
from consumers.cli.history import Origin, history
from consumers.cli.options import unchecked_settings_options
from consumers.cli.progress import progress
from consumers.cli.refusals import Refusals
from consumers.cli.signals import on_first_signal
from consumers.cli.terminal import say
from consumers.cli.values import TILES
from incdbscan import InputError, Stream
from incdbscan.stream import Settings, make_settings

if TYPE_CHECKING:
    from consumers.web.feed import Feed

LOCAL = "127.0.0.1"
USUAL_PORT = 8050

tiles_option = click.option(
    "--tiles",
    type=TILES,
    help="Draw maps on street tiles, from a URL with {z}, {x} and {y}. Its server learns where you look.",
)
port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=USUAL_PORT, metavar="PORT", help="0 takes any free one."
)


class Show(NamedTuple):
    feed: "Feed"
    title: str
    cautions: list[str]


@command
@click.option("--table", metavar="TOPIC", help="The service's --table.")
@click.option("--alerts", metavar="TOPIC", help="The service's --alerts, or else its --output.")
@click.option(
    "--speed",
    type=click.FloatRange(0, 1e15, min_open=True),
    metavar="N",
    help="Play FILE N times as fast as it happened; without times, N events a second.  [default: a minute]",
)
@click.option("--host", default=LOCAL, metavar="ADDRESS", help="Listen here. The page has no login.")
@click.option(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    help="Answer only to this name and localhost. May be repeated.  [default: any, unless --host is local]",
)
@port_option
@tiles_option
@unchecked_settings_options
@file_options(required=False)
@connection_options
def watch(
    table: str | None,
    alerts: str | None,
    speed: float | None,
    host: str,
    allow_host: tuple[str, ...],
    port: int,
    tiles: str | None,
    given: dict[str, Any],
    **arguments: Any,
) -> None:
    """Serve a web page that follows a running service, or that plays FILE.

    /api/clusters has the present summaries, and /api/alerts the recent alerts.

    \b
    Examples:
      incdbscan watch --table clusters --alerts alerts
      incdbscan watch quakes.csv --config quakes.toml
    """
    if file := source_from(arguments):
        source_of = click.get_current_context().get_parameter_source
        if click.core.ParameterSource.COMMANDLINE in map(source_of, ("table", "alerts")):
            raise InputError("give either a FILE, or --table and --alerts")
        show = playing(Origin(file), make_settings(given), speed, given.get("baseline"))
    elif table or alerts:
        show = _following(table, alerts, given.get("metric") == "geo", arguments)
    else:
        raise InputError("name a FILE to play, or the --table and --alerts of a running service")
    run_watch(show, port, host, allow_host, tiles)


@contextmanager
def _following(
    table: str | None, alerts: str | None, geographic: bool, arguments: dict[str, Any]
) -> Iterator[Show]:
    from consumers.kafka.logs import start_logging
    from consumers.web.topic_feed import TopicFeed

    start_logging("info")
    feed = TopicFeed(connection_from(arguments), table, alerts, geographic)
    yield Show(feed, " and ".join(filter(None, [table, alerts])), [])


@contextmanager
def playing(source: Origin, settings: Settings, speed: float | None, baseline: str | None) -> Iterator[Show]:
    from consumers.web.history_feed import HistoryFeed
    from consumers.web.replay import cautions
    from consumers.web.survey import Survey

    with tempfile.TemporaryDirectory(prefix="incdbscan-", ignore_cleanup_errors=True) as scratch:
        with history(source, settings.fields) as past, closing(progress(past)) as batches:
            stream, refusals = Stream(past.completed(settings)), Refusals(past, source)
            replay = refusals.observing(stream.replay(batches, keep=["points"], situation="sorted"))
            survey = Survey(stream, replay, Path(scratch))
            refusals.require_events(stream.stats.steps)
            notes = list(cautions(stream, refusals.lines(), baseline))
        yield Show(HistoryFeed(survey, speed), Path(source.name).name, notes)


def run_watch(
    opening: AbstractContextManager[Show],
    port: int,
    host: str = LOCAL,
    names: Sequence[str] = (),
    tiles: str | None = None,
    launch: bool = False,
) -> None:
    """`launch` opens the page in the user's browser."""
    from consumers.kafka.port import address
    from consumers.web.page import Caution, Section, Viewer, render_page
    from consumers.web.server import listen, serve

    with listen(host, port) as listener, opening as show:
        blocks = [*map(Caution, show.cautions), Viewer({}, tiles)]
        page = render_page(f"Watching {show.title}", [Section("", blocks)], "", {})
        url, stopping = f"http://{address(*listener.getsockname()[:2])}/", threading.Event()
        on_first_signal(stopping.set)
        say(f"Watching {show.title} at {url} (Ctrl-C stops)")
        if launch:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        serve(show.feed, page, listener, names, stopping)
