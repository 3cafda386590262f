"""The short way from one dict to `Events`, for inserts with exact names and the commonest types."""

import struct
from typing import Any

import numpy as np

from incdbscan.engine.metrics import LARGEST, SPHERE_BOUNDS
from incdbscan.engine.short_path import PLAIN_NUMBERS
from incdbscan.stream import debezium, geojson, kept
from incdbscan.stream.columns import NOT_TEXT
from incdbscan.stream.debezium import DELETED, OPERATION
from incdbscan.stream.events import Events
from incdbscan.stream.features import marked_as_missing
from incdbscan.stream.fields import MAX_TEXT_LENGTH
from incdbscan.stream.kernels.state import NO_TIME
from incdbscan.stream.names import folded
from incdbscan.stream.scaling import LARGEST_DIVISOR
from incdbscan.stream.settings import Settings
from incdbscan.stream.spans import span_length
from incdbscan.stream.texts import Texts
from incdbscan.stream.times import read_one_time

MARKS = frozenset({OPERATION, DELETED})
MAX_KNOWN_NAMES = 10_000


class TextCell:
    """A column of one text, which is written over."""

    def __init__(self, room: int) -> None:
        self.texts = Texts(np.zeros(2, np.int64), np.empty(room, np.uint8))
        self._offsets, self._data = (array.data for array in self.texts)

    def put(self, data: bytes) -> None:
        """Raises ValueError if there is no room."""
        self._data[: len(data)] = data
        self._offsets[1] = len(data)


class PlainReader:
    """It takes only what `EventReader` would read alike and `validate` would pass, into the one `events`."""

    def __init__(self, settings: Settings, widths: tuple[int, ...]) -> None:
        self._fields, self._widths = settings.fields, widths
        self.events = events = Events(np.ones((1, sum(widths))), np.zeros(1, np.int64), widths=widths)
        events.times = np.zeros(1, "datetime64[us]") if settings.timed else None
        ids, keys, self._kept = (
            TextCell(MAX_TEXT_LENGTH),
            TextCell(MAX_TEXT_LENGTH),
            TextCell(kept.MAX_KEPT_BYTES),
        )
        named = (settings.id, ids), (settings.key, keys), (settings.keep, self._kept)
        events.ids, events.keys, events.kept = (cell.texts if name else None for name, cell in named)
        self._names = [(name, cell) for name, cell in ((settings.id, ids), (settings.key, keys)) if name]
        self._times = None if events.times is None else events.times.view(np.int64).data
        self._pack, self._point = struct.Struct(f"{sum(widths)}d").pack_into, events.points.data
        self._has_arrays, self._sphere = sum(widths) > len(widths), SPHERE_BOUNDS.get(settings.metric)
        self._max_future = span_length(settings.max_future)
        # Sizes that no scale can make too large, or turn into a zero vector.
        divisors = settings.scale or (1,)
        divisors = (1 / LARGEST_DIVISOR, LARGEST_DIVISOR) if isinstance(divisors, str) else (1, *divisors)
        self._largest = LARGEST * min(divisors) / 2
        self._smallest = max(divisors) / LARGEST if settings.metric == "cosine" else 0
        self._ordinary_names: set[Any] = set()  # seen before, and no sign of anything but an insert

    def read(self, event: dict[str, Any], wall_clock: int) -> bool:
        fields = self._fields
        if not (self._ordinary_names.issuperset(event) or self._is_insert(event)):
            return False
        try:
            for name, cell in self._names:
                cell.put(_name_as_bytes(event[name]))
            if fields.keep:
                self._kept.put(kept.of_dict(event, fields.keep))
            return self._read_values(event) and (self._times is None or self._read_time(event, wall_clock))
        except (KeyError, ValueError, OverflowError):
            return False

    def _read_values(self, event: dict[str, Any]) -> bool:
        values = list(map(event.__getitem__, self._fields.features))
        if self._has_arrays:
            values = [] if self._fields.position else _elements(values, self._widths)
        if not (values and PLAIN_NUMBERS.issuperset(map(type, values))):
            return False
        if not self._smallest <= sum(map(abs, values)) <= self._largest:
            return False
        if self._sphere and (abs(values[0]) > self._sphere[0] or abs(values[1]) > self._sphere[1]):
            return False
        self._pack(self._point, 0, *values)
        return not (self._fields.missing and any(marked_as_missing(self.events.points, self._fields)))

    def _read_time(self, event: dict[str, Any], wall_clock: int) -> bool:
        assert self._times is not None
        if self._fields.time is None or self._fields.time_format:
            return False
        self._times[0] = time = read_one_time(event[self._fields.time])
        return time != NO_TIME and (wall_clock == NO_TIME or time <= wall_clock + self._max_future)

    def _is_insert(self, event: dict[str, Any]) -> bool:
        """True only if that is certain."""
        if geojson.PROPERTIES in event or debezium.is_wrapped(event):
            return False
        marks = MARKS.intersection(map(folded, event))
        if not marks and len(self._ordinary_names) < MAX_KNOWN_NAMES:
            self._ordinary_names |= event.keys() - debezium.WRAPPERS
        if (operation := event.get(OPERATION)) is None:
            return not marks
        if type(operation) is not str or (
            self._fields.heeds_flat_deletes and (DELETED in marks or operation == "d")
        ):
            return False
        return operation.isalpha() and operation.lower() not in ("delete", "tick")


def _name_as_bytes(name: Any) -> bytes:
    if type(name) not in (str, int) or not (name := str(name)) or NOT_TEXT in name:
        raise ValueError(name)
    data: bytes = name.encode()
    return data


def _elements(features: list[Any], widths: tuple[int, ...]) -> list[Any]:
    """Empty unless each has its width."""
    values: list[Any] = []
    for feature, width in zip(features, widths, strict=True):
        is_vector = type(feature) is np.ndarray and feature.ndim == 1 and feature.dtype.kind == "f"
        part = feature.tolist() if is_vector else feature if type(feature) is list else [feature]
        if len(part) != width:
            return []
        values += part
    return values
