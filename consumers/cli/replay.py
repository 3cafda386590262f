"""`incdbscan replay`: history through the pipeline."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import NamedTuple

import click
import numpy as np

from consumers.cli.command import command
from consumers.cli.history import History, Origin, history, source_options
from consumers.cli.options import settings_options
from consumers.cli.progress import progress
from consumers.cli.refusals import Refusals
from consumers.cli.summary import summary
from consumers.errors import InputError
from consumers.formats.writers import RecordWriter, check_outputs, open_records, replacing, write_table
from consumers.pipeline import Outcome, Pipeline, Records, Settings, paced, preload, record_schema

Observer = Callable[[Outcome], None]

report_option = click.option("--report", metavar="FILE.html", help="Write a page that shows the stream.")


class Outputs(NamedTuple):
    """Paths to write to. Records go to standard output unless there is an `out`."""

    out: str | None = None
    final: str | None = None
    save: str | None = None
    report: str | None = None


@command
@settings_options
@source_options
@click.option("--out", metavar="FILE", help="Write the records here: .jsonl, .csv, .tsv or .parquet.")
@click.option("--final", metavar="FILE", help="Write the last state here: id, label, role.")
@click.option("--save", metavar="MODEL", help="Save the last state and its scaling, for --baseline.")
@report_option
def replay(source: Origin, settings: Settings, **paths: str | None) -> None:
    """Stream FILE, or a topic's history, through the clustering, one step an event.

    FILE is CSV, TSV, JSON Lines or Parquet, gzipped or not; - is standard input. Records go to standard
    output as JSON Lines, and a summary to standard error.

    \b
    Example:
      incdbscan replay quakes.csv --features latitude,longitude --metric geo --eps 25km \\
          --id id --time time --window 7d --out records.jsonl --final final.csv
    """
    run_replay(source, settings, Outputs(**paths))


def run_replay(
    source: Origin, settings: Settings, outputs: Outputs, observers: Sequence[Observer] = ()
) -> None:
    _check(outputs, source, settings)
    report = None
    if outputs.report:
        from consumers.web.replay import ReplayReport

        report = ReplayReport(settings, source=source.name)
        observers = [*observers, report.observe]
    pipeline, started = Pipeline(settings), time.perf_counter()
    with history(source, settings.fields) as past:
        started += _load_libraries()
        refusals = Refusals(past, source)
        with open_records(outputs.out, record_schema(settings)) as out:
            with _writing_behind(out) as write:
                _stream(
                    past, pipeline, [refusals.observe, write, *observers], bar=not _floods(outputs, settings)
                )
            seconds = time.perf_counter() - started
            refusals.require_events(pipeline.stats.steps)
            _write_state(pipeline, outputs)
            if report and outputs.report:
                report.write(outputs.report, pipeline)
        click.echo("\n".join([*summary(pipeline, seconds), *refusals.lines()]), err=True)
    if outputs.report:
        click.echo(f"Report: {outputs.report}", err=True)


def _check(outputs: Outputs, source: Origin, settings: Settings) -> None:
    """Refuse before the work what would fail after it."""
    if settings.baseline is not None and (outputs.final or outputs.save):
        raise InputError("--baseline keeps no points, so there is nothing for --final or --save to write")
    if outputs.final == "-" and outputs.out in (None, "-") and settings.emit:
        raise InputError("--final - would mix with the records; add --out FILE or --emit none")
    check_outputs([outputs.out, outputs.final], [outputs.save, outputs.report], inputs=[source.path])


def _load_libraries() -> float:
    """The seconds that it took, which are no part of the replay's rate."""
    started = time.perf_counter()
    preload()
    return time.perf_counter() - started


def _floods(outputs: Outputs, settings: Settings) -> bool:
    """Whether records go to the terminal, where they would break up a progress bar."""
    return bool(settings.emit) and outputs.out in (None, "-") and sys.stdout.isatty()


def _stream(past: History, pipeline: Pipeline, observers: Sequence[Observer], bar: bool) -> None:
    with closing(progress(past, bar)) as batches:
        for outcome in paced(pipeline, batches, now=np.datetime64("now")):
            for observe in observers:
                observe(outcome)


@contextmanager
def _writing_behind(out: RecordWriter) -> Iterator[Observer]:
    """Encode and write each batch's records on a second thread, while the engine works on the next."""
    writes: list[Future[None]] = []

    def wait() -> None:
        if writes:
            writes.pop().result()

    def encode(records: Records) -> None:
        for piece in records.pieces():
            out.write(piece)

    def write(outcome: Outcome) -> None:
        wait()
        writes.append(writer.submit(encode, outcome.records))

    with ThreadPoolExecutor(1, "write") as writer:
        yield write
        wait()


def _write_state(pipeline: Pipeline, outputs: Outputs) -> None:
    if outputs.final:
        write_table(outputs.final, pipeline.final())
    if outputs.save:
        with replacing(outputs.save) as path:
            path.write_bytes(pipeline.snapshot())
