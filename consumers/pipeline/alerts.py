"""Which steps deserve a person's attention."""

from dataclasses import replace

import numpy as np

import incdbscan
from consumers.pipeline.columns import Alerts, ClusterChanges, PointChanges, Steps
from consumers.pipeline.episodes import follow_episodes
from consumers.pipeline.events import Ints
from consumers.pipeline.groups import Groups
from consumers.pipeline.ledger import Counters
from consumers.pipeline.settings import Settings

Suspect = tuple[str, str | int]  # a key and an id


class Alerter:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # The points that raised an alert and are still noise. A dict keeps them in order, for the snapshot.
        self.suspects: dict[Suspect, None] = {}

    def raise_alerts(
        self,
        groups: Groups,
        counters: Counters,
        steps: Steps,
        clocks: Ints,
        points: PointChanges,
        clusters: ClusterChanges,
    ) -> dict[str, Alerts]:
        """The alerts of each kind, in the order of ALERT_KINDS. The episodes in `counters` are updated."""
        strong = steps.scores >= self._settings.min_score
        at = np.flatnonzero(steps.warm & (steps.roles == incdbscan.Role.NOISE) & strong)
        noise = Alerts(at, ids=steps.ids[at], scores=steps.scores[at])
        born = clusters.take(
            (clusters.kinds == incdbscan.EVENT_KINDS.index("born")) & steps.warm[clusters.at]
        )
        closed, opened = follow_episodes(
            self._settings.episode_gap, groups, counters, steps, clocks, at, born.at
        )
        if steps.times is None:
            closed = replace(closed, first_times=None, last_times=None)
        joined = points.take(self._joined(groups, steps, at, points))
        return {
            "episode_closed": closed,
            "episode_opened": opened,
            "noise": noise,
            "new_cluster": Alerts(born.at, labels=born.labels, sizes=born.sizes),
            "retracted": Alerts(joined.at, ids=joined.ids, labels=joined.labels),
        }

    def _joined(self, groups: Groups, steps: Steps, alerted: Ints, points: PointChanges) -> Ints:
        """The changes in which a suspect joins a cluster. Suspects are added and dropped on the way."""
        if self._settings.baseline is not None:
            return alerted[:0]  # A frozen model never changes its mind.
        leaving = np.flatnonzero(points.old_roles == incdbscan.Role.NOISE)
        at = np.concatenate([alerted, points.at[leaving]])
        order = np.argsort(at, kind="stable")
        keys = np.array(groups.keys, object)[groups.codes[at[order]]]
        ids = np.concatenate([steps.ids[alerted], points.ids[leaving]])[order]
        changes = np.concatenate([np.full(len(alerted), -1), leaving])[order]
        suspects, cleared = self.suspects, []
        for suspect, change in zip(
            zip(keys.tolist(), ids.tolist(), strict=True), changes.tolist(), strict=True
        ):
            if change < 0:
                suspects[suspect] = None
            elif suspect in suspects:
                del suspects[suspect]
                cleared.append(change)
        rows = np.array(cleared, np.int64)
        return rows[points.labels[rows] >= 0]
