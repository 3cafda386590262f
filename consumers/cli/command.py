"""A command whose options also come from `INCDBSCAN_*` variables and a config file, in that order."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from consumers.cli.help_sections import write_sections
from consumers.cli.options import OPTIONS
from consumers.cli.paths import check_paths
from incdbscan.stream import read_config

EPILOG = (
    "Every option can also be set by a variable (--min-samples is INCDBSCAN_MIN_SAMPLES) or in the --config "
    "file (min_samples = 5). A flag overrides a variable, which overrides the file."
)


class GuardedCommand(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        check_paths(ctx)
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_sections(ctx, formatter)


def command(function: Callable[..., None]) -> click.Command:
    """`click.command`, with `--config`, a variable for each option, and a check of its paths."""
    add_config = click.option(
        "--config",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        metavar="FILE.toml",
        is_eager=True,
        expose_value=False,
        callback=_load_config,
        help="Read options from a TOML file, such as the one that `tune` prints.",
    )
    made = add_config(
        click.command(cls=GuardedCommand, epilog=EPILOG, context_settings={"show_default": True})(function)
    )
    for key, option in _options(made).items():
        option.envvar = f"INCDBSCAN_{key.upper()}"
    return made


def config_table(name: str) -> dict[str, Any]:
    """A `[table]` of the running command's config file; empty if there is none."""
    return dict(click.get_current_context().meta.get("config", {}).get(name, {}))


def _options(command: click.Command) -> dict[str, click.Option]:
    """A command's options, under their keys in a config file."""
    options = [param for param in command.params if isinstance(param, click.Option)]
    return {max(option.opts, key=len).lstrip("-").replace("-", "_"): option for option in options}


def _load_config(ctx: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path is not None:
        config = ctx.meta["config"] = read_config(path)
        ctx.meta["config_path"], options = path, _options(ctx.command)
        ctx.default_map = {
            str(options[key].name): _as_typed(config[key], options[key]) for key in options.keys() & config
        }


def _as_typed(value: Any, option: click.Option) -> Any:
    """A value as it would be typed, so that it meets a flag's checks: click would round 2.5 to an integer."""
    if not isinstance(value, list):
        return [str(value)] if option.multiple else str(value)
    items = list(map(str, value))
    return items if option.name in OPTIONS or option.multiple else ",".join(items)
