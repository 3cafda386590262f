"""Finding the knee, the valley and the plateau."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from incdbscan.engine.arrays import Floats, Ints
from incdbscan.tuning.results import Histogram, Knee, Plateau, Trial

# One wild point would flatten the rest of the curve, and draw the knee to itself.
KEPT_SHARE = 0.995
CLEAR_KNEE = 0.35
BIN_RATIO = 1.3
# Clusters that last while eps grows by this factor are stable; lasting longer earns no more.
STABLE_RATIO = 1.35
# The least share of points, and variety, that clusters need: if they last, and if they do not.
NEEDED = {True: (0.4, 1.05), False: (0.8, 1.5)}
FILLED_OUT = 0.01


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
        best = _best_of_run(run, knee)
        stability = min(1.0, float(sum(run_widths)) / math.log(STABLE_RATIO))
        # Chance breaks any cluster into pieces at a low eps, but these neither last nor cover much.
        covered, variety = NEEDED[stability >= 0.5]
        if best.covered >= covered and best.variety >= variety:
            # The low power keeps the many fragments of a cluster from outscoring the cluster.
            merit = stability * best.covered * (best.variety - 1) ** 0.25
            plateaus.append(Plateau(run[0].eps, run[-1].eps, best, merit))
    return max(plateaus, key=lambda plateau: plateau.merit, default=None)


def _best_of_run(run: Sequence[Trial], knee: float) -> Trial:
    """The trial nearest to the knee; but a sparse cluster that forms only past it is left to fill out."""
    if run[0].eps > knee:
        return next(trial for trial in run if trial.covered >= run[-1].covered - FILLED_OUT)
    return min(run, key=lambda trial: abs(math.log(trial.eps / knee)))


def finest_grouping(trials: Sequence[Trial]) -> Plateau | None:
    """The trial with the most varied clusters in which most points have a cluster.

    For embeddings, whose clusters run into each other one by one, so that no number of them lasts.
    """
    best = max(
        (trial for trial in trials if trial.noise <= 0.5), key=lambda trial: trial.variety, default=None
    )
    return Plateau(best.eps, best.eps, best, 0.0) if best and best.variety >= 2 else None
