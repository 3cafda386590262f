"""How options' values are spelt."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import click

from incdbscan import InputError
from incdbscan.stream import FITTED_SCALES, parse_duration

LISTS = ("scale", "page_on")


class Spelling(click.ParamType):  # type: ignore[type-arg]  # older versions of click take no subscript
    """A click type from a function that raises InputError. It is given text, or a config file's array."""

    def __init__(self, name: str, parse: Callable[[Any], Any] = lambda value: value) -> None:
        self.name, self.parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self.parse(value) if isinstance(value, str | list) else value
        except InputError as error:
            self.fail(str(error), param, ctx)


def alternatives(name: str, value: str | list[str]) -> list[str]:
    """A sweep's values, parted by commas; for LISTS, which have commas too, by `;`."""
    text = value if isinstance(value, str) else ",".join(value)
    if name != "scale":
        return text.split(";" if name in LISTS else ",")
    parts = re.split(rf";|,? *({'|'.join(('none', *FITTED_SCALES))}) *,?", text)
    return [part for part in parts if part and part.strip()] or ["none"]


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise InputError(
            f"{text!r} is not an ISO 8601 time, such as 2024-03-01 or 2024-03-01T12:00Z"
        ) from None
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _tiles(url: str) -> str:
    """The URL may hold a key, so the message does not repeat it."""
    if not url.startswith(("https://", "http://")) or set(re.findall(r"\{(.*?)\}", url)) - {"s", "r"} != set(
        "xyz"
    ):
        raise InputError("give a URL such as https://tile.example.org/{z}/{x}/{y}.png")
    return url


TILES = Spelling("url", _tiles)
DURATION = Spelling("duration", parse_duration)
MOMENT = Spelling("time", _moment)
