"""The one reader of events. Files, topics and Python all come here, and each event is judged alone."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from incdbscan.engine.arrays import Floats, Mask
from incdbscan.errors import InputError
from incdbscan.stream import debezium, geojson, kept
from incdbscan.stream.columns import (
    NOT_TEXT,
    column_finder,
    dicts_to_table,
    frame_column,
    is_text,
    joining,
    to_column,
)
from incdbscan.stream.debezium import DELETED, OPERATION, WRAPPERS, Finder
from incdbscan.stream.events import Events, Refusal, Times
from incdbscan.stream.features import Faults, cell_text, marked_as_missing, read_feature, read_position
from incdbscan.stream.kernels.state import NO_TIME, TICK
from incdbscan.stream.names import NameIndex, shown
from incdbscan.stream.numbers import fits
from incdbscan.stream.settings import Fields
from incdbscan.stream.texts import TEXT, Texts
from incdbscan.stream.times import read_times, time_fault

MAX_TEXT_LENGTH = 10_000  # an id or a key is repeated in records, which must fit in a message
HEX_DIGITS = np.frombuffer(bytes(range(256)).hex().encode(), np.uint16)


class EventReader:
    """Turns rows into `Events`. A feature may be an array, whose length the first readable event fixes."""

    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        self.widths: tuple[int, ...] | None = (2,) if fields.position else None

    def read(
        self, rows: Any, timestamps: Times | None = None, source: str = "the table", typed: bool = True
    ) -> tuple[Events, list[Refusal]]:
        """The events in a table, a frame or a list of dicts, and why the other rows are none.

        `timestamps` stand in for a time field. A table that lacks a column is an error, which names `source`.
        One that is not `typed` has text for all its values.
        """
        fields, faults = self.fields, Faults()
        count, names, find = _open(rows, fields, source)
        deletes, ticks = _read_operations(operations := find(OPERATION), count)
        if (
            fields.heeds_flat_deletes
            and (marked := debezium.flat_deletes(operations, find(DELETED), count)).any()
        ):
            if fields.debezium is None:
                faults.update(dict.fromkeys(np.flatnonzero(marked & ~deletes).tolist(), debezium.AMBIGUOUS))
            deletes = deletes | marked
        columns = {name: column for name in fields.required if (column := find(name)) is not None}
        for name in fields.required:
            if name not in columns and not deletes.all():
                raise NameIndex(names, source).missing(name)
            columns.setdefault(name, pa.nulls(count, TEXT))
        events = Events(np.empty((count, 0)), np.arange(count), deletes=deletes if deletes.any() else None)
        events.keys, events.ids = (
            None if name is None else _read_names(columns[name], f"its {role}, {name!r},", ticks, faults)
            for role, name in (("key", fields.key), ("id", fields.id))
        )
        events.times = self._read_times(columns, timestamps, deletes & ~ticks, faults)
        if ticks.any():
            events.kinds = ticks.astype(np.uint8) * TICK
            if not fields.timed:
                faults.update(dict.fromkeys(np.flatnonzero(ticks).tolist(), "a tick needs `time`"))
        events.points, events.widths = self._read_points(columns, find, deletes, faults), self.widths
        for row, reason in marked_as_missing(events.points, fields):
            if not deletes[row]:
                faults.setdefault(row, reason)
        events.extra = {name: read_text(columns[name]) for name in fields.extra}
        events.kept = self._read_kept(find, count, typed, faults) if fields.keep else None
        debezium.explain(operations, faults)
        refusals = [Refusal(row, "invalid", reason) for row, reason in sorted(faults.items())]
        return events.without(refusals), refusals

    def _read_kept(self, find: Finder, count: int, typed: bool, faults: Faults) -> Texts:
        texts = kept.of_columns(find, self.fields.keep, count, typed, "comma" in self.fields.decimal)
        for row in np.flatnonzero(np.diff(texts.offsets) > kept.MAX_KEPT_BYTES).tolist():
            faults.setdefault(row, f"the fields in `keep` have over {kept.MAX_KEPT_BYTES:,} bytes")
        return texts

    def _read_times(
        self, columns: dict[str, pa.Array], timestamps: Times | None, deletes: Mask, faults: Faults
    ) -> Times | None:
        name, time_format = self.fields.time, self.fields.time_format
        if not self.fields.timed:
            return None
        if name is None and timestamps is None:
            raise InputError(
                "a `window`, `warm_up`, `episode_gap` or other span given as a duration needs `time`"
            )
        column = pa.array(timestamps) if name is None else columns[name]
        times = read_times(column, time_format)
        for row in np.flatnonzero(times == NO_TIME).tolist():
            if cell := cell_text(column, row):
                faults.setdefault(
                    row, f"the time {shown(cell)} {time_fault(column[row : row + 1], time_format)}"
                )
            elif not deletes[row]:
                faults.setdefault(row, "its time is missing")
        return times.view("datetime64[us]")

    def _read_points(
        self, columns: dict[str, pa.Array], find: Finder, deletes: Mask, faults: Faults
    ) -> Floats:
        if (position := self.fields.position) is not None:
            return read_position(position, columns[position], find, deletes, faults)
        features = [
            read_feature(name, columns[name], decimal, deletes, faults)
            for name, decimal in zip(self.fields.features, self.fields.decimals, strict=True)
        ]
        usable = ~deletes
        usable[list(faults)] = False
        if self.widths is None and usable.any():
            first = usable.argmax()
            self.widths = tuple(
                1 if starts is None else int(starts[first + 1] - starts[first]) for _, starts in features
            )
        widths = self.widths or (1,) * len(features)
        points = np.empty((len(deletes), sum(widths)))
        parts = np.split(points, np.cumsum(widths)[:-1], axis=1) if widths else []
        for name, (values, starts), part in zip(self.fields.features, features, parts, strict=True):
            width = part.shape[1]
            if len(values) == part.size and (starts is None or (np.diff(starts) == width).all()):
                part[:] = values.reshape(part.shape)
                continue
            starts = np.arange(len(part) + 1) if starts is None else starts
            lengths = np.diff(starts)
            for row in np.flatnonzero(usable & (lengths != width)).tolist():
                faults.setdefault(
                    row, f"the feature {name!r} has length {lengths[row]:,}, not {width:,} as before"
                )
            part[lengths == width] = values[starts[:-1][lengths == width, None] + np.arange(width)]
        points[deletes] = 1.0  # valid in every metric
        return points


def _open(rows: Any, fields: Fields, source: str) -> tuple[int, Sequence[object], Finder]:
    """The number of rows, the names of the columns, and a function that finds one."""
    if hasattr(rows, "iloc"):  # pandas, where a named index counts as a column
        frame = rows.reset_index([name for name in rows.index.names if name and name not in rows] or [])
        if not (_holds_envelopes(frame) or geojson.are_features(frame.columns)):
            names = NameIndex(frame.columns, source)
            find = functools.partial(frame_column, frame, names, fields.wanted)
            return len(frame), frame.columns, joining(find, fields.wanted)
        rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    if hasattr(rows, "__arrow_c_stream__") or isinstance(rows, pa.RecordBatch):
        table = rows if isinstance(rows, pa.Table | pa.RecordBatch) else pa.table(rows)
    else:
        table = dicts_to_table(_as_dicts(rows), fields.wanted)
    return len(table), table.schema.names, column_finder(table, fields.wanted, source)


def _holds_envelopes(frame: Any) -> bool:
    if WRAPPERS.isdisjoint(frame.columns):
        return False
    outer = frame.loc[:, frame.columns.isin([*WRAPPERS, OPERATION])]
    return any(
        debezium.is_wrapped(dict(zip(outer.columns, row, strict=True))) for row in outer.to_numpy(object)
    )


def _as_dicts(rows: Any) -> Sequence[dict[str, Any]]:
    listed = list(rows) if isinstance(rows, Iterable) and not isinstance(rows, Mapping | str) else [rows]
    kinds = set(map(type, listed))
    if isinstance(rows, Mapping) or not all(issubclass(kind, Mapping) for kind in kinds):
        raise TypeError(
            "events must be an Arrow table, a data frame or a list of dicts; `process_one` takes one dict"
        )
    return listed if kinds <= {dict} else list(map(dict, listed))


def read_text(column: pa.Array) -> pa.Array:
    """Values as the text that names them. Numbers are spelt as in JSON, and 16 bytes as a UUID."""
    column = column.storage if isinstance(column, pa.ExtensionArray) else column
    if column.type == pa.binary(16):
        raw = np.frombuffer(column.buffers()[1], np.uint8, 16 * len(column), 16 * column.offset)
        letters = np.insert(HEX_DIGITS[raw].view(np.uint8).reshape(-1, 32), [8, 12, 16, 20], ord("-"), axis=1)
        return pc.if_else(
            column.is_valid(), Texts(np.arange(len(column) + 1) * 36, letters.ravel()).to_arrow(), None
        )
    if is_text(column.type) or pa.types.is_integer(column.type):
        return column.cast(TEXT)
    distinct = column if pa.types.is_nested(column.type) else pc.unique(column)
    spelt = to_column(distinct.to_pylist(), verbatim=True).cast(TEXT)
    return spelt if distinct is column else spelt.take(pc.index_in(column, distinct))


def _read_operations(column: pa.Array | None, count: int) -> tuple[Mask, Mask]:
    """The rows that need no features, and among them the ticks."""
    none = np.zeros(count, np.bool_)
    if column is None or not is_text(column.type) or column.null_count == count:
        return none, none
    bare = fits(column, r"(?i)\s*(delete|tick)\s*")
    return bare, fits(column, r"(?i)\s*tick\s*") if bare.any() else none


def _read_names(column: pa.Array, subject: str, ticks: Mask, faults: Faults) -> Texts:
    text = read_text(column)
    names = Texts.of(text)
    sizes = np.diff(names.offsets)
    for row in np.flatnonzero((sizes == 0) & ~ticks).tolist():
        faults.setdefault(row, f"{subject} is missing or empty")
    if (
        sizes.max(initial=0) > MAX_TEXT_LENGTH
        or names.data[names.offsets[0] : names.offsets[-1]].max(initial=0) > 127
    ):
        unusable = pc.or_(
            pc.greater(pc.utf8_length(text), MAX_TEXT_LENGTH), pc.match_substring(text, NOT_TEXT)
        )
        for row in pc.indices_nonzero(unusable).to_pylist():
            faults.setdefault(
                row, f"{subject} is not UTF-8 text of up to {MAX_TEXT_LENGTH:,} characters, or a number"
            )
    return names
