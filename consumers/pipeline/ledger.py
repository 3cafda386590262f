"""The counters of every key: all that is left of one whose points are gone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from consumers.pipeline.settings import Settings

NO_TIME = np.iinfo(np.int64).min  # NaT, as microseconds

Counters = NDArray[Any]  # a row for each key, of `counters_type`

# A snapshot stores these bytes as they are: a change here needs a new snapshot version.
EPISODE = np.dtype(
    [
        ("number", "<i8"),
        ("alerts", "<i8"),
        ("score", "<f8"),  # the highest; NaN if no alert had one
        ("first_step", "<i8"),
        ("last_step", "<i8"),
        ("first_time", "<i8"),
        ("last_time", "<i8"),
    ]
)


def counters_type(settings: Settings) -> np.dtype[Any]:
    return np.dtype(
        [
            ("steps", "<i8"),
            ("first_time", "<i8"),
            ("clock", "<i8"),  # the greatest time seen
            ("first_label", "<i8"),  # what the present model's label 0 is called outside
            ("next_label", "<i8"),
            ("episodes", "<i8"),
            ("in_episode", "?"),
            ("last_alert", "<i8"),  # a step or a clock, whichever the episode gap is measured in
            ("episode", EPISODE),
            ("recent", "<f8", (settings.lags - 1, len(settings.features))),  # oldest first
        ]
    )


class Ledger:
    """One table for all keys. Row 0 stays blank, and stands for any key not seen yet."""

    def __init__(self, settings: Settings) -> None:
        self._rows: dict[str, int] = {}
        self._table = np.zeros(1, counters_type(settings))
        self._table["first_time"] = self._table["clock"] = NO_TIME

    def __len__(self) -> int:
        return len(self._rows)

    def keys(self) -> list[str]:
        return list(self._rows)

    def read(self, keys: list[str]) -> Counters:
        """A copy of the keys' counters."""
        return self._table.take([self._rows.get(key, 0) for key in keys])

    def write(self, keys: list[str], counters: Counters) -> None:
        """Store the counters. A key that has had no step leaves no trace."""
        used = np.flatnonzero(counters["steps"])
        rows = [self._rows.setdefault(keys[index], len(self._rows) + 1) for index in used.tolist()]
        if len(self._rows) >= len(self._table):
            self._table = np.resize(self._table, 2 * len(self._rows))
        self._table[rows] = counters[used]
