"""A suggestion, and the measurements behind it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from incdbscan.engine.arrays import Floats, Ints


class Trial(NamedTuple):
    """What one `eps` makes of a typical window. Only clusters with over 1% of its points count."""

    eps: float
    clusters: int
    noise: float  # share of the points
    covered: float  # share of the points in the clusters that count
    variety: float  # their effective number: 2 for two equal clusters, near 1 if one dwarfs the rest


class Knee(NamedTuple):
    """Where the sorted k-distances turn upwards."""

    distance: float
    sharpness: float  # 0 for a straight line, 1 for a right angle


class Histogram(NamedTuple):
    """How many points have each number of neighbours within `eps`."""

    eps: float
    edges: Ints  # bin i holds the counts from edges[i] to edges[i + 1] - 1
    heights: Ints
    valley: int | None  # the count that parts stray points from the rest


class Plateau(NamedTuple):
    """A range of `eps` over which the number of clusters stands still."""

    low: float
    high: float
    best: Trial  # the one nearest to the knee
    merit: float


@dataclass(frozen=True)
class Evidence:
    """The measurements. With `thinning` above 1 they are of a sample, and so are the neighbour counts."""

    window_sizes: tuple[int, ...]
    thinning: float  # a window's points for each one in its sample
    k: int  # the `min_samples` that the samples were clustered with
    k_distances: Floats  # ascending; 0 for a point with `k` copies
    knee: Knee
    knee_by_window: tuple[float, ...]
    histogram: Histogram
    trials: tuple[Trial, ...]  # by ascending `eps`
    plateau: Plateau | None

    @property
    def clarity(self) -> float:
        """For choosing between two views of the same points: 0 with no plateau, about 1 for a clear one."""
        return self.plateau.merit if self.plateau else 0.0


@dataclass(frozen=True)
class Suggestion:
    """Settings, with the `clusters` (of over 1% of the points) and the share of `noise` to expect."""

    eps: float
    min_samples: int
    clusters: int
    noise: float
    reasons: tuple[str, ...] = field(repr=False)
    warnings: tuple[str, ...]
    evidence: Evidence = field(repr=False, compare=False)

    def __str__(self) -> str:
        return "\n".join([*self.reasons, *(f"Warning: {warning}" for warning in self.warnings)])
