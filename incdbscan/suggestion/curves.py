"""Finding the knee, the valley and the plateau."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from incdbscan.suggestion.results import Floats, Histogram, Ints, Knee, Plateau, Trial

# One wild point would flatten the rest of the curve, and draw the knee to itself.
KEPT_SHARE = 0.995
BIN_RATIO = 1.3
# Clusters that last while eps grows by this factor are stable; lasting longer earns no more.
STABLE_RATIO = 1.35
MIN_COVERED = 0.4
MIN_VARIETY = 1.1


def find_knee(ascending: Floats) -> Knee:
    """The point of the curve that lies furthest below the straight line between its ends."""
    curve = ascending[: math.ceil(len(ascending) * KEPT_SHARE)]
    rise = curve[-1] - curve[0]
    if not rise:
        return Knee(float(curve[0]), 0.0)
    sag = np.linspace(0, 1, len(curve)) - (curve - curve[0]) / rise
    deepest = sag.argmax()
    return Knee(float(curve[deepest]), float(sag[deepest]))


def count_histogram(eps: float, counts: Ints) -> Histogram:
    """The bins widen by a constant ratio, since counts in a dense cluster dwarf those of stray points."""
    bins = math.ceil(math.log(counts.max() + 2, BIN_RATIO))
    edges = np.unique(np.ceil(BIN_RATIO ** np.arange(bins + 1)).astype(np.int64))
    heights = np.histogram(counts, edges)[0]
    valley = _first_valley(heights)
    return Histogram(eps, edges, heights, None if valley is None else int(edges[valley]))


def _first_valley(heights: Ints) -> int | None:
    """The lowest bin between the first two peaks that stand out by more than chance."""

    def towers(peak: int, dip: int) -> bool:
        return bool(heights[peak] > 2 * heights[dip] + 2 * math.sqrt(heights[peak]))

    peak = dip = 0
    for place, height in enumerate(heights):
        if towers(peak, dip):
            if towers(place, dip):
                return dip
        elif height > heights[peak]:
            peak = dip = place
        if height < heights[dip]:
            dip = place
    return None


def best_plateau(trials: Sequence[Trial], knee: float) -> Plateau | None:
    """Of the ranges of `eps` that give several clusters, the most stable, complete and detailed one.

    The knee alone often lies just past the `eps` at which two close clusters merge.
    """
    widths = np.gradient(np.log([trial.eps for trial in trials]))
    plateaus = []
    for _, pairs in itertools.groupby(zip(trials, widths, strict=True), key=lambda pair: pair[0].clusters):
        run, run_widths = zip(*pairs, strict=True)
        best = min(run, key=lambda trial: abs(math.log(trial.eps / knee)))
        if best.variety >= MIN_VARIETY and best.covered >= MIN_COVERED:
            stability = min(1.0, sum(run_widths) / math.log(STABLE_RATIO))
            # The low power keeps the many fragments of a cluster from outscoring the cluster.
            merit = stability * best.covered * (best.variety - 1) ** 0.25
            plateaus.append(Plateau(run[0].eps, run[-1].eps, best, float(merit)))
    return max(plateaus, key=lambda plateau: plateau.merit, default=None)
