"""Running totals over all keys."""

from dataclasses import dataclass, field

import numpy as np

import incdbscan
from consumers.pipeline.columns import ALERT_KINDS
from consumers.pipeline.records import Records


@dataclass
class Stats:
    steps: int = 0
    warm_steps: int = 0  # those after the warm-up
    held: int = 0  # events that wait for their key's scale
    keys: int = 0  # that have had a step
    points: int = 0  # live
    noise: int = 0  # live
    born: int = 0
    split: int = 0
    merged: int = 0
    died: int = 0
    alerts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(ALERT_KINDS, 0))

    @property
    def clusters(self) -> int:
        return self.born + self.split - self.merged - self.died

    def add(self, records: Records) -> None:
        roles, old_roles = records.points.roles, records.points.old_roles
        self.steps += len(records.steps)
        self.warm_steps += int(np.count_nonzero(records.steps.warm))
        self.points += int(np.count_nonzero(roles)) - int(np.count_nonzero(old_roles))
        noise = incdbscan.Role.NOISE.value
        self.noise += int(np.count_nonzero(roles == noise)) - int(np.count_nonzero(old_roles == noise))
        for kind, count in zip(incdbscan.EVENT_KINDS, np.bincount(records.clusters.kinds), strict=False):
            setattr(self, kind, getattr(self, kind) + int(count))
        for kind, alerts in records.alerts.items():
            self.alerts[kind] += len(alerts)
