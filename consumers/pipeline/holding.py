"""Holding a key's first events back until there are enough of them to fit its scale."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from consumers.pipeline.events import Events, Ints, Mask, Rejection, renumbered
from consumers.pipeline.features import Scaling
from consumers.pipeline.groups import NO_ROW, Groups, group
from consumers.pipeline.settings import Settings
from consumers.pipeline.stepper import Stepper
from consumers.pipeline.windows import Windows


class Admitted(NamedTuple):
    events: Events  # ready to be applied, in this order
    rows: Ints  # their rows in the batch that came in; NO_ROW for those that were held
    rejected: list[Rejection]


class Holding:
    """A key's held events come out together, in the place of the event that completes them."""

    def __init__(self, settings: Settings, scaling: Scaling) -> None:
        self._settings, self._scaling = settings, scaling
        self._held: defaultdict[str, list[tuple[Events, slice]]] = defaultdict(list)
        self._counts: Counter[str] = Counter()
        self.count = 0
        # A late event or a bad delete is refused as it arrives, not when it is let go. Neither depends on
        # where the points lie, so a rehearsal with all points in one place finds them.
        flat = replace(
            settings, features=("x",), metric="euclidean", p=None, scale=None, lags=1, min_samples=1
        )
        self._stage = Windows(flat)
        self._rehearsal = Stepper(flat, Scaling(flat), self._stage)

    def admit(self, events: Events) -> Admitted:
        rows = np.arange(len(events))
        if self._scaling.common is not None:
            return Admitted(events, rows, [])
        groups, order = group(events)
        waiting = np.empty(len(events), np.bool_)
        waiting[order] = np.array([key not in self._scaling.fitted for key in groups.keys], np.bool_)[
            groups.codes
        ]
        if not waiting.any():
            return Admitted(events, rows, [])

        rejected = renumbered(self._rehearse(events.take(waiting)), rows[waiting])
        good = (waiting & events.without(rejected)[1])[order]
        completed = self._hold(events, groups.keep(good), order[good])
        ends = np.array([completed.get(key, len(events)) for key in groups.keys])
        waiting[order] &= order <= ends[groups.codes]
        rejected = [rejection for rejection in rejected if waiting[rejection.row]]
        return Admitted(*self._merge(events, ~waiting, completed), rejected)

    def release_all(self) -> Events:
        """Fit each key on what it has. The keys follow each other in the order of their names."""
        return Events.concat([Events.none(self._settings.fields), *map(self._release, sorted(self._held))])

    def events(self) -> Events:
        """All that is held. Admitting it to a new `Holding` gives the same state."""
        return Events.concat([Events.none(self._settings.fields), *map(self._events_of, sorted(self._held))])

    def keys(self) -> list[str]:
        return list(self._held)

    def _rehearse(self, events: Events) -> list[Rejection]:
        return self._rehearsal.apply(replace(events, points=np.zeros((len(events), 1))))[1]

    def _hold(self, events: Events, groups: Groups, rows: Ints) -> dict[str, int]:
        """Hold as many of the rows as each key has room for. Returns the row that fills each full key."""
        room = self._settings.scale_events - np.array([self._counts[key] for key in groups.keys])
        fits = groups.rank() < room[groups.codes]
        groups, rows = groups.keep(fits), rows[fits]
        held, completed = replace(events, extra={}).take(rows), {}
        self.count += len(rows)
        for key, start, end in zip(groups.keys, groups.starts.tolist(), groups.ends.tolist(), strict=True):
            if start < end:
                self._held[key].append((held, slice(start, end)))
                self._counts[key] += end - start
                if self._counts[key] == self._settings.scale_events:
                    completed[key] = int(rows[end - 1])
        return completed

    def _merge(self, events: Events, passing: Mask, completed: dict[str, int]) -> tuple[Events, Ints]:
        rows = np.flatnonzero(passing)
        released = [self._release(key) for key in completed]
        places = np.repeat(np.array(list(completed.values()), np.int64), list(map(len, released)))
        order = np.argsort(np.concatenate([rows, places]), kind="stable")
        merged = Events.concat([replace(events, extra={}).take(rows), *released])
        return merged.take(order), np.concatenate([rows, np.full(len(places), NO_ROW)])[order]

    def _release(self, key: str) -> Events:
        events = self._events_of(key)
        self._scaling.fit(key, events.points[~events.delete_mask])
        self.count -= self._counts.pop(key)
        del self._held[key]
        self._stage.by_key.pop(key, None)
        return events

    def _events_of(self, key: str) -> Events:
        return Events.concat([events.take(rows) for events, rows in self._held[key]])
