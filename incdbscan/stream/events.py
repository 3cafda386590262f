"""Events as a stream applies them, whatever they were read from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from incdbscan.engine.arrays import Floats, Ints, Mask
from incdbscan.stream.kernels.state import TICK
from incdbscan.stream.texts import Texts

Times = NDArray[np.datetime64]
Rows = NDArray[np.integer[Any]] | Mask | slice
Verdicts = NDArray[np.uint8]
Fault = Literal["invalid", "future", "late", "unknown_id"]

COLUMNS = ("points", "positions", "ids", "times", "keys", "deletes", "kinds", "kept")
EXTRA = "extra:"  # before the name of an extra column, in Arrow


class Refusal(NamedTuple):
    """An event that changed nothing, and why."""

    row: int
    kind: Fault
    reason: str


@dataclass(slots=True)
class Events:
    """Columns of one length, as `EventReader` makes them. One that the settings do not name is None."""

    points: Floats  # (events, values), as read; for a delete, 1
    positions: Ints  # the rows that they were read from, which refusals and steps refer to
    ids: Texts | None = None
    times: Times | None = None  # microseconds in UTC; a delete may have NaT
    keys: Texts | None = None
    deletes: Mask | None = None  # true for all that have no values, so for ticks too
    widths: tuple[int, ...] | None = None  # the values of each feature; None until an event has shown them
    extra: Mapping[str, pa.Array] = field(default_factory=dict)  # carried along for the caller
    kinds: NDArray[np.uint8] | None = None  # as in `kernels.state`; None if all are ORDINARY
    kept: Texts | None = None  # as `kept` joins them

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def inserts(self) -> Mask:
        return np.ones(len(self), np.bool_) if self.deletes is None else ~self.deletes

    @property
    def ticks(self) -> Mask:
        """The rows that only tell of time."""
        return np.zeros(len(self), np.bool_) if self.kinds is None else self.kinds >= TICK

    def without(self, refusals: Sequence[Refusal]) -> Self:
        return (
            self.take(~np.isin(self.positions, [refusal.row for refusal in refusals])) if refusals else self
        )

    def take(self, rows: Rows) -> Self:
        """The events at some indices, under a mask, or in a slice."""
        chosen: Any = rows if isinstance(rows, slice) or rows.dtype != np.bool_ else np.flatnonzero(rows)

        def taken(column: Any) -> Any:
            if isinstance(column, Texts) or (isinstance(column, pa.Array) and not isinstance(chosen, slice)):
                return column.take(chosen)
            return None if column is None else column[chosen]

        extra = {name: taken(column) for name, column in self.extra.items()}
        return replace(self, **{name: taken(getattr(self, name)) for name in COLUMNS}, extra=extra)

    def with_widths(self, widths: tuple[int, ...] | None) -> Self:
        """Deletes that came before the first point, made to fit the events after them."""
        if self.widths or not widths:
            return self
        return replace(self, points=np.ones((len(self), sum(widths))), widths=widths)

    @classmethod
    def concat(cls, batches: Sequence[Self]) -> Self:
        """One batch from one or more."""
        if len(batches) == 1:
            return batches[0]
        widths = next(filter(None, (events.widths for events in batches)), None)
        return cls.from_arrow(
            pa.concat_batches([events.with_widths(widths).to_arrow() for events in batches]), widths
        )

    def to_arrow(self) -> pa.RecordBatch:
        kinds = np.zeros(len(self), np.uint8) if self.kinds is None else self.kinds
        columns = {name: getattr(self, name) for name in COLUMNS} | {"deletes": ~self.inserts, "kinds": kinds}
        width = self.points.shape[1]
        columns["points"] = pa.FixedSizeListArray.from_arrays(self.points.ravel(), width) if width else None
        columns |= {name: texts.to_arrow() for name, texts in columns.items() if isinstance(texts, Texts)}
        columns |= {EXTRA + name: column for name, column in self.extra.items()}
        return pa.record_batch({name: column for name, column in columns.items() if column is not None})

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch, widths: tuple[int, ...] | None) -> Self:
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        events = cls(np.empty((len(batch), 0)), columns["positions"].to_numpy(), widths=widths)
        events.extra = {name.removeprefix(EXTRA): columns[name] for name in columns if name.startswith(EXTRA)}
        events.ids, events.keys, events.kept = (
            Texts.of(columns[name]) if name in columns else None for name in ("ids", "keys", "kept")
        )
        if "points" in columns:
            events.points = (
                columns["points"].flatten().to_numpy().reshape(-1, columns["points"].type.list_size)
            )
        if "times" in columns:
            events.times = columns["times"].to_numpy(zero_copy_only=False)
        if "deletes" in columns and columns["deletes"].true_count:
            events.deletes = columns["deletes"].to_numpy(zero_copy_only=False)
        if "kinds" in columns and (kinds := columns["kinds"].to_numpy()).any():
            events.kinds = kinds
        return events

    def to_bytes(self) -> bytes:
        """An Arrow IPC stream. The service's journal stores this, so it is a released format."""
        batch = self.to_arrow().replace_schema_metadata({"widths": " ".join(map(str, self.widths or ()))})
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        return bytes(sink.getvalue())

    @classmethod
    def from_bytes(cls, data: bytes | pa.Buffer) -> Self:
        batch = pa.ipc.open_stream(data).read_next_batch()
        if batch.schema.metadata:
            return cls.from_arrow(batch, tuple(map(int, batch.schema.metadata[b"widths"].split())) or None)
        # In state topic 1, each feature has one value, and a delete has any values.
        events = cls.from_arrow(batch, (1,) * batch["points"].type.list_size)
        return replace(events, points=np.where(events.inserts[:, None], events.points, 1.0))
