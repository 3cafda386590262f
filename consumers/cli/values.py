"""How options' values are spelt."""

import csv
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import click

from consumers.errors import InputError
from consumers.pipeline.settings import FITTED_SCALES, Scale
from consumers.pipeline.spans import Span, parse_span

METRES = {"m": 1.0, "km": 1000.0}


class Distance(NamedTuple):
    amount: float
    in_metres: bool


class Spelling(click.ParamType[Any]):
    """A click type from a function that raises InputError. `takes_list` admits a config file's arrays."""

    def __init__(self, name: str, parse: Callable[[Any], Any], takes_list: bool = False) -> None:
        self.name, self.parse, self.takes_list = name, parse, takes_list

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self.parse(value) if isinstance(value, str | list) else value
        except InputError as error:
            self.fail(str(error), param, ctx)


def several(single: click.ParamType[Any]) -> Spelling:
    """Values of one type, separated by commas."""
    return Spelling(f"{single.name},...", lambda text: tuple(map(single, text.split(","))))


def _names(text: str | list[str]) -> tuple[str, ...]:
    """Names separated by commas, as in a CSV header: a name with a comma in it is quoted."""
    names = (
        text if isinstance(text, list) else next(csv.reader([text.replace("\n", " ")], skipinitialspace=True))
    )
    return tuple(name.strip() for name in names)


def _groups(text: str | list[str]) -> tuple[str, ...]:
    return tuple(name for name in _names(text) if name != "none")


def _distance(text: str) -> Distance:
    number, unit, *_ = *re.split(r"(k?m)$", text.strip().lower()), ""
    try:
        return Distance(float(number) * METRES.get(unit, 1.0), in_metres=bool(unit))
    except ValueError:
        raise InputError(f"{text!r} is neither a number (0.5) nor a distance (500m, 2km)") from None


def _window(text: str) -> Span | None:
    return None if text.strip() == "all" else parse_span(text)


def _duration(text: str) -> timedelta:
    span = parse_span(text)
    if not isinstance(span, timedelta):
        raise InputError(f"{text!r} needs a unit, as in 90s, 15m, 6h or 7d")
    return span


def _scale(text: str) -> Scale | None:
    text = text.strip()
    if text == "none":
        return None
    for method in FITTED_SCALES:
        if text == method:
            return method
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise InputError(f"{text!r} is not standard, robust, none, or divisors such as 1,250") from None


def _scales(text: str) -> tuple[Scale | None, ...]:
    """Alternatives are parted by `;`, or by a comma beside a word: commas between numbers part divisors."""
    word = "|".join(("none", *FITTED_SCALES))
    parts = re.split(rf";|,? *({word}) *,?", text)
    return tuple(_scale(part) for part in parts if part and part.strip()) or (None,)


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise InputError(
            f"{text!r} is not an ISO 8601 time, such as 2024-03-01 or 2024-03-01T12:00Z"
        ) from None
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


NAMES = Spelling("a,b", _names, takes_list=True)
GROUPS = Spelling("kinds", _groups, takes_list=True)
DISTANCE = Spelling("distance", _distance)
SPAN = Spelling("span", parse_span)
WINDOW = Spelling("span", _window)
DURATION = Spelling("duration", _duration)
SCALE = Spelling("scale", _scale)
SCALES = Spelling("scale;...", _scales)
MOMENT = Spelling("time", _moment)
