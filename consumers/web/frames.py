"""Pictures of one clustering at even steps, rebuilt from its records in memory that follows the window."""

from collections import Counter
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from incdbscan import EVENT_KINDS, Floats, Ints, Mask, Records, Role
from incdbscan.stream import ALERT_KINDS, RECORD_KINDS

MAX_FRAMES = 64
FRAME_POINTS = 3_000
FRAME_CLUSTERS = 24
MAX_PENDING = 500_000
# Multiples of the golden ratio spread evenly, so a point's rank in a sample needs no stored random number.
GOLDEN = (5**0.5 - 1) / 2

Column = NDArray[Any]


class Places(NamedTuple):
    """Where ids arrived."""

    steps: Ints
    ids: Ints
    points: Floats


class States(NamedTuple):
    """What ids became."""

    steps: Ints
    ids: Ints
    labels: Ints
    roles: Column


class ClusterLog(NamedTuple):
    """Cluster records."""

    steps: Ints
    times: Column  # the step, if there are no times
    kinds: Column
    labels: Ints
    others: Ints


class Frame(NamedTuple):
    """The state after `steps` steps. `shown` and its `labels` and `roles` are a sample of the points."""

    steps: int
    time: Any  # the step, if there are no times
    points: int
    noise: int
    clusters: int
    sizes: dict[int, int]  # of the largest clusters, by label
    alerts: Counter[str]  # so far, by kind
    shown: Places
    labels: Ints
    roles: Column


Log = TypeVar("Log", Places, States, ClusterLog)


class FrameRecorder:
    """Takes a frame every `stride` steps, and doubles the stride whenever there are too many."""

    def __init__(self) -> None:
        self.frames: list[Frame] = []
        self._stride = 1
        self._steps = 0
        self._time: Any = None
        self._alerts: Counter[str] = Counter()
        self._places: list[Places] = []
        self._states: list[States] = []
        self._cluster_logs: list[ClusterLog] = []
        self._pending = 0

    def add(self, records: Records, mine: Mask, points: Floats) -> None:
        """Take in the steps under the mask `mine`, whose points are to be shown at `points`."""
        if not mine.any():
            return
        # What a tick or idleness did is shown with the next event.
        numbers, events = records.steps["number"] + ~records.event_steps, mine & records.event_steps
        times = records.steps["time"].astype("datetime64[us]") if records.settings.timed else numbers
        places, states, cluster_log = _logs(records, mine, points, numbers, times)
        raised = {kind: records.of_kind(kind)["at"] for kind in ALERT_KINDS}
        alerts = {kind: numbers[at[mine[at]]] for kind, at in raised.items()}
        clock, end = np.maximum.accumulate(times[events]), self._steps + int(events.sum())
        while end > MAX_FRAMES * self._stride:
            self._stride *= 2
        self.frames = [frame for frame in self.frames if frame.steps % self._stride == 0]
        while self._steps < end:
            span = self._steps, min(end, (self._steps // self._stride + 1) * self._stride)
            self._places.append(_between(places, *span))
            self._states.append(_between(states, *span))
            self._cluster_logs.append(_between(cluster_log, *span))
            self._alerts.update({kind: int(np.ptp(at.searchsorted(span))) for kind, at in alerts.items()})
            self._steps, self._time = span[1], clock[span[1] - end - 1]
            self._pending += len(self._states[-1].ids) + len(self._places[-1].ids)
            if self._steps % self._stride == 0:
                self._take_frame()
            elif self._pending > max(MAX_PENDING, 2 * len(self._states[0].ids)):
                self._settle()
        self._places.append(_between(places, end, end + 1))
        self._states.append(_between(states, end, end + 1))
        self._cluster_logs.append(_between(cluster_log, end, end + 1))
        self._alerts.update({kind: int(np.count_nonzero(at == end)) for kind, at in alerts.items()})

    def finish(self) -> ClusterLog:
        """Take the last frame. Returns the records of the clusters that were ever among the largest."""
        if self._steps % self._stride:
            self._take_frame()
        return _joined(self._cluster_logs)

    def _settle(self) -> tuple[Places, States]:
        """Keep only the live points' latest rows, both by id, and the clusters that may be shown."""
        states = _latest(_joined(self._states))
        states = _take(states, states.roles != Role.ABSENT)
        places = _latest(_joined(self._places))
        places = _take(places, places.ids.searchsorted(states.ids))
        cluster_log = _joined(self._cluster_logs)
        featured = np.fromiter((label for frame in self.frames for label in frame.sizes), np.int64)
        wanted = np.isin(cluster_log.labels, np.concatenate([featured, states.labels]))
        self._places = [places]
        self._states = [states]
        self._cluster_logs = [_take(cluster_log, wanted)]
        self._pending = 0
        return places, states

    def _take_frame(self) -> None:
        places, states = self._settle()
        labels, sizes = np.unique(states.labels[states.labels >= 0], return_counts=True)
        largest = np.argsort(-sizes, kind="stable")[:FRAME_CLUSTERS]
        rows = np.arange(len(places.ids))
        if len(rows) > FRAME_POINTS:
            rows = np.argpartition(places.steps * GOLDEN % 1, FRAME_POINTS)[:FRAME_POINTS]
        rows = rows[np.argsort(places.steps[rows])]
        frame = Frame(
            self._steps,
            self._time,
            points=len(states.ids),
            noise=int(np.count_nonzero(states.labels < 0)),
            clusters=len(labels),
            sizes=dict(zip(labels[largest].tolist(), sizes[largest].tolist(), strict=True)),
            alerts=self._alerts.copy(),
            shown=_take(places, rows),
            labels=states.labels[rows],
            roles=states.roles[rows],
        )
        self.frames.append(frame)


def _logs(
    records: Records, mine: Mask, points: Floats, numbers: Ints, times: Column
) -> tuple[Places, States, ClusterLog]:
    steps, changes, clusters = records.steps, records.of_kind("point"), records.of_kind(*EVENT_KINDS)
    changes, clusters = changes[mine[changes["at"]]], clusters[mine[clusters["at"]]]
    at = clusters["at"]
    kinds = clusters["kind"] - RECORD_KINDS.index(EVENT_KINDS[0])
    return (
        _take(Places(numbers[mine], steps["id_code"][mine], points), steps["role"][mine] != Role.ABSENT),
        States(numbers[changes["at"]], changes["id_code"], changes["label"], changes["role"]),
        ClusterLog(numbers[at], times[at], kinds, clusters["label"], clusters["other"]),
    )


def _take(log: Log, rows: Column | slice) -> Log:
    columns: list[Column] = [column[rows] for column in log]
    return type(log)(*columns)


def _between(log: Log, start: int, stop: int) -> Log:
    return _take(log, slice(*log.steps.searchsorted([start, stop])))


def _joined(logs: list[Log]) -> Log:
    return type(logs[0])(*map(np.concatenate, zip(*logs, strict=True)))


def _latest(log: Log) -> Log:
    """Each id's last row, by id."""
    assert not isinstance(log, ClusterLog)
    order = np.argsort(log.ids, kind="stable")
    is_last = np.ones(len(order), np.bool_)
    is_last[:-1] = np.diff(log.ids[order]) != 0
    return _take(log, order[is_last])
