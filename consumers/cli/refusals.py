"""The events of a history that are refused, and what to say about them."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing

from consumers.cli.history import History, Origin
from consumers.cli.progress import progress
from consumers.errors import with_flags
from consumers.event_file import SKIP_ADVICE
from incdbscan import InputError, Records
from incdbscan.stream import Events, Refusal, Settings, validate

FAULTS = {
    "invalid": "unusable events",
    "future": "events dated in the future",
    "late": "late events",
    "unknown_id": "deletes of an id that is not live",
}
# Whether an event is late, or its id still live, depends on the window. That is no fault of the row.
BAD_ROWS = ("invalid", "future")


class Refusals:
    """Counts the events that a stream refuses. A file's bad row stops the run, unless told to skip it."""

    def __init__(self, past: History, source: Origin) -> None:
        self._past, self._name = past, source.name
        self._strict = source.file is not None and not source.file.skip_bad_rows
        self._counts: Counter[str] = Counter()
        self._first: dict[str, Refusal] = {}

    def observing(self, replay: Iterable[Records]) -> Iterator[Records]:
        for records in replay:
            self._count(records.refused)
            yield records

    def usable(self, settings: Settings) -> Generator[Events, None, None]:
        """The history without the events that are wrong in themselves, for use outside a stream."""
        with closing(progress(self._past)) as batches:
            for events in batches:
                refused = validate(events, settings)
                self._count(refused)
                yield events.without(refused)

    def require_events(self, accepted: int) -> None:
        if not accepted:
            raise InputError("; ".join([f"{self._name} has no usable events", *self.lines()]))

    def lines(self) -> list[str]:
        unread = (
            [f"Skipped unreadable rows: {self._past.reader.skipped:,}"] if self._past.reader.skipped else []
        )
        return unread + [
            f"Skipped {FAULTS[kind]}: {count:,}, first at {self._describe(self._first[kind])}"
            for kind, count in self._counts.items()
        ]

    def _count(self, refused: Sequence[Refusal]) -> None:
        for refusal in refused:
            if self._strict and refusal.kind in BAD_ROWS:
                raise InputError(self._describe(refusal) + SKIP_ADVICE)
            self._counts[refusal.kind] += 1
            self._first.setdefault(refusal.kind, refusal)

    def _describe(self, refusal: Refusal) -> str:
        return f"{self._past.reader.place(refusal.row)}: {with_flags(refusal.reason)}"
