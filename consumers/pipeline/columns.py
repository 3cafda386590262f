"""What comes out of the pipeline, as NumPy columns."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from consumers.pipeline.events import Floats, Ints, Mask, Rows, Times, take_column

ROLES = ("absent", "noise", "border", "core")  # by incdbscan.Role
CAUSES = ("insert", "delete", "expire", "neighbour")
# In the order in which one step's alerts are written.
ALERT_KINDS = ("episode_closed", "episode_opened", "noise", "new_cluster", "retracted")

Ids = NDArray[Any]  # int64, or strings as objects
Codes = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Columns:
    """Columns of one length, of which the first is never None."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def take(self, rows: Rows) -> Self:
        return type(self)(**{name: take_column(column, rows) for name, column in vars(self).items()})


@dataclass(frozen=True)
class Steps(Columns):
    """A row for each event that was applied."""

    positions: Ints
    numbers: Ints  # counts the steps of the event's own clustering
    times: Times | None
    keys: pa.Array | None
    ids: Ids
    deletes: Mask
    points: Floats  # scaled and lagged; NaN where the event made no point
    roles: Codes  # the point's `Role` right after the step
    scores: Floats  # NaN where not scored
    warm: Mask  # the warm-up is over


@dataclass(frozen=True)
class StepColumns(Columns):
    at: Ints  # the row of `Steps` that each record belongs to


@dataclass(frozen=True)
class PointChanges(StepColumns):
    ids: Ids
    labels: Ints
    roles: Codes
    old_labels: Ints
    old_roles: Codes
    causes: Codes  # index into CAUSES


@dataclass(frozen=True)
class ClusterChanges(StepColumns):
    kinds: Codes  # index into incdbscan.EVENT_KINDS
    labels: Ints
    others: Ints  # -1 for none
    sizes: Ints


@dataclass(frozen=True)
class Alerts(StepColumns):
    """Alerts of one kind. A column that the kind does not have is None."""

    ids: Ids | None = None
    labels: Ints | None = None
    sizes: Ints | None = None
    episodes: Ints | None = None
    alerts: Ints | None = None
    scores: Floats | None = None
    first_steps: Ints | None = None
    last_steps: Ints | None = None
    first_times: Times | None = None
    last_times: Times | None = None
