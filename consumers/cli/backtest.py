"""`incdbscan backtest`: history under many settings."""

import tempfile
from pathlib import Path

import click

from consumers.cli import config_file
from consumers.cli.command import command
from consumers.cli.history import Origin, source_options
from consumers.cli.options import sweep_options
from consumers.cli.terminal import say
from consumers.formats.writers import write_table
from incdbscan import InputError
from incdbscan.stream import Settings


@command
@sweep_options
@source_options
@click.option(
    "--truth", metavar="COLUMN|FILE", help="A column that marks anomalies, or a file of periods: start, end."
)
@click.option(
    "--split",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.7,
    metavar="SHARE",
    help="Pick the winner on this share of the events, and report it on the rest.",
)
@click.option(
    "--max-false-episodes",
    type=click.IntRange(0),
    default=10,
    metavar="N",
    help="With periods: the most false pages that the winner may have in the earlier part.",
)
@click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Settings to run at once.  [default: cores]"
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the settings on this Dask cluster.")
@click.option("--out", metavar="FILE", help="Write a row for each setting: .csv, .tsv, .jsonl or .parquet.")
@click.option("--write-config", metavar="FILE.toml", help="Write the winner's settings, for --config.")
@click.option("--report", metavar="FILE.html", help="Write a page with the ranking and a timeline.")
def backtest(
    source: Origin,
    sweep: list[Settings],
    truth: str | None,
    split: float,
    max_false_episodes: int,
    jobs: int | None,
    scheduler: str | None,
    out: str | None,
    write_config: str | None,
    report: str | None,
) -> None:
    """Replay FILE, or a topic's history, under many settings, and score the alerts of each.

    --eps, --min-samples, --window, --scale, --lags, --min-score, --episode-gap and the --page options take
    lists, and every combination is run. With --truth the settings are ranked on the earlier part of
    history, and the winner is checked on the rest.

    \b
    Example:
      incdbscan backtest readings.csv --features flow,pressure --time time --scale standard \\
          --eps 0.5,1,2 --window 6h,1d --truth incidents.csv --out results.csv --report backtest.html
    """
    from consumers.backtest.ranking import rank
    from consumers.backtest.results import result_table, summary
    from consumers.backtest.workers import dask_workers, local_workers, run_sweep
    from consumers.cli.backtest_input import read_input

    if write_config and not truth:
        raise InputError("--write-config needs --truth, to pick a winner")
    if report:
        from consumers.web.backtest import write_report
    workers = dask_workers(scheduler) if scheduler else local_workers(jobs)
    with tempfile.TemporaryDirectory(prefix="incdbscan-", ignore_cleanup_errors=True) as scratch:
        with workers as started:
            inputs, sweep = read_input(source, sweep, truth, split, Path(scratch))
            ranking = rank(run_sweep(sweep, inputs, started), inputs, max_false_episodes)
        config = _config(ranking.winner.explicit, source) if ranking.winner else None
        say(summary(ranking, config), err=out == "-")
        if out:
            write_table(out, result_table(ranking))
        if report:
            write_report(report, ranking, inputs, source.name, config)
            say(f"Report: {report}")
    if write_config:
        if not config:
            raise InputError(f"{write_config} was not written, as there is no winner")
        config_file.write_config(write_config, config)


def _config(settings: Settings, source: Origin) -> str:
    """TOML that makes `replay` and `run` raise the same alerts. `Settings` lacks a baseline's path."""
    baseline = click.get_current_context().params["baseline"]
    return settings.to_toml(baseline=baseline, **source.file.options if source.file else {})
