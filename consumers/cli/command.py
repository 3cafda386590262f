"""A command whose options also come from `INCDBSCAN_*` variables and a config file, in that order."""

import difflib
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from consumers.errors import InputError

CONFIG_TABLES = ("kafka",)
MAX_CONFIG_BYTES = 10_000_000
EPILOG = (
    "Every option can also be set by a variable (--min-samples is INCDBSCAN_MIN_SAMPLES) or in the --config "
    "file (min_samples = 5). A flag overrides a variable, which overrides the file."
)


def command(function: Callable[..., None]) -> click.Command:
    """`click.command`, with `--config` and a variable for each option."""
    add_config = click.option(
        "--config",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        metavar="FILE.toml",
        is_eager=True,
        expose_value=False,
        callback=_load_config,
        help="Read options from a TOML file, such as the one that `tune` prints.",
    )
    made = add_config(click.command(epilog=EPILOG, context_settings={"show_default": True})(function))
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
    if path is None:
        return
    config = ctx.meta["config"] = _read_toml(path)
    options = _options(ctx.command)
    ctx.default_map = {}
    for key, value in config.items():
        if isinstance(value, dict):
            if key not in CONFIG_TABLES:
                raise InputError(f"{path}: unknown table [{key}]; options go at the top, above any table")
        elif key in options:
            option = options[key]
            ctx.default_map[str(option.name)] = _as_typed(value, option)
        else:
            _require_known_elsewhere(ctx, key, path)


def _read_toml(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        data = file.read(MAX_CONFIG_BYTES + 1)
    if len(data) > MAX_CONFIG_BYTES:
        raise InputError(f"{path} is too large for a config file: over {MAX_CONFIG_BYTES:,} bytes")
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a TOML file in UTF-8: {error}") from error


def _as_typed(value: Any, option: click.Option) -> Any:
    """A value as it would be typed, so that it meets a flag's checks: click would round 2.5 to an integer."""
    if not isinstance(value, list):
        return str(value)
    if option.multiple or getattr(option.type, "takes_list", False):
        return [str(item) for item in value]
    return ",".join(map(str, value))


def _require_known_elsewhere(ctx: click.Context, key: str, path: Path) -> None:
    """One file serves all commands, so a key is wrong only if none of them has it."""
    known = set(_options(ctx.command))
    group = ctx.find_root().command
    if isinstance(group, click.Group):
        for name in group.list_commands(ctx):
            known.update(_options(group.get_command(ctx, name) or ctx.command))
            if key in known:
                return
    nearest = difflib.get_close_matches(key, known, n=1)
    raise InputError(
        f"{path}: unknown option {key!r}" + (f"; did you mean {nearest[0]!r}?" if nearest else "")
    )
