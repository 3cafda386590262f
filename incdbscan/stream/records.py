"""The records of one call. They stay as the kernels logged them until someone asks for another form."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from incdbscan.engine.arrays import NO_POINTS, Floats, Ints, Mask
from incdbscan.engine.changes import EVENT_KINDS
from incdbscan.stream.encoding import json_objects, words
from incdbscan.stream.events import Events, Refusal, Verdicts
from incdbscan.stream.kernels.state import ORDINARY, REPEAT
from incdbscan.stream.settings import Settings
from incdbscan.stream.spans import MICROSECOND
from incdbscan.stream.texts import TEXT, Texts
from incdbscan.stream.times import NAIVE_EPOCH

ROLES = ("absent", "noise", "border", "core")  # by incdbscan.Role
CAUSES = ("insert", "delete", "expire", "neighbour")
TIME = pa.timestamp("us", "UTC")
PIECE_RECORDS = 1 << 15

EPISODE_FIELDS = ("episode", "alerts", "score", "first_step", "last_step", "first_time", "last_time")
# For each kind of record, in the kernels' order: its type, and its fields after those that all have.
SHAPES = {
    "point": ("point", ("id", "label", "role", "old_label", "old_role", "cause")),
    **dict.fromkeys(EVENT_KINDS, ("cluster", ("kind", "label", "other", "size"))),
    "episode_closed": ("alert", ("kind", *EPISODE_FIELDS)),
    "episode_opened": ("alert", ("kind", "episode")),
    "noise": ("alert", ("kind", "id", "score")),
    "new_cluster": ("alert", ("kind", "label", "size")),
    "retracted": ("alert", ("kind", "id", "label")),
}
RECORD_KINDS = tuple(SHAPES)
RECORD_TYPES = tuple(record_type for record_type, _ in SHAPES.values())
ALERT_KINDS = RECORD_KINDS[RECORD_TYPES.index("alert") :]
VOCABULARIES = {"type": RECORD_TYPES, "kind": RECORD_KINDS, "role": ROLES, "old_role": ROLES, "cause": CAUSES}
FIELD_TYPES = {
    **dict.fromkeys(("type", "key"), TEXT),
    "step": pa.int64(),
    "time": TIME,
    **dict.fromkeys(("kind", "id"), TEXT),
    "label": pa.int64(),
    "role": TEXT,
    "old_label": pa.int64(),
    **dict.fromkeys(("old_role", "cause"), TEXT),
    **dict.fromkeys(("other", "size", "episode", "alerts"), pa.int64()),
    "score": pa.float64(),
    **dict.fromkeys(("first_step", "last_step"), pa.int64()),
    **dict.fromkeys(("first_time", "last_time"), TIME),
    "idle": pa.bool_(),
}


class RecordLog(NamedTuple):
    records: NDArray[Any]  # of kernels.state.Record
    episodes: NDArray[Any]
    ids: Texts  # one for each record
    key_names: Texts | None


def record_schema(settings: Settings) -> pa.Schema:
    """The columns of `Records.to_arrow`: every field that a record can have under these settings."""
    used = {name for fields in _fields_by_kind(settings.key is not None, settings.timed) for name in fields}
    used -= {"idle"} if settings.idle_span is None else set()
    return pa.schema({name: kind for name, kind in FIELD_TYPES.items() if name in used})


@cache
def _fields_by_kind(keyed: bool, timed: bool) -> tuple[tuple[str, ...], ...]:
    """And then the same kinds again, as they are when an idle key is emptied."""
    unused = ["key"] * (not keyed) + ["time", "first_time", "last_time"] * (not timed)
    every = [
        ("type", "key", "step", "time", *fields, *more)
        for more in ((), ("idle",))
        for _, fields in SHAPES.values()
    ]
    return tuple(tuple(name for name in fields if name not in unused) for fields in every)


@cache
def _emitted_kinds(emit: tuple[str, ...]) -> Mask:
    return np.array([f"{record_type}s" in emit for record_type in RECORD_TYPES])


class Records:
    """The records that the setting `emit` names. Iterating gives dicts equal to their JSON.

    For tools that follow a stream closely, `steps` has a row for each event that was applied and for each
    key that a tick or idleness changed, `points` their coordinates on request, and `log` a row for every
    record, emitted or not, with `at` its row in `steps`.
    """

    def __init__(
        self,
        settings: Settings,
        log: RecordLog,
        steps: NDArray[Any],
        refused: list[Refusal],
        points: Floats = NO_POINTS,
        judged: tuple[Events, Verdicts] | None = None,
    ) -> None:
        self.settings, self.steps, self.points, self.refused = settings, steps, points, refused
        self._judged = judged
        self.log, self._episodes, self._ids, self._key_names = log
        self._fields = _fields_by_kind(settings.key is not None, settings.timed)

    def __len__(self) -> int:
        return int(np.count_nonzero(_emitted_kinds(self.settings.emit)[self.log["kind"]]))

    def __repr__(self) -> str:
        return (
            f"<Records: {len(self):,} from {len(self.steps):,} steps; {len(self.refused):,} events refused>"
        )

    def __iter__(self) -> Iterator[dict[str, Any]]:
        emitted, head_at = _emitted_kinds(self.settings.emit).tolist(), -1
        for start in range(0, len(self.log), PIECE_RECORDS):
            for row, fields in enumerate(self.log[start : start + PIECE_RECORDS].tolist(), start):
                at, label, old_label, other, size, score, kind, role, old_role, cause, idle, _ = fields
                if not emitted[kind]:
                    continue
                if at != head_at:
                    head_at, values = at, self._step_values(at)
                names = self._fields[kind + idle * len(SHAPES)]
                values.update(type=RECORD_TYPES[kind], kind=RECORD_KINDS[kind], label=label, size=size)
                values.update(other=None if other < 0 else other, score=score if isfinite(score) else None)
                if "id" in names:
                    values["id"] = self._ids.get(row)
                if "role" in names:
                    values.update(
                        role=ROLES[role], old_label=old_label, old_role=ROLES[old_role], cause=CAUSES[cause]
                    )
                if "episode" in names:
                    values.update(self._episode_values(other))
                yield {name: values[name] for name in names}

    def _step_values(self, at: int) -> dict[str, Any]:
        _, number, time, _, key, *_ = self.steps.item(at)
        name = self._key_names and self._key_names.get(key)
        return {"idle": True, "key": name, "step": number, "time": self.settings.timed and _iso(time)}

    def _episode_values(self, row: int) -> dict[str, Any]:
        number, alerts, _, first_step, last_step, *times = self._episodes.item(row)
        values = {"episode": number, "alerts": alerts, "first_step": first_step, "last_step": last_step}
        return values | dict(zip(EPISODE_FIELDS[-2:], map(_iso, times * self.settings.timed), strict=False))

    @property
    def event_steps(self) -> Mask:
        """The rows of `steps` that are events."""
        found: Mask = self.steps["kind"] == ORDINARY
        return found

    @property
    def repeats(self) -> int:
        """How many events equalled their live point, and so did nothing."""
        return int(np.count_nonzero(self._judged[1] == REPEAT)) if self._judged else 0

    @property
    def accepted(self) -> Events:
        """The accepted events. Processed as a "journal", they change a copy of the stream alike."""
        assert self._judged is not None
        events, verdicts = self._judged
        events = replace(events, kinds=verdicts)
        return events if verdicts.max(initial=0) < REPEAT else events.take(verdicts < REPEAT)

    def of_kind(self, *kinds: str) -> NDArray[Any]:
        """The part of `log` with these of the RECORD_KINDS."""
        return self.log.compress(np.array([kind in kinds for kind in RECORD_KINDS])[self.log["kind"]])

    def step_keys(self) -> pa.Array | None:
        return self._key_names and self._key_names.to_arrow().take(self.steps["key"])

    def pieces(self, size: int = PIECE_RECORDS) -> Iterator["Records"]:
        """The same records in pieces of `size` at most, to be encoded one by one."""
        for start in range(0, len(self.log), size):
            rows = slice(start, start + size)
            log = RecordLog(self.log[rows], self._episodes, self._ids.take(rows), self._key_names)
            yield Records(self.settings, log, self.steps, [])

    def to_arrow(self, columns: Sequence[str] | None = None) -> pa.Table:
        """A row for each record, with nulls in the fields that it does not have."""
        schema, kinds = record_schema(self.settings), self._variants
        arrays = {}
        for name in schema.names if columns is None else columns:
            has_field = np.array([name in fields for fields in self._fields])[kinds]
            values = self._column(name, self._rows[has_field]).cast(FIELD_TYPES[name])
            arrays[name] = (
                values if has_field.all() else values.take(pa.array(has_field.cumsum() - 1, mask=~has_field))
            )
        return pa.table(arrays)

    def to_json(self, end: str = "") -> pa.Array:
        """A JSON object for each record, followed by `end`."""
        shapes = np.array([self._fields.index(fields) for fields in self._fields], np.uint8)[self._variants]
        objects, places, done = [], np.empty(len(shapes), np.int64), 0
        for shape in np.flatnonzero(np.bincount(shapes)):
            chosen = np.flatnonzero(shapes == shape)
            rows, places[chosen], done = (
                self._rows[chosen],
                np.arange(done, done + len(chosen)),
                done + len(chosen),
            )
            columns = {name: self._column(name, rows) for name in self._fields[shape][1:]}
            objects.append(json_objects({"type": RECORD_TYPES[shape % len(SHAPES)]} | columns, end))
        if len(objects) < 2:
            return objects[0] if objects else pa.array([], TEXT)
        return pa.concat_arrays(objects).take(places)

    def to_json_lines(self) -> pa.Buffer:
        lines = self.to_json(end="\n")
        return (
            lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()] if len(lines) else pa.py_buffer(b"")
        )

    @cached_property
    def _rows(self) -> Ints:
        return np.flatnonzero(_emitted_kinds(self.settings.emit)[self.log["kind"]])

    @property
    def _variants(self) -> NDArray[np.uint8]:
        """For each emitted record, its entry in `_fields`."""
        variants: NDArray[np.uint8] = self.log["kind"] + self.log["idle"] * np.uint8(len(SHAPES))
        return variants[self._rows]

    def _column(self, name: str, rows: Ints) -> pa.Array:
        """A field of some records that all have it."""
        if name in VOCABULARIES:
            return words(self.log["kind" if name == "type" else name][rows], VOCABULARIES[name])
        if name == "id":
            return self._ids.to_arrow().take(rows)
        if name in ("key", "step", "time"):
            values = self.steps["number" if name == "step" else name][self.log["at"][rows]]
        elif name in EPISODE_FIELDS and name != "score":
            values = self._episodes["number" if name == "episode" else name][self.log["other"][rows]]
        else:
            values = self.log[name][rows]
        if name == "key" and self._key_names:
            return self._key_names.to_arrow().take(values)
        missing = ~np.isfinite(values) if name == "score" else values < 0 if name == "other" else None
        return pa.array(values, FIELD_TYPES[name], mask=missing)


def _iso(time: int) -> str:
    return (NAIVE_EPOCH + time * MICROSECOND).isoformat(timespec="microseconds") + "Z"
