"""`incdbscan tune`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import click
import numpy as np

from consumers.cli.command import command
from consumers.cli.history import History, Origin, history, source_options
from consumers.cli.options import open_settings_options
from consumers.cli.refusals import Refusals
from consumers.cli.terminal import say
from consumers.cli.values import Spelling
from consumers.errors import import_extra
from incdbscan import InputError, tuning
from incdbscan.stream import Content, Events, Settings


def _share(text: str) -> float:
    number = text.strip().removesuffix("%")
    try:
        share = float(number) / (100 if "%" in text else 1)
    except ValueError:
        share = np.nan
    # A bare 0.5 may be meant as half a percent, and nobody asks for half noise that way.
    if not 0 < share < (1 if "%" in text else 0.1):
        raise InputError(f"{text!r} is not a percentage between 0% and 100%, such as 0.1%")
    return share


@command
@source_options
@open_settings_options
@click.option(
    "--noise",
    type=Spelling("share", _share),
    help="Find the eps that leaves this share of noise, such as 0.1%. Use it for alerts.",
)
@click.option("--compare", is_flag=True, help="Also run k-means, OPTICS and HDBSCAN on one window.")
@click.option("--truth", metavar="FIELD", help="Known groups, to score --compare against. Never a feature.")
@click.option("--report", metavar="FILE.html", help="Write a page with the evidence and the clusters.")
def tune(
    source: Origin,
    given: dict[str, Any],
    noise: float | None,
    compare: bool,
    truth: str | None,
    report: str | None,
) -> None:
    """Suggest settings for FILE, or for a topic's history.

    The settings go to standard output, ready for --config, and the reasons to standard error. Options that
    you give are kept; --features, --metric, --scale, --min-samples and --eps are found if you leave them
    out. Give the --window that you will run with, since a longer one is denser.

    \b
      incdbscan tune quakes.csv --time time --window 30d > quakes.toml
      incdbscan replay quakes.csv --config quakes.toml --final final.csv
    """
    # A missing extra or a bad path should show before the work, not after it.
    comparing = import_extra("consumers.comparison", "sklearn") if compare else None
    reporting = import_extra("consumers.web.tune", "report") if report else None
    with _opened(source, given, truth, keep_truth=compare) as (past, draft, reading):
        events, skipped = _read(past, draft.settings, reading)
        draft = draft._replace(settings=past.completed(draft.settings))
    if reading != source and skipped:
        source = reading
        skipped.append("skip_bad_rows = true, so that a replay leaves them out too.")
    found = tuning.tune(events, draft, given, noise)
    lines = [*skipped, *found.reasons, *(f"Warning: {warning}" for warning in found.warnings)]
    say("\n".join(lines))
    comparison = comparing.compare(found, truth) if comparing else None
    if comparison:
        say("\n".join(["", comparison.caption, str(comparison.table())]))
    config = found.config(**source.file.options if source.file else {})
    if reporting:
        reporting.write_tune_page(report, source.name, found, config, comparison)
        say(f"Report: {report}")
    say(config.rstrip(), err=False)


@contextmanager
def _opened(
    source: Origin, given: dict[str, Any], truth: str | None, keep_truth: bool
) -> Iterator[tuple[History, tuning.Draft, Origin]]:
    """The history, the settings so far, and the source as it is read: gaps that were foreseen are skipped."""
    extra, named = (truth,) if truth and keep_truth else (), "features" in given
    if source.file is None:
        from consumers.kafka.history import numeric_fields

        assert source.connection is not None and source.topic is not None
        numeric = [] if named else numeric_fields(source.connection, source.topic, source.registry)
        draft = tuning.draft_settings(given, dict.fromkeys(numeric, Content()), truth)
        # Messages have timestamps, which give the alerts a day.
        with history(source, replace(draft.settings.fields, timed=True, extra=extra)) as past:
            yield past, draft, source
    else:
        from consumers.event_file import open_events

        with open_events(source.file) as table:  # once, since standard input cannot be read again
            draft = tuning.draft_settings(given, {} if named else table.contents(), truth)
            if draft.has_gaps or draft.settings.missing:
                table.skip_bad_rows, source = (
                    True,
                    replace(source, file=replace(source.file, skip_bad_rows=True)),
                )
            yield History(table, table.events(replace(draft.settings.fields, extra=extra))), draft, source


def _read(past: History, draft: Settings, source: Origin) -> tuple[Events, list[str]]:
    """The events that a replay would accept, and what to say about the others."""
    refusals = Refusals(past, source)
    kept = list(refusals.usable(draft))
    refusals.require_events(sum(map(len, kept)))
    return Events.concat(kept), refusals.lines()
