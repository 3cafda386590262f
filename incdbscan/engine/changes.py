"""What an update returns."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from incdbscan.engine.kernels.state import Change as ChangeRow
from incdbscan.engine.kernels.state import ClusterEventRow

if TYPE_CHECKING:
    import pandas

EVENT_KINDS = ("born", "split", "merged", "died")
CHANGE_ROW, NO_EVENTS = np.dtype(ChangeRow), np.empty(0, np.dtype(ClusterEventRow))
ROW_FIELDS = struct.Struct("4q2B6x")  # of a CHANGE_ROW


def import_pandas() -> Any:
    try:
        import pandas
    except ImportError:
        raise ImportError('to_frame needs pandas: pip install ".[pandas]"') from None
    return pandas


class Role(IntEnum):
    ABSENT = 0
    NOISE = 1
    BORDER = 2
    CORE = 3


ROLES = tuple(Role)


class Change(NamedTuple):
    """One id's label or role changed in one step."""

    step: int
    id: int | str
    old_label: int
    new_label: int
    old_role: Role
    new_role: Role


class ClusterEvent(NamedTuple):
    """A label opened (`born`, or `split` from `other`) or closed (`died`, or `merged` into `other`)."""

    step: int
    kind: str
    label: int
    other: int | None
    size: int


class ClusterEvents(Sequence[ClusterEvent]):
    """Events by step and then by label.

    `columns` has them as a structured array, with `kind` an index into EVENT_KINDS and -1 for no `other`.
    """

    def __init__(self, columns: NDArray[Any]) -> None:
        self.columns = columns

    def __len__(self) -> int:
        return len(self.columns)

    @overload
    def __getitem__(self, index: int) -> ClusterEvent: ...
    @overload
    def __getitem__(self, index: slice) -> "ClusterEvents": ...
    def __getitem__(self, index: int | slice) -> "ClusterEvent | ClusterEvents":
        if isinstance(index, slice):
            return ClusterEvents(self.columns[index])
        step, kind, label, other, size = self.columns[index].tolist()
        return ClusterEvent(step, EVENT_KINDS[kind], label, None if other < 0 else other, size)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self)) if len(self) <= 20 else f"<{len(self):,} cluster events>"


@dataclass(slots=True, eq=False, repr=False)
class Changes:
    """A row for each id whose label or role a step changed, by step and then by latest arrival.

    Iterating gives `Change` tuples. The arrays are the caller's own.
    """

    steps: NDArray[np.int64]
    ids: NDArray[Any]
    old_labels: NDArray[np.int64]
    new_labels: NDArray[np.int64]
    old_roles: NDArray[np.uint8]
    new_roles: NDArray[np.uint8]
    cluster_events: ClusterEvents
    inserted: NDArray[Any]
    """The ids of the rows passed in."""
    late: NDArray[Any]
    """The ids of the rows that were already outside the window."""
    skipped: NDArray[np.int64]
    """The steps of a push that did nothing: late rows, and deletes of ids that were not live."""
    arrival_roles: NDArray[np.uint8] | None = None
    """After a push, each row's role right after its own step."""
    scores: NDArray[np.float64] | None = None
    """After a push with scores, each row's outlier score right after its own step; NaN if it has none."""

    def __len__(self) -> int:
        return len(self.ids)

    def _columns(self) -> tuple[NDArray[Any], ...]:
        return self.steps, self.ids, self.old_labels, self.new_labels, self.old_roles, self.new_roles

    def __iter__(self) -> Iterator[Change]:
        for step, id, old_label, new_label, old, new in zip(
            *(c.tolist() for c in self._columns()), strict=True
        ):
            yield Change(step, id, old_label, new_label, ROLES[old], ROLES[new])

    def to_frame(self) -> "pandas.DataFrame":
        """The rows as a pandas data frame, with the columns of `Change`."""
        return import_pandas().DataFrame(dict(zip(Change._fields, self._columns(), strict=True)))

    def __repr__(self) -> str:
        counts = f"rows={len(self)}, cluster_events={len(self.cluster_events)}, inserted={len(self.inserted)}"
        return f"Changes({counts}, late={len(self.late)})"


class PackedChanges(Changes):
    """Of one step with no cluster event. Its arrays are made when the first is asked for."""

    __slots__ = ("_packed",)

    def __init__(self, *packed: Any) -> None:
        """The rows as bytes, and their ids if those are text; the row's id, role and score, or None."""
        self._packed = packed

    def __getattr__(self, name: str) -> Any:
        if name not in Changes.__slots__:
            raise AttributeError(name)
        data, names, id, role, score = self._packed
        if name == "cluster_events":
            self.cluster_events = ClusterEvents(NO_EVENTS)
            return self.cluster_events
        rows = np.frombuffer(bytearray(data), CHANGE_ROW)
        ids = rows["id"] if names is None else names
        inserted = np.empty(0, np.int64) if id is None else np.array([id], ids.dtype)
        super().__init__(
            *(rows["step"], ids, rows["old_label"], rows["new_label"], rows["old_role"], rows["new_role"]),
            ClusterEvents(NO_EVENTS),
            inserted,
            late=inserted[:0],
            skipped=np.empty(0, np.int64),
            arrival_roles=None if role is None else np.array([role], np.uint8),
            scores=None if score is None else np.array([score]),
        )
        return getattr(self, name)

    def __len__(self) -> int:
        return len(self._packed[0]) // ROW_FIELDS.size

    def __iter__(self) -> Iterator[Change]:
        data, names, *_ = self._packed
        for row, (step, id, old_label, new_label, old, new) in enumerate(ROW_FIELDS.iter_unpack(data)):
            yield Change(
                step, id if names is None else names[row], old_label, new_label, ROLES[old], ROLES[new]
            )
