"""The records of a batch of steps. They stay columns until someone asks for an encoding."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import incdbscan
from consumers.pipeline.columns import CAUSES, ROLES, Alerts, ClusterChanges, PointChanges, StepColumns, Steps
from consumers.pipeline.encoding import TEXT, json_objects, words
from consumers.pipeline.events import Ints
from consumers.pipeline.settings import Settings

PIECE_RECORDS = 1 << 15
TIME = pa.timestamp("us", "UTC")
FIELD_TYPES = {
    "type": TEXT,
    "key": TEXT,
    "step": pa.int64(),
    "time": TIME,
    "kind": TEXT,
    "id": TEXT,
    "label": pa.int64(),
    "role": TEXT,
    "old_label": pa.int64(),
    "old_role": TEXT,
    "cause": TEXT,
    "other": pa.int64(),
    "size": pa.int64(),
    "episode": pa.int64(),
    "alerts": pa.int64(),
    "score": pa.float64(),
    "first_step": pa.int64(),
    "last_step": pa.int64(),
    "first_time": TIME,
    "last_time": TIME,
}
ALERT_FIELDS = {"alerts": "alerts"} | {f"{name}s": name for name in FIELD_TYPES}

Block = dict[str, Any]  # records of one shape: an Arrow array for each field, or a string that all share


def record_schema(settings: Settings) -> pa.Schema:
    """The columns of `Records.table`: every field that a record can have under these settings."""
    unused = ["key"] * (settings.key is None) + ["time", "first_time", "last_time"] * (not settings.timed)
    return pa.schema({name: kind for name, kind in FIELD_TYPES.items() if name not in unused})


@dataclass(frozen=True)
class Records:
    """The columns hold every record. The length and the encodings have those that `settings.emit` names."""

    settings: Settings
    steps: Steps
    points: PointChanges
    clusters: ClusterChanges
    alerts: dict[str, Alerts]

    def __len__(self) -> int:
        return sum(len(part) for _, part in self._emitted())

    def reordered(self, order: Ints) -> "Records":
        """The same records, for the steps taken in this order."""
        new_rows = np.empty_like(order)
        new_rows[order] = np.arange(len(order))

        def moved(part: StepColumns) -> StepColumns:
            at = new_rows[part.at]
            return replace(part, at=at).take(np.argsort(at, kind="stable"))

        return self._each(self.steps.take(order), moved)

    def pieces(self, size: int = PIECE_RECORDS) -> Iterator["Records"]:
        """The same records, cut between steps into pieces of about `size`, to be encoded one by one."""
        cuts = np.unique(self.points.at[size::size]).tolist()
        for bounds in itertools.pairwise([0, *cuts, len(self.steps)]):
            yield self._each(self.steps, partial(_between, bounds))

    def json(self) -> pa.Array:
        """A JSON object for each record."""
        return self._json(end="")

    def json_lines(self) -> pa.Buffer:
        lines = self._json(end="\n")
        return (
            lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()] if len(lines) else pa.py_buffer(b"")
        )

    def table(self) -> pa.Table:
        """A row for each record, with nulls in the fields that it does not have."""
        return self._table(record_schema(self.settings))

    def routes(self) -> pa.Table:
        """Each record's `type`, `key` and `subject`: its id, else its label, else its episode."""
        table = self._table(pa.schema(dict.fromkeys(("type", "key", "id", "label", "episode"), TEXT)))
        subjects = pc.coalesce(table["id"], table["label"], table["episode"])
        return table.select(["type", "key"]).append_column("subject", subjects)

    def _each(self, steps: Steps, change: Callable[[Any], Any]) -> "Records":
        alerts = {kind: change(part) for kind, part in self.alerts.items()}
        return Records(self.settings, steps, change(self.points), change(self.clusters), alerts)

    def _json(self, end: str) -> pa.Array:
        objects = [json_objects(block, end) for block in self._blocks]
        if len(objects) < 2:
            return objects[0] if objects else pa.array([], TEXT)
        return pa.concat_arrays(objects).take(self._order)

    def _table(self, schema: pa.Schema) -> pa.Table:
        batches = [
            pa.record_batch([_column(block, field) for field in schema], schema=schema)
            for block in self._blocks
        ]
        return pa.Table.from_batches(batches, schema).take(self._order)

    def _emitted(self) -> list[tuple[str, StepColumns]]:
        parts: dict[str, list[tuple[str, StepColumns]]] = {
            "points": [("", self.points)],
            "clusters": [("", self.clusters)],
            "alerts": list(self.alerts.items()),
        }
        wanted = [parts[name] for name in parts if name in self.settings.emit]
        return [(kind, part) for some in wanted for kind, part in some if len(part)]

    @cached_property
    def _order(self) -> Ints:
        """The blocks' rows by step. Within a step they keep the order of the blocks."""
        at = [part.at for _, part in self._emitted()]
        return np.argsort(np.concatenate(at), kind="stable") if at else np.empty(0, np.int64)

    @cached_property
    def _blocks(self) -> list[Block]:
        return [self._block(kind, part) for kind, part in self._emitted()]

    def _block(self, kind: str, part: StepColumns) -> Block:
        if isinstance(part, PointChanges):
            return self._head("point", part.at) | _point_fields(part)
        if isinstance(part, ClusterChanges):
            return self._head("cluster", part.at) | _cluster_fields(part)
        columns = {name: column for name, column in vars(part).items() if name != "at" and column is not None}
        fields = {ALERT_FIELDS[name]: _arrow(column, ALERT_FIELDS[name]) for name, column in columns.items()}
        return self._head("alert", part.at) | {"kind": kind} | fields

    def _head(self, record_type: str, at: Ints) -> Block:
        head: Block = {"type": record_type}
        if self.steps.keys is not None:
            head["key"] = self.steps.keys.take(at).cast(TEXT)
        head["step"] = pa.array(self.steps.numbers[at])
        if self.steps.times is not None:
            head["time"] = pa.array(self.steps.times[at], TIME)
        return head


def _between(bounds: tuple[int, int], part: StepColumns) -> StepColumns:
    return part.take(slice(*np.searchsorted(part.at, bounds)))


def _point_fields(points: PointChanges) -> Block:
    return {
        "id": _arrow(points.ids, "id"),
        "label": pa.array(points.labels),
        "role": words(points.roles, ROLES),
        "old_label": pa.array(points.old_labels),
        "old_role": words(points.old_roles, ROLES),
        "cause": words(points.causes, CAUSES),
    }


def _cluster_fields(clusters: ClusterChanges) -> Block:
    return {
        "kind": words(clusters.kinds, incdbscan.EVENT_KINDS),
        "label": pa.array(clusters.labels),
        "other": pa.array(clusters.others, mask=clusters.others < 0),
        "size": pa.array(clusters.sizes),
    }


def _arrow(column: Any, field: str) -> pa.Array:
    if field == "score":
        return pa.array(column, mask=~np.isfinite(column))  # JSON has no infinity
    return pa.array(column, TEXT) if column.dtype == object else pa.array(column).cast(FIELD_TYPES[field])


def _column(block: Block, field: pa.Field) -> pa.Array:
    values, length = block.get(field.name), len(block["step"])
    if isinstance(values, pa.Array):
        return values.cast(field.type)
    return pa.repeat(pa.scalar(values, field.type), length)
