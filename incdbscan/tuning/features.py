"""Which columns to cluster and by which metric, and why the others are left out."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from incdbscan.engine.arrays import Floats
from incdbscan.engine.inputs import LATITUDES, LONGITUDES
from incdbscan.engine.metrics import SPHERE_METRICS
from incdbscan.errors import InputError
from incdbscan.stream import Content, Settings, folded, parts_of
from incdbscan.tuning.explanations import share_text
from incdbscan.tuning.survey import WIDE

# By a name's words, in lower case and parted by spaces.
NO_MEASUREMENT = {
    "named as an id": r"(.* )?(id|index)|fid|objectid|idx|mmsi|zip|zip ?code|fips|row ?names?|unnamed \d+",
    "named as a time": r"(.* )?timestamp|time|ts|date ?(time)?",
    "named as part of a date": r"year|yr|quarter|month|week|(week)?day|doy|hour|minute|(milli|micro)?second",
    "named as a label": r"label|class|cluster|target|truth|anomaly",
}
EMBEDDING = re.compile(r"(.* )?(emb|embeddings?|vec|vectors?)")
NO_NUMBERS = {"other": "no numbers", "repeated": "the name is repeated"}
USUAL_SHARE, LEAST_SHARE = 0.9, 0.5  # of the rows that a feature must fill, and a position or a last resort


class Draft(NamedTuple):
    """What to read a history with: all but `eps` and `min_samples`."""

    settings: Settings
    left_out: dict[str, str]  # with the reason for each
    has_gaps: bool


def draft_settings(given: Mapping[str, Any], columns: Mapping[str, Content], truth: str | None) -> Draft:
    """`columns` is needed only if `given` names no features."""
    reshaped = given.get("scale") or given.get("lags", 1) > 1
    metric, names = given.get("metric", "euclidean" if reshaped else None), given.get("features")
    left_out: dict[str, str] = {}
    if not names:
        jobs = {"id": given.get("id"), "time": given.get("time"), "key": given.get("key"), "truth": truth}
        names, metric, left_out = _choose(columns, jobs, metric)
    elif metric is None and len(names) == 2 and (place := coordinates(names)):
        names, metric = place, "geo"
    elif metric is None and tuple(names) == ("geometry",):
        metric = "geo"
    settings = Settings(**{"eps": 1.0, **given, "features": names, "metric": metric or "euclidean"})
    return Draft(settings, left_out, any(columns[name].share < 1 for name in names if name in columns))


def _choose(
    columns: Mapping[str, Content], jobs: Mapping[str, str | None], metric: str | None
) -> tuple[tuple[str, ...], str | None, dict[str, str]]:
    taken = {folded(part): job for job, name in jobs.items() if name for part in (name, *parts_of(name))}
    unfit = {name: why for name, content in columns.items() if (why := _unfit(name, content, taken))}
    fit = {name: content for name, content in columns.items() if name not in unfit}
    names, found_metric, why_not = _best(fit, metric)
    left_out = {
        name: unfit.get(name)
        or why_not
        or (_gaps(content) if content.kind == "number" else "no single number")
        for name, content in columns.items()
        if name not in names and not {f"{name}.coordinates", name.removesuffix(".coordinates")} & set(names)
    }
    if not names:
        advice = f"name some with --features. {left_out_text(left_out)}"
        raise InputError(f"found no column of numbers to cluster; {advice}")
    return names, metric or found_metric, left_out


def _unfit(name: str, content: Content, taken: Mapping[str, str]) -> str | None:
    if folded(name) in taken:
        return f"the --{taken[folded(name)]}"
    if content.kind in NO_NUMBERS:
        return NO_NUMBERS[content.kind]
    if content.share < LEAST_SHARE:
        return _gaps(content)
    return next((why for why, words in NO_MEASUREMENT.items() if re.fullmatch(words, _words(name))), None)


def _gaps(content: Content) -> str:
    return f"numbers in only {share_text(content.share)} of the rows"


def _best(columns: Mapping[str, Content], metric: str | None) -> tuple[tuple[str, ...], str | None, str]:
    """The features, their metric, and why any others are not needed."""
    numbers, arrays, places = (
        [name for name in columns if columns[name].kind == kind] for kind in ("number", "array", "position")
    )
    pair = coordinates([name for name in numbers if columns[name].size <= 360])
    if pair and columns[pair[0]].size <= 90 and metric in (None, *SPHERE_METRICS):
        return pair, "geo", "a position is taken alone"
    if places and metric in (None, "geo"):
        return (places[0],), "geo", "a position is taken alone"
    for name in arrays:
        if columns[name].size > WIDE or EMBEDDING.fullmatch(_words(name)):
            return (name,), "cosine", "an embedding is taken alone"
        if name.endswith("coordinates") or not numbers:
            return (name,), None, "an array is taken alone"
    return tuple([name for name in numbers if columns[name].share >= USUAL_SHARE] or numbers), None, ""


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def coordinates(names: Sequence[str]) -> tuple[str, str] | None:
    """A latitude and a longitude whose names are otherwise alike: the plainest, or else the first."""
    latitudes, longitudes = (
        {
            tuple(word for word in words if word not in marks): name
            for name in names
            if marks.intersection(words := _words(name).split())
        }
        for marks in (LATITUDES, LONGITUDES)
    )
    rest = min((rest for rest in latitudes if rest in longitudes), key=len, default=None)
    return (
        None if rest is None or latitudes[rest] == longitudes[rest] else (latitudes[rest], longitudes[rest])
    )


def useless(points: Floats) -> Iterator[tuple[int, str]]:
    """The columns that measure nothing, each with what it is."""
    for column, values in enumerate(points.T):
        rises = np.diff(values)
        if not rises.any():
            yield column, "constant"
        elif np.isin(values, (0, 1)).all():
            yield column, "a flag"
        elif (rises > 0).all() and np.median(rises) == rises.min() and not (values % 1).any():
            yield column, "a counter"


def are_embeddings(points: Floats) -> bool:
    """Wide rows of unit length."""
    lengths = np.linalg.norm(points[:1000], axis=1)
    return points.shape[1] > WIDE and bool(np.allclose(lengths, 1, atol=0.01))


def left_out_text(left_out: Mapping[str, str]) -> str:
    groups = {why: [name for name in left_out if left_out[name] == why] for why in left_out.values()}
    listed = "; ".join(f"{', '.join(names)} ({why})" for why, names in groups.items())
    return f"Left out: {listed}." if listed else ""
