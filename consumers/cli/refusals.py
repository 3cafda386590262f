"""The events of a history that are refused, and what to say about them."""

from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import closing

import numpy as np

from consumers.cli.history import History, Origin
from consumers.cli.progress import progress
from consumers.errors import InputError
from consumers.formats.source import SKIP_ADVICE
from consumers.pipeline import Events, Outcome, Rejection, Settings
from consumers.pipeline.screening import screen

FAULTS = {
    "invalid": "unusable events",
    "future": "events dated in the future",
    "late": "late events",
    "unknown_id": "deletes of an id that is not live",
}
# Whether an event is late, or its id still live, depends on the window. That is no fault of the row.
BAD_ROWS = ("invalid", "future")


class Refusals:
    """Counts the events that the pipeline refuses. A file's bad row stops the run, unless told to skip it."""

    def __init__(self, past: History, source: Origin) -> None:
        self._past, self._name = past, source.name
        self._strict = source.file is not None and not source.file.skip_bad_rows
        self._counts: Counter[str] = Counter()
        self._first: dict[str, Rejection] = {}

    def observe(self, outcome: Outcome) -> None:
        self._count(outcome.rejected)

    def usable(self, settings: Settings) -> Generator[Events, None, None]:
        """The history without the events that are wrong in themselves, for use outside a pipeline."""
        with closing(progress(self._past)) as batches:
            for events in batches:
                rejected = sorted(screen(events, settings, np.datetime64("now")))
                self._count(rejected)
                yield events.without(rejected)[0]

    def require_events(self, accepted: int) -> None:
        if not accepted:
            raise InputError("; ".join([f"{self._name} has no usable events", *self.lines()]))

    def lines(self) -> list[str]:
        unread = [f"Skipped unreadable rows: {self._past.skipped:,}"] if self._past.skipped else []
        return unread + [
            f"Skipped {FAULTS[kind]}: {count:,}, first at {self._describe(self._first[kind])}"
            for kind, count in self._counts.items()
        ]

    def _count(self, rejected: Sequence[Rejection]) -> None:
        for rejection in rejected:
            if self._strict and rejection.kind in BAD_ROWS:
                raise InputError(self._describe(rejection) + SKIP_ADVICE)
            self._counts[rejection.kind] += 1
            self._first.setdefault(rejection.kind, rejection)

    def _describe(self, rejection: Rejection) -> str:
        return f"{self._past.place(rejection.position)}: {rejection.reason}"
