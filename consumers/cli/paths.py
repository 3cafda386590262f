"""The one guard for a command's files: no output may replace an input or another output."""

import os
import stat
import sys
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import click

from consumers.formats.source import expand
from consumers.formats.writers import check_writable, is_geojson, is_stream, table_format
from incdbscan import InputError

INPUTS = ("config", "baseline", "truth")
TABLES = ("out", "final", "clusters", "write_events")  # these may be `-`
DOCUMENTS = ("save", "report", "write_config")
UPDATES = {"write_config", "config"}  # the one output that may name an input, of which it keeps the rest


def check_paths(ctx: click.Context) -> None:
    """Refuse before the work what would fail or do harm after it."""
    given = {
        name: value for name, value in (ctx.params | {"config": ctx.meta.get("config_path")}).items() if value
    }
    taken = {_identity(path, sys.stdin): "file" for path in expand(given.get("file", ()))}
    taken |= {_identity(given[name], sys.stdin): name for name in INPUTS if name in given}
    _claim(taken, "standard output", _identity("-", sys.stdout), "a file")
    for name in (name for name in TABLES + DOCUMENTS if name in given):
        path = given[name]
        if name in TABLES and not (name == "clusters" and is_geojson(path)):
            table_format(path)
        elif path == "-":
            raise InputError("a model, a config or a report needs the name of a file, not -")
        if path != "-" and not is_stream(Path(path)):
            check_writable(path)
            _claim(taken, name, _identity(path, sys.stdout), path)


def _claim(taken: dict[Hashable, str], name: str, identity: Hashable, path: str) -> None:
    other = taken.get(identity) if identity else None
    if other and {name, other} != UPDATES:
        raise InputError(
            f"{path} is named twice, as {_role(other)} and as {_role(name)}; give each a file of its own"
        )
    taken[identity] = name


def _role(name: str) -> str:
    return "the input" if name == "file" else name if " " in name else f"--{name.replace('_', '-')}"


def _identity(path: str | Path, standard: IO[Any]) -> Hashable:
    """Equal for all names of one regular file, links included. None for pipes and devices."""
    with suppress(OSError, ValueError):
        found = os.fstat(standard.fileno()) if path == "-" else Path(path).stat()
        return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None
    return None if path == "-" else os.path.realpath(path)
