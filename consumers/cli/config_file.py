"""Writes settings into a config file."""

from pathlib import Path

import tomlkit

from consumers.formats.writers import replacing
from incdbscan import InputError
from incdbscan.stream import COMMAND_OPTIONS


def write_config(path: str, settings: str) -> None:
    """`settings` is TOML. A file that is there keeps its comments, and all that is no setting."""
    new, target = tomlkit.parse(settings), Path(path)
    try:
        document = tomlkit.parse(target.read_text(encoding="utf-8-sig") if target.is_file() else "")
    except ValueError as error:
        raise InputError(f"{path} was not replaced, as it is not a TOML file: {error}") from error
    for name in document.keys() - new.keys() - COMMAND_OPTIONS:
        del document[name]
    document.update({name: value for name, value in new.unwrap().items() if document.get(name) != value})
    with replacing(path) as temporary:
        temporary.write_text(document.as_string(), encoding="utf-8")
