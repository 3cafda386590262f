"""The options that commands share, gathered into `Settings`."""

import functools
import itertools
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import click

import incdbscan
from consumers.cli import values
from consumers.errors import InputError
from consumers.pipeline import Fields, Settings

Callback = Callable[..., None]

# No option has a default here: `Settings` holds the defaults, and None means "not given".
OPTIONS: dict[str, tuple[click.ParamType[Any], str]] = {
    "features": (values.NAMES, "The numeric fields that make a point, such as x,y or position.lat."),
    "eps": (values.DISTANCE, "Points this close are neighbours. With --metric geo: 500m, 2km."),
    "min_samples": (click.INT, "Neighbours that make a point core, itself included.  [default: 5]"),
    "metric": (
        click.STRING,
        f"{', '.join(incdbscan.METRICS)}. geo takes latitude, longitude in degrees.  [default: euclidean]",
    ),
    "p": (click.FLOAT, "The power of --metric minkowski."),
    "window": (values.WINDOW, "Keep the last 100000 events, or the last 90s, 15m, 6h, 7d.  [default: all]"),
    "id": (click.STRING, "The field that names a point; a repeated id moves it.  [default: count from 0]"),
    "time": (click.STRING, "The field with the event's time. No zone means UTC."),
    "key": (click.STRING, "Cluster each value of this field on its own."),
    "scale": (values.SCALE, "A divisor for each feature, or standard or robust to fit them."),
    "scale_events": (click.INT, "Events to hold back and fit --scale on.  [default: 10000]"),
    "lags": (click.INT, "Make a point of the last N events' features.  [default: 1]"),
    "emit": (values.GROUPS, "Records to write, or none.  [default: points,clusters,alerts]"),
    "warm_up": (values.SPAN, "No alerts for this many events, or this long.  [default: one window, or 1000]"),
    "episode_gap": (
        values.SPAN,
        "An episode closes after this many events, or this long, with no alert.  [default: 100]",
    ),
    "min_score": (click.FLOAT, "Drop noise alerts with a lower outlier score. All noise scores above 1."),
    "max_future": (values.DURATION, "Refuse events dated further ahead of the wall clock.  [default: 1h]"),
    "baseline": (
        click.Path(exists=True, dir_okay=False, path_type=Path),
        "Score events against a frozen model from `replay --save`, and write only alerts.",
    ),
}
METAVARS = {
    "id": "FIELD",
    "time": "FIELD",
    "key": "FIELD",
    "metric": "NAME",
    "min_samples": "N",
    "scale_events": "N",
    "lags": "N",
    "baseline": "MODEL",
}
SWEPT = ("eps", "min_samples", "window", "scale", "lags")

time_format_option = click.option(
    "--time-format",
    metavar="FORMAT",
    help="How --time is written, if not ISO 8601: a pattern such as '%d/%m/%Y %H:%M', or s, ms, us or ns.",
)


def settings_options(function: Callback) -> Callback:
    """All the options of `Settings`, passed on as `settings`."""
    return _gather(function, "settings", OPTIONS, lambda given: _settings(_resolve(given)))


def sweep_options(function: Callback) -> Callback:
    """The same, with lists for the options in `SWEPT`; every combination is passed on in `sweep`."""
    return _gather(function, "sweep", OPTIONS, _sweep, listed=SWEPT)


def open_settings_options(function: Callback) -> Callback:
    """The same with nothing required; those that the user gave are passed on in the dict `given`."""
    return _gather(function, "given", [name for name in OPTIONS if name != "baseline"], _resolve)


def field_options(function: Callback) -> Callback:
    """The options that name an event's fields, passed on as `fields`."""
    return _gather(function, "fields", ("features", "id", "time", "key"), _fields)


def _gather(
    function: Callback,
    argument: str,
    names: Collection[str],
    build: Callable[[dict[str, Any]], object],
    listed: Collection[str] = (),
) -> Callback:
    """Add the named options to a command, which gets one argument built from them."""

    @functools.wraps(function)
    def gathered(**arguments: Any) -> None:
        given = {name: value for name in names if (value := arguments.pop(name)) is not None}
        function(**arguments, **{argument: build(given)})

    for name in reversed(list(names)):
        kind, text = OPTIONS[name]
        if name in listed:
            kind = values.SCALES if name == "scale" else values.several(kind)
        metavar = None if name in listed else METAVARS.get(name)
        click.option(f"--{name.replace('_', '-')}", type=kind, metavar=metavar, help=text)(gathered)
    return gathered


def _fields(given: dict[str, Any]) -> Fields:
    return Fields(**{"features": (), **given}, timed="time" in given)


def _sweep(given: dict[str, Any]) -> list[Settings]:
    lists = {name: dict.fromkeys(given[name]) for name in SWEPT if name in given}
    choices = [dict(zip(lists, choice, strict=True)) for choice in itertools.product(*lists.values())]
    return [_settings(_resolve(given | choice)) for choice in choices]


def _resolve(given: dict[str, Any]) -> dict[str, Any]:
    """The given options as `Settings` takes them."""
    resolved = dict(given)
    if "eps" in given:
        resolved["eps"] = given["eps"].amount
    if "baseline" in given:
        from consumers.pipeline.baseline import baseline_options

        resolved = baseline_options(given["baseline"].read_bytes(), resolved)
    if "eps" in given and given["eps"].in_metres and resolved.get("metric") != "geo":
        raise InputError("--eps in m or km needs --metric geo")
    return resolved


def _settings(resolved: dict[str, Any]) -> Settings:
    missing = [f"--{name}" for name in ("features", "eps") if name not in resolved]
    if missing:
        raise InputError(f"missing {' and '.join(missing)}; `incdbscan tune FILE` suggests settings")
    return Settings(**resolved)
