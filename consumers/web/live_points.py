"""A stream's present state, cut down to what a scene can show."""

import math
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from consumers.web.scene import ALL_KEYS, MAX_KEYS, Axes, Record
from incdbscan import Floats, Ints, Stream
from incdbscan.plotting import Projection

POINTS_A_KEY = 3_000
MAX_SAMPLED_KEYS = 20  # more keys share as many points
MAX_TEXT_LENGTH = 200
DIGITS = 6  # of the points' spread
NOISE_PREFERENCE = 20  # in a series, where the spikes are the point
# Multiples of the golden ratio spread evenly, so a point stays in the sample for life with no stored number.
GOLDEN = (5**0.5 - 1) / 2


class LivePoints:
    """Those of one key, or of ALL_KEYS."""

    def __init__(self, stream: Stream, axes: Axes, projection: Projection | None, key: str) -> None:
        self._stream, self._axes, self._projection, self._key = stream, axes, projection, key
        self._all = stream.points()
        self._keyed = stream.settings.key is not None
        self._own = self._of_key(self._all)
        self._places = self._find_places() if len(self._own) else np.empty((0, 2))

    def _of_key(self, table: pa.Table) -> pa.Table:
        return table.filter(pc.field("key") == self._key) if self._key and self._keyed else table

    def _find_places(self) -> Floats:
        table = self._own
        if self._projection:
            points = table["point"].combine_chunks().flatten().to_numpy()
            return self._projection.apply(points.reshape(len(table), -1))
        columns = [table["values"].combine_chunks().field(name).to_numpy() for name in self._axes.names]
        if self._axes.kind == "series":
            columns.insert(0, _milliseconds(table) if "time" in table.column_names else table["step"])
        places: Floats = np.column_stack(columns) * self._axes.degrees
        return places

    def totals(self) -> dict[str, dict[str, int]]:
        """Of all keys together, of the chosen one, and of those with the most points."""
        stats = self._stream.stats
        if self._stream.settings.baseline is not None:
            return {ALL_KEYS: {"events": stats.steps, "noise alerts": stats.alerts["noise"]}}
        figures = {"events": stats.steps, "points": stats.points, "clusters": stats.clusters}
        totals = {ALL_KEYS: figures | {"noise": stats.noise}}
        if self._keyed:
            totals |= _totals_by_key(self._all) | (_totals_by_key(self._own) if self._key else {})
        return totals

    def summaries(self, most: int) -> list[Record]:
        """The largest first. In a projection, each has the mean `place` of its points."""
        records = self._stream.summaries()
        names = ["key"] * self._keyed + ["label"]
        table = records.to_arrow([*names, "size"]).append_column("row", [np.arange(len(records.log))])
        rows = self._of_key(table).sort_by([("size", "descending")])["row"].to_numpy()[:most]
        clusters: list[Record] = list(map(msgspec.json.decode, records.take(rows).to_json().to_pylist()))
        if self._projection and clusters:
            placed = self._own.select(names).append_column("x", [self._places[:, 0]])
            means = placed.append_column("y", [self._places[:, 1]]).group_by(names)
            means = means.aggregate([("x", "mean"), ("y", "mean")]).to_pylist()
            places = {(row.get("key"), row["label"]): [row["x_mean"], row["y_mean"]] for row in means}
            for cluster in clusters:
                cluster["place"] = places[cluster.get("key"), cluster["label"]]
        return clusters

    def still_noise(self, alerts: list[Record]) -> list[Record]:
        """The alerts whose points have neither left, moved nor joined a cluster."""
        steps = pa.array([alert["step"] for alert in alerts], pa.int64())
        noise = self._own.select(["key"] * self._keyed + ["step", "label"])
        noise = noise.filter((pc.field("label") < 0) & pc.field("step").isin(steps)).to_pylist()
        live = {(row.get("key"), row["step"]) for row in noise}
        return [alert for alert in alerts if (alert.get("key"), alert["step"]) in live]

    def sample(self, most: int, near: Record | None) -> dict[str, list[Any]]:
        """Columns. Any first part of them is a fair sample of each key, or is what lies nearest."""
        if not len(self._own):
            return {}
        rows = (self._nearest(near) if near else self._spread())[:most]
        table = self._own.drop_columns("point").take(rows)
        columns = {name: table[name] for name in ["key"] * self._keyed + ["id", "label", "role"]}
        if "fields" in table.column_names:
            fields = table["fields"].combine_chunks()
            columns |= {f"fields.{field.name}": _cut(fields.field(field.name)) for field in fields.type}
        found = {name: column.to_pylist() for name, column in (columns | {"id": _cut(table["id"])}).items()}
        if "time" in table.column_names:
            found["time"] = _milliseconds(table).tolist()
        for name, values in zip("xy", self._places[rows].T, strict=True):
            found[name] = _rounded(values).tolist()
        return found

    def _spread(self) -> Ints:
        ranks, keys = (self._own["step"].to_numpy() + 1) * GOLDEN % 1, 1
        if self._axes.kind == "series":
            ranks[self._own["label"].to_numpy() < 0] /= NOISE_PREFERENCE
        if self._keyed:
            codes = self._own["key"].combine_chunks().dictionary_encode().indices.to_numpy()
            ranks, keys = ranks * np.bincount(codes)[codes], codes.max() + 1
        return _lowest(ranks, min(keys, MAX_SAMPLED_KEYS) * POINTS_A_KEY)

    def _nearest(self, alert: Record) -> Ints:
        if self._axes.kind == "series":
            return _lowest(-self._places[:, 0], POINTS_A_KEY)
        place = alert.get("place") or [
            alert["values"][name] * self._axes.degrees for name in self._axes.names
        ]
        gaps = self._places - place
        if self._axes.kind == "map":
            gaps[:, 0] = ((gaps[:, 0] + 180) % 360 - 180) * math.cos(math.radians(place[1]))
        return _lowest(np.hypot(gaps[:, 0], gaps[:, 1] * (self._axes.aspect or 1)), POINTS_A_KEY)


def _totals_by_key(points: pa.Table) -> dict[str, dict[str, int]]:
    table = points.select(["key", "label"]).append_column("noise", pc.less(points["label"], 0))
    groups = table.group_by("key").aggregate(
        [([], "count_all"), ("label", "count_distinct"), ("noise", "sum")]
    )
    largest = groups.sort_by([("count_all", "descending"), ("key", "ascending")]).slice(0, MAX_KEYS)
    columns = largest.select(["key", "count_all", "label_count_distinct", "noise_sum"]).to_pydict().values()
    return {
        key: {"points": count, "clusters": labels - bool(noise), "noise": noise}
        for key, count, labels, noise in zip(*columns, strict=True)
    }


def _lowest(ranks: Floats, count: int) -> Ints:
    rows = np.argpartition(ranks, count)[:count] if len(ranks) > count else np.arange(len(ranks))
    return rows[np.argsort(ranks[rows], kind="stable")]


def _milliseconds(table: pa.Table) -> Ints:
    milliseconds: Ints = table["time"].cast(pa.int64()).to_numpy() // 1000
    return milliseconds


def _cut(texts: pa.Array) -> pa.Array:
    return pc.utf8_slice_codeunits(texts, 0, MAX_TEXT_LENGTH)


def _rounded(values: Floats) -> Floats:
    """To as many digits as tell the bulk of them apart, which halves a report."""
    spread = float(np.subtract(*np.quantile(values, [0.75, 0.25])))
    return values.round(max(DIGITS - math.ceil(math.log10(spread)), 0)) if 1e-9 < spread < 1e9 else values
