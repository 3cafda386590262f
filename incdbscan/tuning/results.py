"""A suggestion, and the measurements behind it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from incdbscan.engine.arrays import Floats


class Trial(NamedTuple):
    """What one setting makes of a typical window. Only clusters with at least 1% of its points count."""

    eps: float
    k: int  # the `min_samples` in the sample
    clusters: int
    noise: float  # share of the points
    covered: float  # share of the points in the clusters that count
    largest: float  # share of the points in the largest cluster
    score: float  # see `scoring`


class Knee(NamedTuple):
    """Where the sorted k-distances turn upwards."""

    distance: float
    sharpness: float  # 0 for a straight line, 1 for a right angle


class Plateau(NamedTuple):
    """A range of `eps` over which the number of clusters stands still."""

    low: float
    high: float
    score: float  # the highest in the range
    best: Trial  # the one to use


@dataclass(frozen=True)
class Evidence:
    """The measurements. With `thinning` above 1 they are of a sample."""

    window_sizes: tuple[int, ...]
    thinning: float  # a window's points for each one in its sample
    k: int  # the `min_samples` in the sample that was chosen
    k_distances: Floats  # ascending; 0 for a point with `k` copies
    knee: Knee
    knee_by_window: tuple[float, ...]
    trials: tuple[Trial, ...]  # for each `k`, by ascending `eps`
    plateau: Plateau | None  # the winner, if any is convincing
    runners_up: tuple[Plateau, ...]  # at other scales, by ascending `eps`

    def min_samples(self, k: int) -> int:
        """What `k` in the sample stands for. A point counts itself; only its other neighbours are thinned."""
        return round((k - 1) * self.thinning) + 1


@dataclass(frozen=True)
class Suggestion:
    """Settings, with the `clusters` (of at least 1% of the points) and the share of `noise` to expect."""

    eps: float
    min_samples: int
    clusters: int
    noise: float
    reasons: tuple[str, ...] = field(repr=False)
    warnings: tuple[str, ...]
    evidence: Evidence = field(repr=False, compare=False)

    def __str__(self) -> str:
        return "\n".join([*self.reasons, *(f"Warning: {warning}" for warning in self.warnings)])
