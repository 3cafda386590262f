"""The rule that chooses `eps`: persistence² × share of the points clustered × √entropy of the cluster sizes.

Chance cuts any cluster into pieces at a low `eps`, but such pieces soon merge. So each cluster is followed as
`eps` rises, until it meets another. One that lasts while `eps` grows by the factor LASTING has persistence 1.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from incdbscan.engine.arrays import Floats, Ints
from incdbscan.tuning.results import Knee, Plateau, Trial

LASTING = 1.4
STRAY_GROWTH = 0.03  # Clusters that gain less of the points while eps doubles take in only stray ones.
TIE = 0.97  # Of scores this close, the one with the higher `min_samples` wins, as it owes less to chance.
OTHER_SCALE = 1.5
RUNNERS_UP = 2  # on each side of the winner
KNEE_SHARE = 0.995  # One wild point would flatten the rest of the curve, and draw the knee to itself.


class Clustering(NamedTuple):
    """One window at one `eps`. `cores` and `sizes` have an entry for each cluster that counts."""

    labels: Ints
    cores: Ints  # the row of one of its cores
    sizes: Ints


def scores(ladder: Sequence[Clustering], step: float) -> list[float]:
    """For one window's clusterings at values of `eps` that rise by the factor `step`."""
    lives = list(_lives(ladder))
    ids, sizes = np.concatenate(lives), np.concatenate([each.sizes for each in ladder])
    last_sizes = np.zeros(ids.max(initial=-1) + 1)
    np.maximum.at(last_sizes, ids, sizes)
    # A step counts by the share of its last size that the cluster has reached.
    persistence = np.minimum(np.bincount(ids, sizes) / last_sizes * math.log(step, LASTING), 1)
    return [_score(each, persistence[life]) for each, life in zip(ladder, lives, strict=True)]


def _lives(ladder: Sequence[Clustering]) -> Iterator[Ints]:
    """An id for each cluster, which it keeps from step to step until it merges with another that counts."""
    fresh, ids, cores = itertools.count(), np.empty(0, np.int64), np.empty(0, np.int64)
    for labels, next_cores, _ in ladder:
        parts = (ids[labels[cores] == label] for label in labels[next_cores])
        ids = np.array([part[0] if len(part) == 1 else next(fresh) for part in parts], np.int64)
        cores = next_cores
        yield ids


def _score(clustering: Clustering, persistence: Floats) -> float:
    if len(persistence) < 2:
        return 0.0
    clustered = clustering.sizes.sum()
    entropy = -np.sum(clustering.sizes / clustered * np.log(clustering.sizes / clustered))
    return float(persistence.mean() ** 2 * clustered / len(clustering.labels) * math.sqrt(entropy))


def plateaus(trials: Sequence[Trial], knee: float) -> Iterator[Plateau]:
    """For one `k`. The best trial is the nearest to the knee of those whose clusters have filled out."""
    for _, group in itertools.groupby(trials, lambda trial: trial.clusters):
        run = list(group)
        filled = next(at for at in range(len(run)) if not _still_grows(run[at], run[at:]))
        best = min(run[filled:], key=lambda trial: abs(math.log(trial.eps / knee)))
        yield Plateau(run[0].eps, run[-1].eps, max(trial.score for trial in run), best)


def _still_grows(trial: Trial, later: Sequence[Trial]) -> bool:
    near = (other for other in later if other.eps <= OTHER_SCALE * trial.eps)
    return any(
        other.covered - trial.covered > STRAY_GROWTH * math.log2(other.eps / trial.eps) for other in near
    )


def ranked(found: Sequence[Plateau]) -> list[Plateau]:
    """The best at each scale, from the winner down."""
    chosen: list[Plateau] = []
    highest_k = max((plateau.best.k for plateau in found), default=0)
    for plateau in sorted(found, key=lambda each: -each.score * (1 if each.best.k == highest_k else TIE)):
        if all(_differ(plateau.best, other.best) for other in chosen):
            chosen.append(plateau)
    return chosen


def _differ(one: Trial, other: Trial) -> bool:
    return one.clusters != other.clusters and abs(math.log(one.eps / other.eps, OTHER_SCALE)) >= 1


def runners_up(ranking: Sequence[Plateau], eps: float) -> tuple[Plateau, ...]:
    finer = [plateau for plateau in ranking if plateau.best.eps < eps][:RUNNERS_UP]
    coarser = [plateau for plateau in ranking if plateau.best.eps > eps][:RUNNERS_UP]
    return tuple(sorted(finer + coarser, key=lambda plateau: plateau.best.eps))


def find_knee(ascending: Floats) -> Knee:
    """The point of the curve that lies furthest below the straight line between its ends."""
    curve = ascending[: math.ceil(len(ascending) * KNEE_SHARE)]
    rise = curve[-1] - curve[0]
    if not rise:
        return Knee(float(curve[0]), 0.0)
    sag = np.linspace(0, 1, len(curve)) - (curve - curve[0]) / rise
    deepest = sag.argmax()
    return Knee(float(curve[deepest]), float(sag[deepest]))
