"""Reads a backtest's history and truth once, for all its settings."""

import dataclasses
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from consumers.backtest.trial import BacktestInput
from consumers.backtest.truth import TruthColumn, read_periods, truth_from_periods
from consumers.cli.history import History, Origin, history
from consumers.cli.refusals import Refusals
from consumers.cli.terminal import say
from consumers.formats.writers import FORMATS
from consumers.recording import Recording, record
from incdbscan import InputError
from incdbscan.stream import Settings, folded


def read_input(
    source: Origin, sweep: Sequence[Settings], truth: str | None, split: float, scratch: Path
) -> tuple[BacktestInput, list[Settings]]:
    """The input, and the sweep with the formats that it settled. `truth` is a file, or else a column."""
    fields = dataclasses.replace(sweep[0].fields, timed=any(settings.timed for settings in sweep))
    periods = known = None
    if truth is not None and Path(truth).is_file():
        if source.file and fields.time is None:
            raise InputError("a --truth file of periods needs --time FIELD")
        periods = read_periods(Path(truth), source.topic or source.name, fields.time_format)
        fields = dataclasses.replace(fields, timed=True)
    elif truth is not None:
        _check_column(truth, fields.features)
        fields = dataclasses.replace(fields, extra=(truth,))
    with history(source, fields) as past:
        column = TruthColumn(fields.extra[0], past.reader.place) if fields.extra else None
        lenient = min(sweep, key=lambda each: each.lags)  # the one that refuses the fewest events
        recording = _record(source, past, lenient, scratch, column)
    if column:
        known = column.truth()
    elif periods is not None and recording.times is not None:
        known = truth_from_periods(periods, recording.times)
    return BacktestInput(recording, known, round(split * recording.count)), list(map(past.completed, sweep))


def _check_column(truth: str, features: Sequence[str]) -> None:
    if Path(truth).suffix.lower() in FORMATS:
        raise InputError(f"--truth: there is no file {truth}")
    if folded(truth) in map(folded, features):
        raise InputError(f"--truth {truth} is also one of the --features, which would give the answer away")


def _record(
    source: Origin, past: History, settings: Settings, scratch: Path, column: TruthColumn | None
) -> Recording:
    refusals = Refusals(past, source)
    with closing(refusals.usable(settings)) as batches:
        recording = record(map(column.add, batches) if column else batches, scratch)
    refusals.require_events(recording.count)
    for line in refusals.lines():
        say(line)
    return recording
