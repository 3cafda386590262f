"""Settings as people write them: in a config file, on the command line, or as keywords."""

import csv
import difflib
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from incdbscan.errors import InputError
from incdbscan.stream.baseline import baseline_settings
from incdbscan.stream.settings import FITTED_SCALES, Settings
from incdbscan.stream.spans import parse_duration, parse_span

MAX_CONFIG_BYTES = 10_000_000
METRES = {"": 1.0, "m": 1.0, "km": 1000.0}
# One file serves `Stream` and every command, so it may have these too.
COMMAND_OPTIONS = frozenset(
    """alerts bootstrap_servers client compare config dead_letters final from group input jobs kafka log_level
    clusters digest_every reconfigure table to
    max_false_episodes merge_wait metrics_host metrics_port noise out output partitions rate rebuild
    registry replication_factor report save scheduler schema_registry seed skip_bad_rows snapshot_events split
    state_topic stop_at_end topic truth until write_config write_events
    encoding no_header sheet allow_host host live port speed tiles""".split()  # noqa: SIM905
)


def make_settings(given: Mapping[str, Any]) -> Settings:
    settings = parse_settings(given)
    if missing := [f"`{name}`" for name in ("features", "eps") if name not in settings]:
        raise InputError(f"missing {' and '.join(missing)}; `incdbscan tune FILE` suggests settings")
    return Settings(**settings)


def parse_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """Some settings as `Settings` takes them, with those of a baseline. None means "not given"."""
    settings = {}
    for name, value in given.items():
        if name not in PARSERS:
            raise InputError(_unknown("setting", name, PARSERS))
        try:
            if value is not None:
                settings[name] = PARSERS[name](value)
        except InputError as error:
            raise InputError(f"`{name}`: {error}") from None
    if "baseline" in settings:
        settings = baseline_settings(settings)
    if _split_distance(given.get("eps"))[1] and settings.get("metric") != "geo":
        raise InputError("`eps` in m or km needs `metric` geo")
    return settings


def read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A TOML file's options, each of which is a setting or belongs to a command."""
    with Path(path).open("rb") as file:
        data = file.read(MAX_CONFIG_BYTES + 1)
    if len(data) > MAX_CONFIG_BYTES:
        raise InputError(f"{path} is too large for a config file: over {MAX_CONFIG_BYTES:,} bytes")
    try:
        config = tomllib.loads(data.decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a TOML file in UTF-8: {error}") from error
    for name, value in config.items():
        if isinstance(value, dict) and name not in ("kafka", "registry"):
            raise InputError(f"{path}: unknown table [{name}]; options go at the top, above any table")
        if name not in PARSERS and name not in COMMAND_OPTIONS:
            raise InputError(f"{path}: {_unknown('option', name, [*PARSERS, *COMMAND_OPTIONS])}")
    return config


def _unknown(noun: str, name: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name, known, n=1)
    return f"unknown {noun} {name!r}" + (f"; did you mean {nearest[0]!r}?" if nearest else "")


def _names(value: Any) -> tuple[str, ...]:
    """A list, or names separated by commas as in a CSV header: a name with a comma in it is quoted."""
    if not isinstance(value, Iterable) or isinstance(value, str):
        value = next(csv.reader([str(value).replace("\n", " ")], skipinitialspace=True))
    return tuple(str(name).strip() for name in value)


def _choices(value: Any) -> tuple[str, ...]:
    return tuple(word for name in _names(value) if (word := name.lower().replace("-", "_")) != "none")


def _floor(value: Any) -> float | str:
    text = str(value).strip()
    return f"{_number(text[:-1]):.15g}%" if text.endswith("%") else _number(text)


def _number(value: Any) -> float:
    try:
        return float(str(value))
    except ValueError:
        raise InputError(f"{value!r} is not a valid number") from None


def _integer(value: Any) -> int:
    if not _number(value).is_integer():
        raise InputError(f"{value!r} is not a valid integer")
    return int(_number(value))


def _boolean(value: Any) -> bool:
    if (word := str(value).strip().lower()) not in ("true", "false"):
        raise InputError(f"{value!r} is neither true nor false")
    return word == "true"


def _split_distance(value: Any) -> tuple[str, str]:
    number, unit, *_ = *re.split(r"(k?m)$", str(value).strip().lower()), ""
    return number, unit


def _distance(value: Any) -> float:
    number, unit = _split_distance(value)
    try:
        return float(number) * METRES[unit]
    except ValueError:
        raise InputError(f"{value!r} is neither a number (0.5) nor a distance (500m, 2km)") from None


def _scale(value: Any) -> tuple[float, ...] | str | None:
    words = _names(value)
    if len(words) == 1 and words[0] in ("none", *FITTED_SCALES):
        return None if words[0] == "none" else words[0]
    try:
        return tuple(map(float, words))
    except ValueError:
        raise InputError(f"{value!r} is not standard, robust, none, or divisors such as 1,250") from None


def _file_content(value: Any) -> bytes:
    try:
        return value if isinstance(value, bytes) else Path(value).read_bytes()
    except (OSError, TypeError) as error:
        raise InputError(f"cannot read the file {value!r}: {getattr(error, 'strerror', error)}") from None


PARSERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("metric", "id", "time", "key", "time_format"), str),
    **dict.fromkeys(("min_samples", "scale_events", "lags", "min_size"), _integer),
    **dict.fromkeys(("p", "min_score"), _number),
    **dict.fromkeys(("warm_up", "episode_gap", "page_budget", "summary_every", "min_age"), parse_span),
    **dict.fromkeys(("features", "decimal", "keep"), _names),
    "eps": _distance,
    "window": lambda value: None if str(value).strip() == "all" else parse_span(value),
    "idle": lambda value: "never" if str(value).strip() == "never" else parse_span(value),
    "scale": _scale,
    **dict.fromkeys(("emit", "page_on"), _choices),
    "page_floor": _floor,
    "max_future": parse_duration,
    "missing": lambda value: tuple(map(_number, _names(value))),
    "debezium": _boolean,
    "baseline": _file_content,
}
