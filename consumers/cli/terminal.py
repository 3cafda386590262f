"""Text for people. Names from a file or a command line must not reach a terminal as its commands."""

import re

import click

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """Control characters are escaped as in TOML and JSON, so a printed config keeps its meaning."""
    return CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", str(text))


def say(text: object, err: bool = True) -> None:
    click.echo(printable(text), err=err)
