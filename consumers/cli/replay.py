"""`incdbscan replay`: history through a stream."""

import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import click

import incdbscan
from consumers.cli import last_state
from consumers.cli.command import command
from consumers.cli.history import History, Origin, history, source_options
from consumers.cli.options import settings_options
from consumers.cli.progress import progress
from consumers.cli.refusals import Refusals
from consumers.cli.summary import summary
from consumers.cli.terminal import say
from consumers.cli.watch import tiles_option
from consumers.formats.writers import is_geojson, open_records
from incdbscan import InputError, Records, Stream
from incdbscan.stream import Settings, Situation

Observer = Callable[[Records], None]

report_option = click.option("--report", metavar="FILE.html", help="Write a page that shows the stream.")


class Outputs(NamedTuple):
    """Paths to write to, and the report's map. Records go to standard output unless there is an `out`."""

    out: str | None = None
    final: str | None = None
    save: str | None = None
    report: str | None = None
    clusters: str | None = None
    tiles: str | None = None


@command
@settings_options
@source_options
@click.option("--out", metavar="FILE", help="Write the records here: .jsonl, .csv, .tsv or .parquet.")
@click.option("--final", metavar="FILE", help="Write the last points here, with their labels.")
@click.option("--clusters", metavar="FILE", help="Write the last clusters here; also as .geojson.")
@click.option("--save", metavar="MODEL", help="Save the last state and its scaling, for --baseline.")
@report_option
@tiles_option
def replay(source: Origin, settings: Settings, **paths: str | None) -> None:
    """Stream FILE, or a topic's history, through the clustering, one step an event.

    FILE is CSV, JSON Lines, Parquet, a workbook or a geographic file, compressed or not. Several files, a
    folder or a pattern make one history, and - is standard input. Records go to standard output as JSON
    Lines, and a summary to standard error.

    \b
    Example:
      incdbscan replay quakes.csv --features latitude,longitude --metric geo --eps 25km \\
          --id id --time time --window 7d --out records.jsonl --final final.csv
    """
    run_replay(source, settings, Outputs(**paths))


def run_replay(
    source: Origin, settings: Settings, outputs: Outputs, observers: Sequence[Observer] = ()
) -> None:
    _check(outputs, settings)
    if outputs.report:
        from consumers.web.replay import write_report
        from consumers.web.survey import Survey
    incdbscan.precompile()  # start-up is no part of the replay's rate
    started = time.perf_counter()
    with (
        tempfile.TemporaryDirectory(prefix="incdbscan-", ignore_cleanup_errors=True) as scratch,
        history(source, settings.fields) as past,
    ):
        stream, refusals = Stream(past.completed(settings)), Refusals(past, source)
        with open_records(outputs.out) as out:
            with closing(_replay(past, stream, refusals, source, outputs, [out, *observers])) as replay:
                if outputs.report:
                    survey = Survey(stream, replay, Path(scratch))
                else:
                    deque(replay, maxlen=0)
            seconds = time.perf_counter() - started
            refusals.require_events(stream.stats.steps)
            _write_state(stream, outputs, source.file is not None)
            if outputs.report:
                baseline = click.get_current_context().params.get("baseline")
                write_report(outputs.report, survey, source.name, refusals.lines(), baseline, outputs.tiles)
        say("\n".join([*summary(stream, seconds), *refusals.lines()]))
    if outputs.report:
        say(f"Report: {outputs.report}")


def _check(outputs: Outputs, settings: Settings) -> None:
    """Refuse before the work what would fail after it."""
    if settings.baseline is not None and (outputs.final or outputs.save or outputs.clusters):
        raise InputError(
            "--baseline keeps no points, so there is nothing for --final, --clusters or --save to write"
        )
    records_too = outputs.out in (None, "-") and bool(settings.emit)
    if [outputs.final, outputs.clusters].count("-") + records_too > 1:
        flag = "--final" if outputs.final == "-" else "--clusters"
        raise InputError(f"{flag} - would mix with the other output; add --out FILE or --emit none")
    if outputs.clusters and is_geojson(outputs.clusters) and len(settings.features) > 2:
        last_state.require_outlines(len(settings.features))


def _floods(outputs: Outputs, settings: Settings) -> bool:
    """Whether records go to the terminal, where they would break up a progress bar."""
    return bool(settings.emit) and outputs.out in (None, "-") and sys.stdout.isatty()


def _replay(
    past: History,
    stream: Stream,
    refusals: Refusals,
    source: Origin,
    outputs: Outputs,
    observers: Sequence[Observer],
) -> Generator[Records, None, None]:
    situation: Situation = "sorted" if source.file else "backlog"
    with (
        _writing_behind(observers) as write,
        closing(progress(past, not _floods(outputs, stream.settings))) as batches,
    ):
        replay = stream.replay(batches, keep=["points"] if outputs.report else [], situation=situation)
        for records in refusals.observing(replay):
            write(records)
            yield records


@contextmanager
def _writing_behind(observers: Sequence[Observer]) -> Iterator[Observer]:
    """Encode and write each batch's records on a second thread, while the engine works on the next."""
    writes: list[Future[None]] = []

    def wait() -> None:
        while writes:
            writes.pop(0).result()

    def hand_over(records: Records) -> None:
        wait()
        writes.extend(writer.submit(observe, records) for observe in observers)

    with ThreadPoolExecutor(1, "write") as writer:
        yield hand_over
        wait()


def _write_state(stream: Stream, outputs: Outputs, from_file: bool) -> None:
    if outputs.final:
        last_state.write_points(outputs.final, stream, from_file)
    if outputs.clusters:
        last_state.write_clusters(outputs.clusters, stream)
    if outputs.save:
        last_state.save(outputs.save, stream)
