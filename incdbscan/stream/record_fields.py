"""The kinds of field that records have. Each reads the kernels' log, for one record or for many."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import timedelta
from functools import lru_cache
from math import isfinite
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from incdbscan.engine.arrays import Floats, Ints
from incdbscan.stream import kept
from incdbscan.stream.encoding import RAW, words
from incdbscan.stream.kernels.output_state import EPISODE_CLOSED, MOST_DIFFERENCES, Detail, Episode, Record
from incdbscan.stream.kernels.state import EventStep
from incdbscan.stream.settings import Settings
from incdbscan.stream.spans import format_span
from incdbscan.stream.texts import TEXT, Texts
from incdbscan.stream.times import NAIVE_EPOCH

TIME = pa.timestamp("us", "UTC")
MOST_SHOWN_VALUES = 32
MOST_CORNERS = 1000  # a record must fit in a message
# A `Row` is a record's cells, then its step's, and for an alert or a summary its episode's and its detail's.
PATHS = [
    *Record.__annotations__,
    *(f"steps.{name}" for name in EventStep.__annotations__),
    *(f"details.episode.{name}" for name in Episode.__annotations__),
    *(f"details.{name}" for name in list(Detail.__annotations__)[1:]),
]
PLACES = {path: place for place, path in enumerate(PATHS)}
AT, KIND, DETAIL, VECTOR = (PLACES[name] for name in ("at", "kind", "detail", "vector"))

Row = tuple[Any, ...]


class Layout(NamedTuple):
    """All that decides which fields records have, and what they say beside the log."""

    names: tuple[str, ...]  # of an event's values
    shown: tuple[str, ...]  # those, unless they are too many
    keep: tuple[str, ...]
    keyed: bool
    timed: bool
    lagged: bool
    idles: bool
    window: str

    @classmethod
    def of(cls, settings: Settings, widths: tuple[int, ...] | None) -> Self:
        names = tuple(settings.value_names(widths))
        flags = settings.key is not None, settings.timed, settings.lags > 1, settings.idle_span is not None
        window = format_span(settings.window or 0)
        return cls(names, names if len(names) <= MOST_SHOWN_VALUES else (), settings.keep, *flags, window)


class Extras(NamedTuple):
    """What only some records have. `kernels.output_state` describes the rows."""

    details: NDArray[Any]
    differences: NDArray[Any]  # [detail, MOST_DIFFERENCES]
    vectors: Floats
    corners: Floats


class RecordLog(NamedTuple):
    layout: Layout
    records: NDArray[Any]
    steps: NDArray[Any]
    ids: Texts  # these two have a text for each record
    kept: Texts
    key_names: Texts | None
    extras: Any  # `Extras`, if any record needs them

    def flat(self, row: int) -> Row:
        record: Row = self.records.item(row)
        step: Row = self.steps.item(record[AT])
        if record[KIND] >= EPISODE_CLOSED:
            detail: Row = self.extras.details.item(record[DETAIL])
            return *record, *step, *detail[0], *detail[1:]
        return record + step


class Field(ABC):
    plain_place: int | None = None  # in a `Row`, if the cell there is the value as it stands

    @abstractmethod
    def type(self, layout: Layout) -> pa.DataType: ...

    @abstractmethod
    def value(self, log: RecordLog, row: int, record: Row) -> Any:
        """As JSON would give it back."""

    def column(self, log: RecordLog, rows: Ints) -> pa.Array:
        """For records that all have the field. Only rare fields go through Python."""
        return pa.array([self.value(log, row, log.flat(row)) for row in rows.tolist()], self.type(log.layout))

    def json(self, log: RecordLog, rows: Ints) -> pa.Array | str:
        """What `json_objects` is to write."""
        return self.column(log, rows)


class Number(Field):
    """A cell of the record, or at a path such as `steps.time` or `details.episode.alerts`."""

    def __init__(self, path: str, kind: pa.DataType | None = None, none: int | None = None) -> None:
        *self._path, self._name = path.split(".")
        self._kind, self._none, self._place = kind or pa.int64(), none, PLACES[path]
        self._is_float = self._kind == pa.float64()
        if none is None and self._kind in (pa.int64(), pa.bool_()):
            self.plain_place = self._place

    def type(self, layout: Layout) -> pa.DataType:
        return self._kind

    def cells(self, log: RecordLog, rows: Ints) -> NDArray[Any]:
        table = log.records
        if self._path == ["steps"]:
            table, rows = log.steps, table["at"][rows]
        elif self._path:
            details = log.extras.details
            table, rows = details[self._path[1]] if self._path[1:] else details, table["detail"][rows]
        cells: NDArray[Any] = table[self._name][rows]
        return cells

    def value(self, log: RecordLog, row: int, record: Row) -> Any:
        cell = record[self._place]
        return None if cell == self._none or (self._is_float and not isfinite(cell)) else cell

    def column(self, log: RecordLog, rows: Ints) -> pa.Array:
        cells = self.cells(log, rows)
        missing = (
            ~np.isfinite(cells) if self._is_float else None if self._none is None else cells == self._none
        )
        return pa.array(cells, self._kind, mask=missing)


class Time(Number):
    def __init__(self, path: str, none: int | None = None) -> None:
        super().__init__(path, TIME, none)

    def value(self, log: RecordLog, row: int, record: Row) -> Any:
        if (cell := record[self._place]) == self._none:
            return None
        minutes, rest = divmod(cell, 60_000_000)
        return f"{_minute(minutes)}:{rest // 1_000_000:02}.{rest % 1_000_000:06}Z"


@lru_cache(maxsize=16)
def _minute(minutes: int) -> str:
    return (NAIVE_EPOCH + timedelta(minutes=minutes)).isoformat(timespec="minutes")


class Word(Number):
    def __init__(self, path: str, vocabulary: Sequence[str]) -> None:
        super().__init__(path, TEXT)
        self._vocabulary = vocabulary

    def value(self, log: RecordLog, row: int, record: Row) -> Any:
        return self._vocabulary[record[self._place]]

    def column(self, log: RecordLog, rows: Ints) -> pa.Array:
        return words(self.cells(log, rows), self._vocabulary)


class Key(Number):
    def __init__(self) -> None:
        super().__init__("steps.key", TEXT)

    def value(self, log: RecordLog, row: int, record: Row) -> Any:
        return log.key_names and log.key_names.get(record[self._place])

    def column(self, log: RecordLog, rows: Ints) -> pa.Array:
        return log.key_names and log.key_names.to_arrow().take(self.cells(log, rows))


class Flag(Field):
    """True wherever it stands."""

    def type(self, layout: Layout) -> pa.DataType:
        return pa.bool_()

    def value(self, log: RecordLog, row: int, record: Row) -> Any:
        return True

    def json(self, log: RecordLog, rows: Ints) -> str:
        return "true"


class Id(Field):
    def type(self, layout: Layout) -> pa.DataType:
        return TEXT

    def value(self, log: RecordLog, row: int, record: Row) -> Any:
        return log.ids.get(row) or None

    def column(self, log: RecordLog, rows: Ints) -> pa.Array:
        offsets = log.ids.offsets
        return log.ids.to_arrow().take(pa.array(rows, mask=offsets[rows] == offsets[rows + 1]))


class Kept(Field):
    """In Arrow, where a column has one type, they are text."""

    def type(self, layout: Layout) -> pa.DataType:
        return pa.struct(dict.fromkeys(layout.keep, TEXT))

    def value(self, log: RecordLog, row: int, record: Row) -> Any:
        if not (text := log.kept.get(row)):
            return dict.fromkeys(log.layout.keep)
        return dict(
            zip(log.layout.keep, msgspec.json.decode(f"[{text.replace(kept.BETWEEN, ',')}]"), strict=True)
        )

    def column(self, log: RecordLog, rows: Ints) -> pa.Array:
        return kept_column(log.kept.to_arrow().take(rows), log.layout.keep)

    def json(self, log: RecordLog, rows: Ints) -> pa.Array:
        parts = kept.parted(log.kept.to_arrow().take(rows), len(log.layout.keep))
        return pa.StructArray.from_arrays([part.view(RAW) for part in parts], log.layout.keep)


def kept_column(texts: pa.Array, names: Sequence[str]) -> pa.Array:
    return pa.StructArray.from_arrays(list(map(kept.as_text, kept.parted(texts, len(names)))), names)


class Example(Field):
    def _parts(self, layout: Layout) -> dict[str, Field]:
        return {"id": Id(), "fields": Kept()} if layout.keep else {"id": Id()}

    def type(self, layout: Layout) -> pa.DataType:
        return pa.struct({name: part.type(layout) for name, part in self._parts(layout).items()})

    def value(self, log: RecordLog, row: int, record: Row) -> Any:
        return {name: part.value(log, row, record) for name, part in self._parts(log.layout).items()}

    def column(self, log: RecordLog, rows: Ints) -> pa.Array:
        parts = self._parts(log.layout)
        return pa.StructArray.from_arrays([part.column(log, rows) for part in parts.values()], list(parts))

    def json(self, log: RecordLog, rows: Ints) -> pa.Array:
        parts = self._parts(log.layout)
        return pa.StructArray.from_arrays([part.json(log, rows) for part in parts.values()], list(parts))


class Vector(Field):
    """A number for each feature."""

    def type(self, layout: Layout) -> pa.DataType:
        return pa.struct(dict.fromkeys(layout.shown, pa.float64()))

    def value(self, log: RecordLog, row: int, record: Row) -> Any:
        if record[VECTOR] < 0:
            return None
        return dict(zip(log.layout.shown, log.extras.vectors[record[VECTOR]].tolist(), strict=True))

    def column(self, log: RecordLog, rows: Ints) -> pa.Array:
        at = log.records["vector"][rows]
        vectors = pa.StructArray.from_arrays(list(log.extras.vectors[at[at >= 0]].T), log.layout.shown)
        return spread(vectors, at >= 0)


class Bounds(Field):
    def type(self, layout: Layout) -> pa.DataType:
        return pa.struct(dict.fromkeys(layout.shown, pa.list_(pa.float64(), 2)))

    def value(self, log: RecordLog, row: int, record: Row) -> Any:
        extremes = log.extras.vectors[record[VECTOR] + 1 : record[VECTOR] + 3]
        return dict(zip(log.layout.shown, extremes.T.tolist(), strict=True))

    def column(self, log: RecordLog, rows: Ints) -> pa.Array:
        extremes = log.extras.vectors[log.records["vector"][rows, None] + (1, 2)].transpose(2, 0, 1)
        pairs = [pa.FixedSizeListArray.from_arrays(each.ravel(), 2) for each in extremes]
        return pa.StructArray.from_arrays(pairs, log.layout.shown)


class Why(Field):
    def _parts(self, layout: Layout) -> dict[str, pa.DataType]:
        parts = {"feature": TEXT, "value": pa.float64(), "expected": pa.float64()}
        return parts | {"lag": pa.int64()} if layout.lagged else parts

    def type(self, layout: Layout) -> pa.DataType:
        return pa.large_list(pa.struct(self._parts(layout)))

    def value(self, log: RecordLog, row: int, record: Row) -> Any:
        found = []
        for at in range(record[PLACES["details.differences"]]):
            _, value, expected, feature, lag = log.extras.differences.item(record[DETAIL], at)
            found.append({"feature": log.layout.names[feature], "value": value, "expected": expected})
            if log.layout.lagged:
                found[-1]["lag"] = lag
        return found

    def column(self, log: RecordLog, rows: Ints) -> pa.Array:
        at, parts = log.records["detail"][rows], self._parts(log.layout)
        counts = log.extras.details["differences"][at].astype(np.int64)
        found = log.extras.differences[at][np.arange(MOST_DIFFERENCES) < counts[:, None]]
        features = pa.array(log.layout.names, TEXT).take(found["feature"])
        columns = [
            features if name == "feature" else pa.array(found[name], kind) for name, kind in parts.items()
        ]
        return pa.LargeListArray.from_arrays(
            np.append(0, counts.cumsum()), pa.StructArray.from_arrays(columns, list(parts))
        )


class Outline(Field):
    """In Arrow it is GeoJSON text, since a point, a line and a polygon nest differently."""

    def type(self, layout: Layout) -> pa.DataType:
        return TEXT

    def value(self, log: RecordLog, row: int, record: Row) -> Any:
        first, count = record[PLACES["details.first_corner"]], record[PLACES["details.corners"]]
        corners = log.extras.corners[first : first + count : -(-count // MOST_CORNERS)].tolist()
        if count > 2:
            return {"type": "Polygon", "coordinates": [[*corners, corners[0]]]}
        return (
            {"type": "LineString", "coordinates": corners}
            if count == 2
            else {"type": "Point", "coordinates": corners[0]}
        )

    def column(self, log: RecordLog, rows: Ints) -> pa.Array:
        return self.json(log, rows).view(TEXT)

    def json(self, log: RecordLog, rows: Ints) -> pa.Array:
        return pa.array(
            [msgspec.json.encode(self.value(log, row, log.flat(row))) for row in rows.tolist()], RAW
        )


def spread(values: pa.Array, present: NDArray[np.bool_]) -> pa.Array:
    """With nulls put in for the rows that are not present."""
    return values if present.all() else values.take(pa.array(present.cumsum() - 1, mask=~present))
