"""`incdbscan demo`: a generated stream through a real replay."""

import tempfile
from dataclasses import replace
from pathlib import Path

import click
from tqdm import tqdm

from consumers.cli import config_file
from consumers.cli.command import command
from consumers.cli.history import Origin
from consumers.cli.replay import Outputs, report_option, run_replay
from consumers.cli.watch import playing, port_option, run_watch
from consumers.demo import DEMO_SETTINGS, demo_events
from consumers.formats.source import Source
from consumers.formats.writers import write_table
from incdbscan import InputError, Records
from incdbscan.stream import RECORD_KINDS

STORY = {
    "born": "cluster {label} is born",
    "split": "cluster {label} splits from {other}, with {size:,} points",
    "merged": "cluster {label} merges into {other}, with {size:,} points",
    "died": "cluster {label} dies",
}


@command
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Another seed gives other events."
)
@click.option("--out", metavar="FILE", help="Write the records here; - is standard output.")
@report_option
@click.option("--live", is_flag=True, help="Play the stream on a web page, and open it.")
@port_option
@click.option("--write-events", metavar="FILE", help="Only write the events, for the other commands to read.")
@click.option("--write-config", metavar="FILE.toml", help="Only write the settings that suit them.")
def demo(
    seed: int,
    out: str | None,
    report: str | None,
    live: bool,
    port: int,
    write_events: str | None,
    write_config: str | None,
) -> None:
    """Replay a generated day of events, in which clusters appear, drift, merge and split.

    It needs no broker, and tells what happens to the clusters once the one-hour window is full.
    """
    if live and (out or report or write_events or write_config):
        raise InputError("--live writes no file; give the other options to a run of their own")
    if write_events:
        write_table(write_events, demo_events(seed=seed))
    if write_config:
        config_file.write_config(write_config, DEMO_SETTINGS.to_toml())
    if write_events or write_config:
        return
    with tempfile.TemporaryDirectory(prefix="incdbscan-") as folder:
        events = Path(folder, "demo.parquet")
        write_table(events, demo_events(seed=seed))
        source = Origin(Source(str(events)), title="the demo stream")
        if live:
            run_watch(playing(source, DEMO_SETTINGS, None, None), port, launch=True)
            return
        run_replay(
            source,
            DEMO_SETTINGS if out else replace(DEMO_SETTINGS, emit=()),
            Outputs(out=out, report=report),
            observers=[] if out == "-" else [_tell_story],
        )


def _tell_story(records: Records) -> None:
    for at, label, other, size, kind in records.of_kind(*STORY)[
        ["at", "label", "other", "size", "kind"]
    ].tolist():
        if records.steps["warm"][at]:
            line = STORY[RECORD_KINDS[kind]].format(label=label, other=other, size=size)
            tqdm.write(f"{records.steps['time'].astype('datetime64[us]')[at].item():%H:%M}  {line}")
