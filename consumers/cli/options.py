"""The options that commands share, gathered into `Settings`."""

import functools
import itertools
from collections.abc import Callable, Collection
from typing import Any

import click

import incdbscan
from consumers.backtest import SWEPT
from consumers.cli.values import LISTS, Spelling, alternatives
from incdbscan.stream import Fields, Settings, make_settings, parse_settings

Callback = Callable[..., None]

# For each setting, a word for its value (none for a switch), and its help.
# The library reads the values, and holds the defaults.
OPTIONS = {
    "features": ("a,b", "The numeric fields that make a point, such as x,y, position.lat or a whole array."),
    "eps": ("distance", "Points this close are neighbours. With --metric geo: 500m, 2km."),
    "min_samples": ("n", "Neighbours that make a point core, itself included.  [default: 5]"),
    "metric": (
        "name",
        f"{', '.join(incdbscan.METRICS)}. geo takes latitude, longitude in degrees.  [default: euclidean]",
    ),
    "p": ("float", "The power of --metric minkowski."),
    "window": ("span", "Keep the last 100000 events, or the last 90s, 15m, 6h, 7d.  [default: all]"),
    "id": ("field", "The field that names a point; a repeated id moves it.  [default: count from 0]"),
    "time": ("field", "The field with the event's time, or two such as Date,Time. No zone means UTC."),
    "key": ("field", "Cluster each value of this field on its own."),
    "time_format": (
        "format",
        "How --time is written: a pattern such as '%d/%m/%Y %H:%M', day-first, month-first, s, ms, us or ns.",
    ),
    "decimal": ("mark", "point or comma: what 1,234 and 1.234 mean in text. A file's other rows may tell."),
    "missing": ("numbers", "Numbers that stand for no value, such as -999. Events that have one are bad."),
    "debezium": (
        "",
        "Whether an op of d, or a true __deleted, deletes. Debezium's envelopes need no option.",
    ),
    "scale": ("scale", "A divisor for each feature, or standard or robust to fit them."),
    "scale_events": ("n", "Events to hold back and fit --scale on.  [default: 10000, or a day's worth]"),
    "lags": ("n", "Make a point of the last N events' features.  [default: 1]"),
    "keep": ("a,b", "Fields to carry into the records, such as a name or a text."),
    "emit": (
        "kinds",
        "points, clusters, alerts, pages, summaries or none.  [default: points,clusters,alerts]",
    ),
    "warm_up": ("span", "No alerts for this many events, or this long.  [default: one window, or 1000]"),
    "episode_gap": (
        "span",
        "An episode closes after this many events, or this long, of calm.  [default: 100]",
    ),
    "min_score": ("float", "Drop noise alerts with a lower outlier score. All noise scores above 1."),
    "page_on": ("reasons", "outlier, silence, surge, new_cluster or none.  [default: outlier,silence]"),
    "page_floor": (
        "score",
        "The least outlier score that may page, or a share of the data's range, such as 1.5%.  [default: 1]",
    ),
    "page_budget": ("span", "While nothing happens, page at most once in this span.  [default: 1d, or 2000]"),
    "summary_every": (
        "span",
        "How often changed clusters are summarised.  [default: a 60th of the window, or 1000]",
    ),
    "min_size": ("n", "Hold back the summaries and alerts of smaller clusters."),
    "min_age": ("span", "Hold back the summaries and alerts of younger clusters."),
    "max_future": ("duration", "Refuse events dated further ahead of the wall clock.  [default: 1h]"),
    "idle": ("span", "Empty a key that is silent for this long, or never.  [default: a time window]"),
    "baseline": ("model", "Score events against a frozen model from `replay --save`, and write only alerts."),
}


def settings_options(function: Callback) -> Callback:
    """All the options of `Settings`, passed on as `settings`."""
    return _gather(function, "settings", OPTIONS, make_settings)


def sweep_options(function: Callback) -> Callback:
    """The same, with lists for the options in `SWEPT`; every combination is passed on in `sweep`."""
    return _gather(function, "sweep", OPTIONS, _sweep, listed=SWEPT)


def open_settings_options(function: Callback) -> Callback:
    """The same with nothing required; those that the user gave are passed on in the dict `given`."""
    return _gather(function, "given", [name for name in OPTIONS if name != "baseline"], parse_settings)


def unchecked_settings_options(function: Callback) -> Callback:
    """The same for a command that may need none; they are passed on in the dict `given`, as typed."""
    return _gather(function, "given", OPTIONS, dict)


def field_options(function: Callback) -> Callback:
    """The options that name an event's fields and their formats, passed on as `fields`."""
    names = ("features", "metric", "id", "time", "key", "time_format", "decimal", "missing", "debezium")

    def fields(given: dict[str, Any]) -> Fields:
        geo = given.pop("metric", None) == "geo"
        return Fields(**parse_settings(given), timed="time" in given, geo=geo)

    return _gather(function, "fields", names, fields)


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
        word, text = OPTIONS[name]
        more = (";..." if name in LISTS else ",...") * (name in listed)
        flag = name.replace("_", "-")
        if word:
            click.option(f"--{flag}", type=Spelling(word + more), help=text)(gathered)
        else:
            click.option(f"--{flag}/--no-{flag}", default=None, help=text)(gathered)
    return gathered


def _sweep(given: dict[str, Any]) -> list[Settings]:
    lists = {name: alternatives(name, given[name]) for name in SWEPT if name in given}
    choices = [dict(zip(lists, choice, strict=True)) for choice in itertools.product(*lists.values())]
    return list(dict.fromkeys(make_settings(given | choice) for choice in choices))
