"""The one pipeline behind replay, backtest and the service."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

import incdbscan
from consumers.pipeline.baseline import Baseline
from consumers.pipeline.columns import ROLES, Steps
from consumers.pipeline.encoding import TEXT, words
from consumers.pipeline.events import Events, Mask, Rejection, renumbered
from consumers.pipeline.features import Scaling
from consumers.pipeline.groups import NO_KEY
from consumers.pipeline.holding import Holding
from consumers.pipeline.ledger import NO_TIME, counters_type
from consumers.pipeline.records import FIELD_TYPES, Records
from consumers.pipeline.screening import screen
from consumers.pipeline.settings import Settings
from consumers.pipeline.snapshot import Snapshot
from consumers.pipeline.stats import Stats
from consumers.pipeline.stepper import Stepper
from consumers.pipeline.windows import Windows


class Outcome(NamedTuple):
    accepted: Mask  # over the batch that came in; a held event is accepted
    rejected: list[Rejection]  # by row
    records: Records

    @property
    def steps(self) -> Steps:
        """The events applied by this call. Held events come out in a later one."""
        return self.records.steps


class View(NamedTuple):
    """One key's clustering, to be read and not changed."""

    model: "incdbscan.IncrementalDBSCAN | None"  # None while it has no points
    steps: int
    clock: np.datetime64 | None
    divisors: tuple[float, ...] | None
    first_label: int  # records add this to the model's labels, noise apart


def preload() -> None:
    """Do now what would otherwise hold up the first batch."""
    incdbscan.precompile()
    pa.array([])  # Arrow imports pandas, where it is installed, on its first conversion.


class Pipeline:
    """Turns batches of events into records.

    The records depend on the sequence of accepted events alone: not on how it is cut into batches, nor on
    a snapshot and restore, nor on the rejected events in between. After an exception, start from a snapshot.
    """

    def __init__(self, settings: Settings, score_all: bool = False) -> None:
        self.settings = settings
        self.stats = Stats()
        self._scaling = Scaling(settings)
        self._windows = Windows(settings, score_all)
        self._baseline = None
        if settings.baseline is not None:
            self._baseline = Baseline(settings.baseline, self._scaling, score_all)
        self._holding = Holding(settings, self._scaling)
        self._stepper = Stepper(settings, self._scaling, self._baseline or self._windows)

    def process(self, events: Events, now: np.datetime64 | None = None) -> Outcome:
        """Apply a batch. Events too far ahead of `now`, the wall clock in UTC, are refused if it is given."""
        rejected = screen(events, self.settings, now)
        if self._baseline is not None:
            others, kept = events.without(rejected)
            rejected += renumbered(self._baseline.strangers(others), np.flatnonzero(kept))
        screened, accepted = events.without(rejected)
        admitted = self._holding.admit(screened)
        records, refused = self._apply(admitted.events)
        rejected += renumbered(
            admitted.rejected + renumbered(refused, admitted.rows), np.flatnonzero(accepted)
        )
        accepted[[rejection.row for rejection in rejected]] = False
        return Outcome(accepted, sorted(rejected), records)

    def finish(self) -> Outcome:
        """At the end of a replay: fit the scale on the events that are still held, and apply them."""
        records, _ = self._apply(self._holding.release_all())
        return Outcome(np.ones(0, np.bool_), [], records)

    def divisors(self, key: str | None = None) -> tuple[float, ...] | None:
        """What each feature is divided by; None without --scale, or until it is fitted."""
        divisors = self._scaling.of(key or NO_KEY)
        return None if divisors is None or self.settings.scale is None else tuple(divisors.tolist())

    def clusterings(self) -> dict[str | None, View]:
        """Every key that has had an event, by name. Without --key the one clustering is under None."""
        keys = sorted({*self._stepper.ledger.keys(), *self._holding.keys()})
        counters = self._stepper.ledger.read(keys)[["steps", "clock", "first_label"]].tolist()
        windows = self._windows.by_key
        return {
            key or None: View(
                windows[key].model if key in windows else None,
                steps,
                None if clock == NO_TIME else np.datetime64(clock, "us"),
                self.divisors(key),
                first_label,
            )
            for key, (steps, clock, first_label) in zip(keys, counters, strict=True)
        }

    def final(self) -> pa.Table:
        """The live points' `id`, `label` and `role` in order of arrival; with --key, key by key."""
        schema = pa.schema({name: FIELD_TYPES[name] for name in ("key", "id", "label", "role")})
        views = self.clusterings().items()
        batches = [_live_points(key, view.model, view.first_label) for key, view in views if view.model]
        table = pa.Table.from_batches([batch.cast(schema) for batch in batches], schema)
        return table if self.settings.key else table.drop_columns("key")

    def snapshot(self) -> bytes:
        """Everything that the pipeline remembers."""
        keys = self._stepper.ledger.keys()
        return Snapshot(
            settings=self.settings.identity(),
            stats=self.stats,
            keys=keys,
            counters=self._stepper.ledger.read(keys).tobytes(),
            windows={key: window.to_bytes() for key, window in self._windows.by_key.items()},
            suspects=list(self._stepper.alerter.suspects),
            divisors={key: divisors.tolist() for key, divisors in self._scaling.fitted.items()},
            held=self._holding.events().to_bytes(),
        ).to_bytes()

    @classmethod
    def restore(cls, data: bytes, settings: Settings) -> Self:
        """Go on from a snapshot. Raises InputError if it is damaged, or was made with other settings."""
        saved = Snapshot.from_bytes(data)
        saved.require_settings(settings.identity())
        pipeline = cls(settings)
        pipeline.stats = saved.stats
        pipeline._stepper.ledger.write(saved.keys, np.frombuffer(saved.counters, counters_type(settings)))
        pipeline._windows.by_key = saved.load_windows()
        pipeline._stepper.alerter.suspects = dict.fromkeys(saved.suspects)
        pipeline._scaling.fitted = {key: np.array(divisors) for key, divisors in saved.divisors.items()}
        pipeline._holding.admit(Events.from_bytes(saved.held))
        return pipeline

    def _apply(self, events: Events) -> tuple[Records, list[Rejection]]:
        records, rejected = self._stepper.apply(events)
        self.stats.add(records)
        self.stats.held, self.stats.keys = self._holding.count, len(self._stepper.ledger)
        return records, rejected


def _live_points(key: str | None, model: "incdbscan.IncrementalDBSCAN", first_label: int) -> pa.RecordBatch:
    labels = model.labels()
    return pa.record_batch(
        {
            "key": pa.repeat(pa.scalar(key, TEXT), len(model)),
            "id": pa.array(model.ids),
            "label": np.where(labels < 0, labels, labels + first_label),
            "role": words(model.roles(), ROLES),
        }
    )
