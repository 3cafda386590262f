"""The `incdbscan` command. A subcommand's module is loaded only when it is called."""

import importlib
import signal
import sys
from functools import partial
from typing import Any

import click

from consumers.cli.terminal import printable
from consumers.errors import RunError, with_flags
from incdbscan import InputError

COMMANDS = {
    "demo": "See clusters appear, drift, merge and split in a generated stream.",
    "tune": "Suggest settings for a file or a topic.",
    "replay": "Stream a file or a topic's history through the clustering.",
    "backtest": "Score the alerts that many settings would have raised.",
    "produce": "Publish a file to a Kafka topic as events.",
    "run": "Run the live Kafka service.",
    "watch": "Show a running service, or a file, on a live web page.",
    "notify": "Send the service's pages to Slack, PagerDuty, email or a webhook.",
}


class UnusableInput(click.ClickException):
    exit_code = 2


def _unwind(number: int, _: object) -> None:
    """Ending by an exception removes partial outputs and scratch folders."""
    sys.exit(128 + number)


class LazyGroup(click.Group):
    """Finds command NAME in the module `consumers.cli.NAME`, and reports known failures in one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"consumers.cli.{cmd_name}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        ctx.call_on_close(partial(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, _unwind)))
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise UnusableInput(printable(with_flags(error))) from error
        except BrokenPipeError:
            raise  # As after `| head`: click exits without a word.
        except (RunError, OSError) as error:
            raise click.ClickException(printable(error)) from error
        except click.UsageError as error:
            raise click.UsageError(printable(error.format_message()), error.ctx) from error


@click.group(
    cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="incdbscan", prog_name="incdbscan")
def main() -> None:
    """Exact DBSCAN on data that keeps changing.

    Start with `incdbscan demo`. `incdbscan COMMAND --help` lists a command's options.
    """
