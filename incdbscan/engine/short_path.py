"""Calls about one plain row, with as little Python as can be.

Each method returns None for anything unusual or wrong, having changed nothing. The general path then
takes it, and is the only one that explains errors.
"""

import ctypes
import struct
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from incdbscan.engine.arrays import NO_FLAGS, NO_INTS
from incdbscan.engine.changes import Changes, PackedChanges
from incdbscan.engine.clock import LATEST, Times
from incdbscan.engine.interrupts import HeldInterrupt, interruption
from incdbscan.engine.kernels.entries import SCORE, SCORE_NONE
from incdbscan.engine.kernels.one_row import (
    DONE,
    IN_LOGS,
    NEW,
    REFUSED,
    WANTS_ROOM,
    OneRow,
    answer_one,
    push_one,
)
from incdbscan.engine.kernels.state import Change
from incdbscan.engine.storage import Storage

if TYPE_CHECKING:
    from incdbscan.engine.clustering import Clustering

MOST_PACKED_CHANGES = 128
CHANGE_BYTES = ctypes.sizeof(Change)
UNUSABLE = object()  # as a row or an id
FLOAT = np.dtype(np.float64)
PLAIN_NUMBERS = frozenset({float, int, np.float64})


class ShortPath:
    """For a clustering that has its width and its kind of ids. It is passed in, so that no cycle holds it."""

    def __init__(self, clustering: "Clustering") -> None:
        driver, width = clustering.driver, clustering.driver.dimensions or 0
        assert driver.bridge
        self._storage = storage = Storage(OneRow(), {}, (), {}, {})
        lengths = {"given": width, "bounds": width, "place": driver.engine.space.dimensions}
        lengths |= dict.fromkeys(("ids", "times", "horizons", "deletes", "roles", "scores"), 1)
        for name, length in (lengths | {"changes": MOST_PACKED_CHANGES}).items():
            storage.lengthen(name, length)
        storage.view("bounds")[:] = clustering.metric.bounds(width)
        self._row, self._addresses = storage.root, (driver.storage.address, storage.address)
        self._given: Any = storage.view("given").data
        self._roles, self._scores = storage.view("roles").data, storage.view("scores").data
        self._changes = storage.view("changes").view(np.uint8).data
        self._codes = storage.view("changes")["id"]
        self._pack = struct.Struct(f"{width}d").pack_into
        self._push_one, self._answer_one = push_one.load(), answer_one.load()
        self._calls_back = driver.bridge.may_be_called

    def _read(self, x: Any) -> bool:
        try:
            if type(x) is np.ndarray:
                self._given[:] = x if x.dtype is FLOAT else x.astype(FLOAT, casting="safe")
            elif type(x) in (list, tuple) and PLAIN_NUMBERS.issuperset(map(type, x)):
                self._pack(self._given, 0, *x)
            else:
                return False
        except (TypeError, ValueError, OverflowError, struct.error):
            return False
        return True

    def step(
        self,
        clustering: "Clustering",
        x: Any,
        id: Any,
        deletes: bool = False,
        window_size: int | None = None,
        scoring: int = SCORE_NONE,
        times: Times | None = None,
    ) -> Changes | None:
        """Delete `id`, or insert `x` under it. With a window size, as a push."""
        with clustering.lock:
            if clustering.mid_step or clustering.short_path is not self or not (deletes or self._read(x)):
                return None
            if (code := clustering.ids.quick_code(id, deletes)) is None:
                return None
            if times:
                if times.kind != clustering.time_kind:
                    return None
                self._storage.view("times")[:], self._storage.view("horizons")[:] = times.keys, times.horizons
            engine, row = self._addresses
            call = engine, row, code, deletes, times is not None, window_size or LATEST, scoring
            self._row.phase, pushing = NEW, window_size is not None
            # Holding Ctrl-C back would double the time. Instead, a step that it cuts short is finished.
            try:
                outcome = WANTS_ROOM if self._calls_back else self._push_one(*call)
                return self._result(clustering, call, outcome, pushing)
            except BaseException as error:
                if clustering.mid_step or self._row.phase == NEW:
                    raise
                clustering.mid_step = True
                raise interruption(error, self._finish(clustering, call, pushing)) from None

    def _result(
        self, clustering: "Clustering", call: tuple[Any, ...], outcome: int, pushing: bool
    ) -> Changes | None:
        if outcome < 0:
            return None if outcome == REFUSED else self._finish(clustering, call, pushing)
        _, _, code, deletes, _, _, scoring = call
        ids, names = clustering.ids, clustering.ids.names
        if code >= ids.next_id and not names:
            ids.next_id = code + 1
        return PackedChanges(
            self._changes[: outcome * CHANGE_BYTES].tobytes(),
            names and names.decode(self._codes[:outcome]),
            None if deletes else names.decode(code) if names else code,
            self._roles[0] if pushing else None,
            self._scores[0] if scoring else None,
        )

    def _finish(self, clustering: "Clustering", call: tuple[Any, ...], pushing: bool) -> Changes | None:
        """For a step that needs Python on its way, or has more to tell than fits."""
        driver = clustering.driver
        with HeldInterrupt() as interrupt:
            clustering.mid_step = True
            if self._row.phase == NEW and driver.bridge:
                driver.bridge.expect(self._storage.view("place")[None], NO_INTS)
            driver.run(lambda _: self._push_one(*call) != WANTS_ROOM)
            if (outcome := self._push_one(*call)) == IN_LOGS:
                changes: Changes | None = self._from_logs(clustering, call, pushing)
            else:
                changes = self._result(clustering, call, outcome, pushing)
            self._row.phase, clustering.mid_step = NEW, False
        if interrupt.error:
            raise interruption(interrupt.error, changes)
        return changes

    def _from_logs(self, clustering: "Clustering", call: tuple[Any, ...], pushing: bool) -> Changes:
        _, _, code, deletes, _, _, scoring = call
        row_ids = np.empty(0, np.int64) if deletes else clustering.ids.decode(np.array([code]))
        clustering.ids.note(row_ids)
        roles, scores = (self._storage.copy(name, 1) for name in ("roles", "scores"))
        outcome = clustering.driver.outcome(1, roles if pushing else None, scores if scoring else None)
        return clustering.as_changes(outcome, row_ids, NO_FLAGS)

    def answer(self, clustering: "Clustering", question: int, x: Any) -> NDArray[Any] | None:
        with clustering.lock:
            if (
                self._calls_back
                or clustering.mid_step
                or clustering.short_path is not self
                or not self._read(x)
            ):
                return None
            if self._answer_one(*self._addresses, question) != DONE:
                return None
            return self._storage.view("scores" if question == SCORE else "ids").copy()


def only_item(rows: Any) -> Any:
    """Of a plain sequence that has just one; else UNUSABLE."""
    kind = type(rows)
    is_plain = kind is list or (kind is np.ndarray and rows.ndim) or kind is tuple
    return item if is_plain and len(rows) == 1 and (item := rows[0]) is not None else UNUSABLE
