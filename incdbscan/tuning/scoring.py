"""The rule that chooses `eps`: persistence² × share of the points clustered × √entropy of the cluster sizes.

Chance cuts any cluster into pieces at a low `eps`, but such pieces soon merge. So each cluster is followed as
`eps` rises, until it meets another. One that lasts while `eps` grows by the factor LASTING has persistence 1.
The topics of embeddings run into each other one by one. If none lasts, they score share clustered × entropy.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from incdbscan.engine.arrays import Floats, Ints
from incdbscan.tuning.results import Knee, Plateau, Trial

LASTING = 1.4
FEW_POINTS = 10  # A cluster of so few must last twice as long, since chance keeps small groups apart longer.
CLEAR = 0.6  # Two even clusters that last, and hold three quarters of the points, score about this.
STRAY_GROWTH = 0.03  # Clusters that gain less of the points while eps doubles take in only stray ones.
NEARBY = 1.25  # Growth is measured within this factor of eps, to either side.
TIE = 0.97  # Of scores this close, the one with the higher `min_samples` wins, as it owes less to chance.
OTHER_SCALE = 1.5  # A runner-up lies this factor from any better one,
OTHER_SHARE = 0.1  # and has another number of clusters, or so much more or less of the points in them.
RUNNERS_UP = 2  # on each side of the winner
KNEE_SHARE = 0.995  # One wild point would flatten the rest of the curve, and draw the knee to itself.


class Clustering(NamedTuple):
    """One window at one `eps`. `cores` and `sizes` have an entry for each cluster that counts."""

    labels: Ints
    cores: Ints  # the row of one of its cores
    sizes: Ints


def scores(ladder: Sequence[Clustering], step: float, wide: bool = False) -> list[float]:
    """For one window's clusterings at values of `eps` that rise by the factor `step`."""
    lives = list(_lives(ladder))
    ids, sizes = np.concatenate(lives), np.concatenate([each.sizes for each in ladder])
    last_sizes = np.zeros(ids.max(initial=-1) + 1)
    np.maximum.at(last_sizes, ids, sizes)
    # A step counts by the share of its last size that the cluster has reached.
    lengths = np.bincount(ids, sizes) / last_sizes * math.log(step, LASTING)
    persistence = np.minimum(lengths / (1 + FEW_POINTS / last_sizes), 1)
    found = [_score(each, persistence[life]) for each, life in zip(ladder, lives, strict=True)]
    if wide and max(found) < CLEAR:
        return [_covered(each) * _entropy(each.sizes) for each in ladder]
    return found


def _lives(ladder: Sequence[Clustering]) -> Iterator[Ints]:
    """An id for each cluster, which it keeps from step to step until it merges with another that counts."""
    fresh, ids, cores = itertools.count(), np.empty(0, np.int64), np.empty(0, np.int64)
    for labels, next_cores, _ in ladder:
        parts = (ids[labels[cores] == label] for label in labels[next_cores])
        ids = np.array([part[0] if len(part) == 1 else next(fresh) for part in parts], np.int64)
        cores = next_cores
        yield ids


def _score(clustering: Clustering, persistence: Floats) -> float:
    lasting = float(persistence.mean()) if len(persistence) else 0.0
    return lasting**2 * _covered(clustering) * math.sqrt(_entropy(clustering.sizes))


def _covered(clustering: Clustering) -> float:
    return int(clustering.sizes.sum()) / len(clustering.labels)


def _entropy(sizes: Ints) -> float:
    return float(np.sum(sizes / sizes.sum() * np.log(sizes.sum() / sizes)))


def plateaus(trials: Sequence[Trial], knee: float) -> Iterator[Plateau]:
    """For one `k`. The best trial is the nearest to the knee of those where the clusters grow least."""
    for clusters, group in itertools.groupby(trials, lambda trial: trial.clusters):
        if clusters < 2:
            continue
        run = list(group)
        growths = [_growth(trial, run) for trial in run]
        filled = (
            trial
            for trial, growth in zip(run, growths, strict=True)
            if growth <= max(STRAY_GROWTH, min(growths))
        )
        best = min(filled, key=lambda trial: abs(math.log(trial.eps / knee)))
        yield Plateau(run[0].eps, run[-1].eps, max(trial.score for trial in run), best)


def _growth(trial: Trial, run: Sequence[Trial]) -> float:
    """The share of the points that the clusters gain around this trial, for each doubling of `eps`."""
    at = run.index(trial)
    near = [other for other in run if 1 / NEARBY <= other.eps / trial.eps <= NEARBY]
    first, last = min(near[0], run[max(at - 1, 0)]), max(near[-1], run[min(at + 1, len(run) - 1)])
    return (last.covered - first.covered) / math.log2(last.eps / first.eps) if last.eps > first.eps else 0.0


def ranked(found: Sequence[Plateau]) -> list[Plateau]:
    """The best at each scale, from the winner down."""
    chosen: list[Plateau] = []
    highest_k = max((plateau.best.k for plateau in found), default=0)
    for plateau in sorted(found, key=lambda each: -each.score * (1 if each.best.k == highest_k else TIE)):
        if all(_differ(plateau.best, other.best) for other in chosen):
            chosen.append(plateau)
    return chosen


def _differ(one: Trial, other: Trial) -> bool:
    alike = one.clusters == other.clusters and abs(one.covered - other.covered) < OTHER_SHARE
    return not alike and abs(math.log(one.eps / other.eps, OTHER_SCALE)) >= 1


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
