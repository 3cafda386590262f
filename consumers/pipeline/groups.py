"""Running figures for many keys at once, so that a batch costs the same however many keys it has."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from consumers.pipeline.events import Events, Ints, Mask

NO_KEY = ""
NO_ROW = -1

Column = NDArray[Any]


class Groups:
    """Rows sorted by key. Group `g` has the key `keys[g]` and the rows `starts[g]:ends[g]`, maybe none.

    A `carried` argument has a value for each group: the one that stood before the group's first row.
    """

    def __init__(self, keys: list[str], codes: Ints) -> None:
        self.keys = keys
        self.codes = codes  # each row's group
        bounds = np.searchsorted(codes, np.arange(len(keys) + 1))
        self.starts, self.ends = bounds[:-1], bounds[1:]
        self.filled = self.starts < self.ends

    def keep(self, rows: Mask) -> "Groups":
        return Groups(self.keys, self.codes[rows])

    def rank(self) -> Ints:
        """Each row's number within its group."""
        return np.arange(len(self.codes)) - self.starts[self.codes]

    def last(self, values: Column, carried: Column) -> Column:
        """Each group's last value."""
        last = carried.copy()
        last[self.filled] = values[self.ends[self.filled] - 1]
        return last

    def previous(self, values: Column, carried: Column) -> Column:
        """For each row, the value in the row before."""
        previous = np.empty_like(values)
        previous[1:] = values[:-1]
        previous[self.starts[self.filled]] = carried[self.filled]
        return previous

    def fill(self, values: Column, where: Mask, carried: Column) -> Column:
        """For each row, the value in the latest row up to it that is under the mask."""
        latest = np.maximum.accumulate(np.where(where, np.arange(len(where)), NO_ROW))
        return np.where(latest >= self.starts[self.codes], values[latest], carried[self.codes])

    def running_max(self, values: Ints, carried: Ints) -> Ints:
        highest: Ints
        if len(self.keys) == 1:
            highest = np.maximum.accumulate(values)
        else:
            # Ranks, unlike the values, can be lifted above those of all earlier groups without overflow.
            distinct, ranks = np.unique(values, return_inverse=True)
            lift = self.codes * len(distinct)
            highest = distinct[np.maximum.accumulate(ranks + lift) - lift]
        return np.maximum(highest, carried[self.codes], out=highest)


def group(events: Events) -> tuple[Groups, Ints]:
    """The events' groups, and the order of rows that they assume."""
    if events.keys is None:
        keys = [NO_KEY] if len(events) else []
        return Groups(keys, np.zeros(len(events), np.int64)), np.arange(len(events))
    encoded = events.keys.dictionary_encode()
    codes = encoded.indices.to_numpy().astype(np.int64)
    order = np.argsort(codes, kind="stable")
    return Groups(encoded.dictionary.to_pylist(), codes[order]), order
