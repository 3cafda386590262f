"""`python -m benchmarks [NAME ...]` prints a Markdown table for each benchmark named, or for all."""

import importlib

import click

import incdbscan

NAMES = (
    "engine",
    "released",
    "single_calls",
    "wide",
    "footprint",
    "peers",
    "worst_cases",
    "variety",
    "stream",
    "replay",
    "backtest",
    "service",
    "messages",
    "view",
    "tune",
    "detection",
    "paging",
)
VERDICTS = {True: "met", False: "**missed**", None: ""}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
def main(names: tuple[str, ...]) -> None:
    incdbscan.precompile()
    for name in names or NAMES:
        click.echo(
            f"\n### {name}\n\n| measure | figure | target | | detail |\n| --- | --- | --- | --- | --- |"
        )
        for row in importlib.import_module(f"benchmarks.{name}").measure():
            met = None if row.met is None else bool(row.met)
            click.echo(f"| {row.name} | {row.figure} | {row.target} | {VERDICTS[met]} | {row.detail} |")


if __name__ == "__main__":
    main()
