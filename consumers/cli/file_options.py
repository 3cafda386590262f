"""The options that say how to read files, gathered into a `Source`."""

from collections.abc import Callable
from typing import Any

import click

from consumers.cli.values import Spelling
from consumers.formats.source import FILE_OPTIONS, Source
from incdbscan import InputError


def _encoding(name: str) -> str:
    try:
        b"a".decode(name, "replace")
    except (LookupError, ValueError):
        raise InputError(
            f"{name!r} is not an encoding, such as windows-1252, shift_jis or utf-16-le"
        ) from None
    return name


def file_options(required: bool) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """FILE and its options, for `source_from`."""
    options = [
        click.argument("file", nargs=-1, required=required, type=click.Path(allow_dash=True)),
        click.option("--skip-bad-rows", is_flag=True, help="Count a file's unusable rows and go on."),
        click.option("--encoding", type=Spelling("name", _encoding), help="Of text.  [default: UTF-8]"),
        click.option(
            "--no-header", is_flag=True, help="The first row is data. The columns are 0, 1 and so on."
        ),
        click.option(
            "--sheet", "--layer", metavar="NAME", help="Of a workbook or a geographic file with several."
        ),
    ]

    def add(function: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            function = option(function)
        return function

    return add


def source_from(arguments: dict[str, Any]) -> Source | None:
    """Takes its options out of `arguments`. None if no FILE is named."""
    paths = arguments.pop("file")
    options = {name: arguments.pop(name) for name in FILE_OPTIONS}
    return Source(paths[0], more_paths=paths[1:], **options) if paths else None
