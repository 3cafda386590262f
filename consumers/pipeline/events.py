"""What goes into the pipeline, and what it refuses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from consumers.pipeline.settings import Fields

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Times = NDArray[np.datetime64]
Rows = NDArray[np.integer[Any]] | Mask | slice
Fault = Literal["invalid", "future", "late", "unknown_id"]

COLUMNS = ("points", "positions", "ids", "times", "keys", "deletes")


class Rejection(NamedTuple):
    """An event that changed nothing, and why. `row` counts within its batch."""

    row: int
    position: int
    kind: Fault
    reason: str


def renumbered(rejections: Sequence[Rejection], rows: Ints) -> list[Rejection]:
    """Rejections from a selection of a batch, as rows of the whole batch."""
    return [rejection._replace(row=int(rows[rejection.row])) for rejection in rejections]


@dataclass(frozen=True)
class Events:
    """A batch of events, as columns of one length. A column that the settings do not name is None."""

    points: Floats  # (events, features), as read; ignored for a delete
    positions: Ints  # the reader's own numbering, handed back with steps and rejections
    ids: pa.Array | None = None  # strings
    times: Times | None = None  # datetime64[us] in UTC; a delete may have NaT
    keys: pa.Array | None = None  # strings
    deletes: Mask | None = None
    extra: Mapping[str, pa.Array] = field(default_factory=dict)  # carried along for the caller

    @classmethod
    def none(cls, fields: Fields) -> Self:
        """An empty batch with the columns that `fields` names."""
        return cls(
            np.empty((0, len(fields.features))),
            np.empty(0, np.int64),
            ids=None if fields.id is None else pa.array([], pa.string()),
            times=np.empty(0, "datetime64[us]") if fields.timed else None,
            keys=None if fields.key is None else pa.array([], pa.string()),
        )

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def delete_mask(self) -> Mask:
        return np.zeros(len(self), np.bool_) if self.deletes is None else self.deletes

    def reject(self, row: int, kind: Fault, reason: str) -> Rejection:
        return Rejection(row, int(self.positions[row]), kind, reason)

    def without(self, rejections: Sequence[Rejection]) -> tuple["Events", Mask]:
        """The other events, and the mask that picks them."""
        kept = np.ones(len(self), np.bool_)
        kept[[rejection.row for rejection in rejections]] = False
        return self.take(kept) if rejections else self, kept

    def take(self, rows: Rows) -> "Events":
        """The events at some indices, under a mask, or in a slice."""
        extra = {name: take_column(column, rows) for name, column in self.extra.items()}
        return Events(**{name: take_column(getattr(self, name), rows) for name in COLUMNS}, extra=extra)

    @staticmethod
    def concat(batches: Sequence["Events"]) -> "Events":
        """One batch from one or more."""
        if len(batches) == 1:
            return batches[0]
        has_deletes = any(batch.deletes is not None for batch in batches)
        return Events(
            _concat([batch.points for batch in batches]),
            _concat([batch.positions for batch in batches]),
            _concat([batch.ids for batch in batches]),
            _concat([batch.times for batch in batches]),
            _concat([batch.keys for batch in batches]),
            _concat([batch.delete_mask for batch in batches]) if has_deletes else None,
            {name: _concat([batch.extra[name] for batch in batches]) for name in batches[0].extra},
        )

    def to_bytes(self) -> bytes:
        """An Arrow IPC stream of all columns but `extra`."""
        columns = {name: getattr(self, name) for name in COLUMNS}
        columns["points"] = pa.FixedSizeListArray.from_arrays(self.points.ravel(), self.points.shape[1])
        batch = pa.record_batch({name: column for name, column in columns.items() if column is not None})
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        return bytes(sink.getvalue())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        batch = pa.ipc.open_stream(data).read_next_batch()
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        for name in columns.keys() & {"positions", "times", "deletes"}:
            columns[name] = columns[name].to_numpy(zero_copy_only=False)
        points = columns.pop("points")
        return cls(points.flatten().to_numpy().reshape(-1, points.type.list_size), **columns)


def take_column(column: Any, rows: Rows) -> Any:
    if column is None:
        return None
    if isinstance(column, np.ndarray) or isinstance(rows, slice):
        return column[rows]
    return column.filter(rows) if rows.dtype == np.bool_ else column.take(rows)


def _concat(parts: list[Any]) -> Any:
    if parts[0] is None:
        return None
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return pa.concat_arrays([part.cast(parts[0].type) for part in parts])
