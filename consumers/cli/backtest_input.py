"""Reads a backtest's history and truth once, for all its settings."""

import dataclasses
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import click

from consumers.backtest.recording import Recording, record
from consumers.backtest.trial import BacktestInput
from consumers.backtest.truth import TruthColumn, read_periods, truth_from_periods
from consumers.cli.history import History, Origin, history
from consumers.cli.refusals import Refusals
from consumers.errors import InputError
from consumers.formats.names import folded
from consumers.formats.writers import FORMATS
from consumers.pipeline import Settings


def read_input(
    source: Origin, sweep: Sequence[Settings], truth: str | None, split: float, scratch: Path
) -> BacktestInput:
    """`truth` is a file of periods if there is such a file, and otherwise a column."""
    fields = dataclasses.replace(sweep[0].fields, timed=any(settings.timed for settings in sweep))
    settings = min(sweep, key=lambda each: each.lags)  # the one that refuses the fewest events
    if truth is None:
        with history(source, fields) as past:
            recording, known = _record(source, past, settings, scratch), None
    elif Path(truth).is_file():
        if source.file and fields.time is None:
            raise InputError("a --truth file of periods needs --time FIELD")
        periods = read_periods(Path(truth), source.topic or source.name, source.time_format)
        with history(source, dataclasses.replace(fields, timed=True)) as past:
            recording = _record(source, past, settings, scratch)
        assert recording.times is not None
        known = truth_from_periods(periods, recording.times)
    else:
        _check_column(truth, fields.features)
        with history(source, fields, [truth]) as past:
            column = TruthColumn(truth, past.place)
            recording, known = _record(source, past, settings, scratch, column), column.truth()
    return BacktestInput(recording, known, round(split * recording.count))


def _check_column(truth: str, features: Sequence[str]) -> None:
    if Path(truth).suffix.lower() in FORMATS:
        raise InputError(f"--truth: there is no file {truth}")
    if folded(truth) in map(folded, features):
        raise InputError(f"--truth {truth} is also one of the --features, which would give the answer away")


def _record(
    source: Origin, past: History, settings: Settings, scratch: Path, column: TruthColumn | None = None
) -> Recording:
    refusals = Refusals(past, source)
    with closing(refusals.usable(settings)) as batches:
        recording = record(map(column.add, batches) if column else batches, scratch / "events")
    refusals.require_events(recording.count)
    for line in refusals.lines():
        click.echo(line, err=True)
    return recording
