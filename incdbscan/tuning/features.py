"""Which columns to cluster, by which metric, and at what scale."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from incdbscan.engine.arrays import Floats
from incdbscan.errors import InputError
from incdbscan.stream import Settings
from incdbscan.stream.scaling import fit_divisors
from incdbscan.tuning.survey import WIDE

LATITUDE = re.compile(r"(.*[._ ])?lat(itude)?", re.IGNORECASE)
LONGITUDE = re.compile(r"(.*[._ ])?(lon|lng|long|longitude)", re.IGNORECASE)
NO_MEASUREMENT = re.compile(
    r"(.*[._ ])?(id|index|timestamp)|time|ts|label|class|cluster|target|truth|anomaly|unnamed: \d+",
    re.IGNORECASE,
)
FIT_ROWS = 100_000
WILD_SHARE = 0.01
WILD_RANGES = 1  # how many times the range of the other values a value may lie beyond it


class Spreads(NamedTuple):
    """How far each feature's values spread, and the ratio of the widest to the narrowest."""

    divisors: tuple[float, ...]
    ratio: float
    widest: int
    narrowest: int


def coordinates(names: Sequence[str]) -> tuple[str, str] | None:
    """The latitude and the longitude among these names, if there is one of each."""
    latitudes, longitudes = (list(filter(pattern.fullmatch, names)) for pattern in (LATITUDE, LONGITUDE))
    return (latitudes[0], longitudes[0]) if len(latitudes) == len(longitudes) == 1 else None


def candidates(numeric: Sequence[str], taken: Sequence[str | None], metric: str | None) -> tuple[str, ...]:
    """The columns worth reading as features, going by their names. `taken` have another job."""
    others = {name.casefold() for name in taken if name}
    names = [name for name in numeric if name.casefold() not in others and not NO_MEASUREMENT.fullmatch(name)]
    if metric in (None, "geo", "haversine") and (place := coordinates(names)):
        return place
    if not names:
        raise InputError("found no column of numbers to cluster; name some with --features")
    return tuple(names)


def useless(points: Floats) -> dict[int, str]:
    """The columns that measure nothing, each with what it is. Empty if that would be all of them."""
    found = dict(_useless(points[:: len(points) // FIT_ROWS + 1]))
    return found if len(found) < points.shape[1] else {}


def _useless(points: Floats) -> Iterator[tuple[int, str]]:
    for column, values in enumerate(points.T):
        rises = np.diff(values)
        if not rises.any():
            yield column, "constant"
        elif np.isin(values, (0, 1)).all():
            yield column, "a flag"
        elif (rises == rises[0]).all() and rises[0] > 0 and not (values % 1).any():
            yield column, "a counter"


def are_embeddings(points: Floats) -> bool:
    """Wide rows of unit length."""
    lengths = np.linalg.norm(points[:1000], axis=1)
    return points.shape[1] > WIDE and bool(np.allclose(lengths, 1, atol=0.01))


def spreads(points: Floats, method: str, tamed: bool = False) -> Spreads:
    """The divisors of `--scale method`, to four digits. A constant feature is neither wide nor narrow.

    `tamed` clips wild values first: one 999999 for "missing" would otherwise scale its feature to nothing.
    """
    sample = points[:: len(points) // FIT_ROWS + 1]
    if tamed and len(sample):
        low, high = np.quantile(sample, [WILD_SHARE, 1 - WILD_SHARE], axis=0, method="closest_observation")
        sample = np.clip(sample, low - WILD_RANGES * (high - low), high + WILD_RANGES * (high - low))
    divisors = fit_divisors(sample, method)
    varying = np.flatnonzero((sample != sample[:1]).any(axis=0))
    by_spread = varying[np.argsort(divisors[varying])].tolist() or [0]
    narrowest, widest = by_spread[0], by_spread[-1]
    rounded = tuple(float(f"{divisor:.4g}") for divisor in divisors)
    return Spreads(rounded, rounded[widest] / rounded[narrowest], widest, narrowest)


def draft_settings(given: Mapping[str, Any], numeric: Sequence[str], truth: str | None) -> Settings:
    """What to read a history with: all but `eps` and `min_samples`. `numeric` are its columns of numbers."""
    reshaped = given.get("scale") or given.get("lags", 1) > 1
    metric = given.get("metric", "euclidean" if reshaped else None)
    taken = [given.get("id"), given.get("time"), given.get("key"), truth]
    names = given.get("features") or candidates(numeric, taken, metric)
    if metric is None and len(names) == 2 and (place := coordinates(names)):
        names, metric = place, "geo"
    return Settings(**{"eps": 1.0, **given, "features": names, "metric": metric or "euclidean"})
