"""Running totals over all of a stream's keys."""

from dataclasses import dataclass
from typing import Self

from incdbscan.engine.changes import EVENT_KINDS
from incdbscan.stream.shapes import ALERT_KINDS, PAGE_KINDS, RECORD_KINDS
from incdbscan.stream.stepper import Stepper


@dataclass(frozen=True)
class Stats:
    steps: int
    warm_steps: int  # those after the warm-up
    held: int  # events that wait for their key's scale
    keys: int  # that have had a step
    points: int  # live
    noise: int  # live
    born: int
    split: int
    merged: int
    died: int
    alerts: dict[str, int]  # by kind
    repeats: int = 0  # events that equalled their live point
    doubted: int = 0  # events that wait, or are behind one that waits, for its time to be supported

    @property
    def clusters(self) -> int:
        return self.born + self.split - self.merged - self.died

    @property
    def pages(self) -> int:
        return sum(self.alerts[kind] for kind in PAGE_KINDS)

    @classmethod
    def of(cls, stepper: Stepper) -> Self:
        totals, held = stepper.state.totals, stepper.state.held_pool
        counts = dict(zip(RECORD_KINDS, stepper.storage.view("totals.records").tolist(), strict=True))
        return cls(
            *(totals.steps, totals.warm_steps, held.used - held.returned.size, totals.keys, totals.points),
            noise=stepper.driver.engine.noise_count,
            **{kind: counts[kind] for kind in EVENT_KINDS},
            alerts={kind: counts[kind] for kind in ALERT_KINDS},
            repeats=stepper.repeats,
            doubted=len(stepper.doubted or ()),
        )

    def restore(self, stepper: Stepper) -> None:
        totals, counts = stepper.state.totals, vars(self) | self.alerts
        totals.steps = self.steps
        totals.warm_steps = self.warm_steps
        totals.keys = self.keys
        totals.points = self.points
        stepper.repeats = self.repeats
        stepper.storage.view("totals.records")[:] = [counts.get(kind, 0) for kind in RECORD_KINDS]
