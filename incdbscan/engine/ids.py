"""The caller's ids, and the int64 codes by which the engine knows them."""

import numbers
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from incdbscan.engine.arrays import Ints
from incdbscan.engine.inputs import unmasked

Ids = NDArray[Any]  # int64, or objects that are all strings

LARGEST_ID = (1 << 63) - 1
SWEPT_PER_NAME = 4  # so that about a quarter of the remembered names are stale at most
SHORTEST_SWEEP = 64
LONGEST_QUICK_SWEEP = 2048  # then a call takes the general path, which sweeps


def as_ids(ids: Iterable[Any]) -> Ids:
    """A private copy of the ids, which must be all integers or all strings."""
    if isinstance(ids, (str, bytes)) or not hasattr(ids, "__iter__"):
        raise ValueError(f"ids must be a sequence; for the one id {ids!r}, pass [{ids!r}]")
    if hasattr(ids, "__array__"):
        array = unmasked("ids", ids)
        if array.ndim != 1:
            raise ValueError(f"ids must be 1-D, but have shape {array.shape}")
        if array.dtype.kind == "i":
            return array.astype(np.int64)
        ids = array.tolist()
    values = list(ids)
    kinds = set(map(type, values))
    if kinds == {str} or (kinds and all(issubclass(kind, str) for kind in kinds)):
        return np.fromiter(values, object, len(values))
    if kinds != {int} and (bool in kinds or not all(issubclass(kind, numbers.Integral) for kind in kinds)):
        names = ", ".join(sorted(kind.__name__ for kind in kinds))
        raise ValueError(f"ids must be all integers or all strings, but are of type {names}")
    try:
        return np.array(values if kinds == {int} else list(map(int, values)), np.int64)
    except OverflowError:
        raise ValueError("integer ids must fit in int64; pass larger ones as strings") from None


class Names:
    """Codes for string ids. The codes of points that have left are swept up a few at a time, and reused."""

    def __init__(self) -> None:
        self._names: Ids = np.empty(0, object)
        self._held = np.empty(0, bool)
        self._free: list[int] = []
        self._codes: defaultdict[str, int] = defaultdict(self._free.pop)
        self._swept_to = self._sweep_owed = 0

    def encode(self, names: Ids) -> Ints:
        if (short := len(names) - len(self._free)) > 0:
            known, more = len(self._names), max(short, len(self._names) // 4, 8)
            self._names = np.concatenate([self._names, np.empty(more, object)])
            self._held = np.concatenate([self._held, np.zeros(more, bool)])
            self._free.extend(range(known + more - 1, known - 1, -1))
        codes = np.fromiter(map(self._codes.__getitem__, names.tolist()), np.int64, len(names))
        self._names[codes], self._held[codes] = names, True
        self._sweep_owed += SWEPT_PER_NAME * len(names)
        return codes

    def quick_code(self, name: str, deletes: bool) -> int | None:
        if deletes:
            return self._codes.get(name)
        if not self._free or self._sweep_owed > LONGEST_QUICK_SWEEP:
            return None
        code = self._codes[name]
        self._names[code], self._held[code] = name, True
        self._sweep_owed += SWEPT_PER_NAME
        return code

    def look_up(self, names: Ids) -> Ints:
        """An unknown name gets a code that no point has."""
        return np.fromiter(map(self._codes.get, names, repeat(-1)), np.int64, len(names))

    def decode(self, codes: Ints | int) -> Any:
        return self._names[codes]

    def sweep(self, find_points: Callable[[Ints], Ints]) -> None:
        if self._sweep_owed < SHORTEST_SWEEP:
            return
        codes = np.arange(self._swept_to, self._swept_to + min(self._sweep_owed, len(self._names)))
        codes %= len(self._names)
        stale = codes[self._held[codes] & (find_points(codes) < 0)]
        deque(map(self._codes.pop, self._names[stale]), maxlen=0)
        self._names[stale], self._held[stale] = None, False
        self._free.extend(stale.tolist())
        self._swept_to, self._sweep_owed = int(codes[-1]) + 1, 0


class IdSpace:
    """A model's ids are of one kind, which its first point decides."""

    def __init__(self) -> None:
        self.kind: str | None = None
        self.next_id = 0
        self.names: Names | None = None

    def mismatch(self, ids: Ids) -> str | None:
        kind = "strings" if ids.dtype.hasobject else "integers"
        if len(ids) and self.kind not in (None, kind):
            return f"this model's ids are {self.kind}, but these are {kind}"
        return None

    def for_rows(self, ids: Iterable[Any] | None, rows: int) -> Ids:
        """Checked ids for new rows. Nothing changes until `admit`."""
        if ids is not None:
            checked = as_ids(ids)
            if problem := self.mismatch(checked):
                raise ValueError(problem)
            return checked
        if rows and self.names:
            raise ValueError("this model's ids are strings, so each row needs one: pass ids")
        if self.next_id + rows - 1 > LARGEST_ID:
            raise ValueError("no int64 ids are left above the highest one so far: pass ids")
        return np.arange(rows) + self.next_id if rows else np.empty(0, np.int64)

    def admit(self, ids: Ids) -> Ints:
        if not len(ids):
            return np.empty(0, np.int64)
        if not ids.dtype.hasobject:
            self.note(ids)
            return ids
        self.kind, self.names = "strings", self.names or Names()
        return self.names.encode(ids)

    def note(self, ids: Ids) -> None:
        if len(ids) and not ids.dtype.hasobject:
            self.kind, self.next_id = "integers", max(self.next_id, ids.item(ids.argmax()) + 1)

    def quick_code(self, id: Any, deletes: bool) -> int | None:
        """For an id of this model's kind, or for the next integer if it is None."""
        if self.names:
            return self.names.quick_code(id, deletes) if type(id) is str else None
        if type(id) is not int:
            if not (type(id) is np.int64 or (id is None and not deletes)):
                return None
            id = self.next_id if id is None else int(id)
        return id if -LARGEST_ID <= id <= LARGEST_ID else None

    def look_up(self, ids: Ids) -> Ints:
        if problem := self.mismatch(ids):
            raise KeyError(f"unknown id {ids[:1].tolist()[0]!r}: {problem}")
        if self.names:
            return self.names.look_up(ids)
        return ids if self.kind else np.zeros(len(ids), np.int64)

    def decode(self, codes: Ints) -> Ids:
        return self.names.decode(codes) if self.names else codes
