"""The records of one call. They stay as the kernels logged them until someone asks for another form."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import compress, count
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from incdbscan.engine.arrays import NO_POINTS, Floats, Ints, Mask
from incdbscan.engine.changes import import_pandas
from incdbscan.stream.encoding import json_objects
from incdbscan.stream.events import Events, Refusal, Verdicts
from incdbscan.stream.kernels.state import ORDINARY, REPEAT
from incdbscan.stream.record_fields import PLACES, Field, RecordLog, spread
from incdbscan.stream.settings import Settings
from incdbscan.stream.shapes import (
    GROUPS,
    OWN_FIELDS,
    RECORD_KINDS,
    RECORD_TYPES,
    dict_readers,
    fields,
    shapes,
)
from incdbscan.stream.texts import TEXT

if TYPE_CHECKING:
    import pandas

PIECE_RECORDS = 1 << 15
KIND, IDLE = PLACES["kind"], PLACES["idle"]
# For each kind, the first that has the same fields.
ALIKE = np.array([list(OWN_FIELDS.values()).index(OWN_FIELDS[kind]) for kind in RECORD_KINDS], np.uint8)


@cache
def emitted_kinds(emit: tuple[str, ...]) -> bytes:
    """1 or 0 for each kind, as a table for `bytes.translate`."""
    return bytes(any(kind in GROUPS[group] for group in emit) for kind in RECORD_KINDS).ljust(256, b"\0")


class Records:
    """The records that the setting `emit` names. Iterating gives dicts equal to their JSON.

    For tools that follow a stream closely, `steps` has a row for each event that was applied and for each
    key that anything else changed, `points` their coordinates on request, and `log` a row for every
    record, emitted or not, with `at` its row in `steps`.
    """

    def __init__(
        self,
        settings: Settings,
        log: RecordLog,
        refused: list[Refusal],
        points: Floats = NO_POINTS,
        judged: tuple[Events, Verdicts] | None = None,
        emit: tuple[str, ...] | None = None,
    ) -> None:
        self.settings = settings
        self.steps = log.steps
        self.log = log.records
        self.points = points
        self.refused = refused
        self._log, self._judged, self._emit = log, judged, settings.emit if emit is None else emit

    def _emitted(self) -> bytes:
        return self.log["kind"].tobytes().translate(emitted_kinds(self._emit))

    def __len__(self) -> int:
        return self._emitted().count(1)

    def __repr__(self) -> str:
        return (
            f"<Records: {len(self):,} from {len(self.steps):,} steps; {len(self.refused):,} events refused>"
        )

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self._as_dicts(emitted) if len(self.log) and 1 in (emitted := self._emitted()) else iter(())

    def _as_dicts(self, emitted: bytes) -> Iterator[dict[str, Any]]:
        log, readers = self._log, dict_readers(self._log.layout)
        for row in compress(count(), emitted):
            record = log.flat(row)
            pick, names, converted = readers[record[KIND] + record[IDLE] * len(RECORD_KINDS)]
            made = dict(zip(names, pick(record), strict=False))
            for name, value in converted:
                made[name] = value(log, row, record)
            yield made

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

    def only(self, *groups: str) -> "Records":
        """As if `emit` named these. Of groups that it does not name, only the pages are complete."""
        return Records(self.settings, self._log, [], emit=groups)

    def step_keys(self) -> pa.Array | None:
        return self._log.key_names and self._log.key_names.to_arrow().take(self.steps["key"])

    def take(self, rows: Ints | slice) -> "Records":
        """Those at some rows of `log`."""
        log = self._log
        part = log._replace(records=self.log[rows], ids=log.ids.take(rows), kept=log.kept.take(rows))
        return Records(self.settings, part, [], emit=self._emit)

    def pieces(self, size: int = PIECE_RECORDS) -> Iterator["Records"]:
        """The same records in pieces of `size` at most, to be encoded one by one."""
        return (self.take(slice(start, start + size)) for start in range(0, len(self.log), size))

    @property
    def schema(self) -> pa.Schema:
        """The columns of `to_arrow`: every field that a record can have under these settings."""
        layout = self._log.layout
        kinds = RECORD_KINDS if "summaries" in self._emit else RECORD_KINDS[:-1]
        used = {
            name for kind in kinds for name in shapes(layout)[len(RECORD_KINDS) + RECORD_KINDS.index(kind)]
        }
        return pa.schema({name: field.type(layout) for name, field in fields(layout).items() if name in used})

    def to_arrow(self, columns: Sequence[str] | None = None) -> pa.Table:
        """A row for each record, with nulls in the fields that it does not have."""
        variants = self._variants
        return pa.table(
            {
                name: self._column(name, variants)
                for name in (self.schema.names if columns is None else columns)
            }
        )

    def to_frame(self) -> "pandas.DataFrame":
        """As a pandas data frame, in which nested fields are columns such as `centroid.lat`."""
        import_pandas()
        return self.to_arrow().flatten().flatten().to_pandas()

    def to_json(self, end: str = "") -> pa.Array:
        """A JSON object for each record, followed by `end`."""
        variants, objects, done = self._variants, [], 0
        places = np.empty(len(variants), np.int64)
        for variant in np.flatnonzero(np.bincount(variants)).tolist():
            chosen = np.flatnonzero(variants == variant)
            places[chosen], done = np.arange(done, done + len(chosen)), done + len(chosen)
            objects.append(self._json(variant, self._rows[chosen], end))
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
        return np.flatnonzero(np.frombuffer(self._emitted(), np.bool_))

    @property
    def _variants(self) -> NDArray[np.uint8]:
        """For each emitted record, the place of its shape."""
        variants: NDArray[np.uint8] = ALIKE[self.log["kind"]] + self.log["idle"] * np.uint8(len(RECORD_KINDS))
        return variants[self._rows]

    def _json(self, variant: int, rows: Ints, end: str) -> pa.Array:
        shape = shapes(self._log.layout)[variant]
        columns = {name: field.json(self._log, rows) for name, field in shape.items() if name != "type"}
        return json_objects({"type": f'"{RECORD_TYPES[variant % len(RECORD_KINDS)]}"'} | columns, end)

    def _column(self, name: str, variants: NDArray[np.uint8]) -> pa.Array:
        """Kinds may read a field in ways of their own."""
        layout = self._log.layout
        readers: list[Field | None] = [shape.get(name) for shape in shapes(layout)]
        column = pa.nulls(len(variants), fields(layout)[name].type(layout))
        for field in filter(None, dict.fromkeys(readers)):
            if (present := np.array([reader is field for reader in readers])[variants]).any():
                part = spread(field.column(self._log, self._rows[present]).cast(column.type), present)
                column = part if column.null_count == len(column) else pc.coalesce(column, part)
        return column
