"""The reasons for a suggestion, and the doubts about it, in words."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from incdbscan.tuning.results import Evidence, Plateau, Trial
from incdbscan.tuning.survey import Metric

CLEAR_KNEE = 0.35
DWARFING = 0.9  # of the clustered points, in one cluster
FRAGILE_SCORE = 0.4
UNEVEN_RATIO = 6.0  # A Gaussian cluster's own k-distances differ by about 3.
DRIFT_RATIO = 3.0
MANY_COPIES = 0.1
MIN_NOISE_POINTS = 5


def distance_text(distance: float, metric: Metric) -> str:
    """A distance to three digits, with its unit if the metric has one."""
    amount, unit = distance, ""
    if metric == "geo":
        amount, unit = (distance / 1000, " km") if distance >= 1000 else (distance, " m")
    return f"{float(f'{amount:.3g}'):g}{unit}"


def share_text(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class Story:
    """What was measured, chosen, and asked for."""

    evidence: Evidence
    chosen: Trial
    metric: Metric
    asked_eps: float | None
    asked_min_samples: int | None
    asked_noise: float | None

    def reasons(self) -> tuple[str, ...]:
        outcome = (
            f"Expect {share_text(self.chosen.noise)} noise, and {counted(self.chosen.clusters, 'cluster')} "
            f"of at least 1% of the points, holding {share_text(self.chosen.covered)} in all."
        )
        others = map(self._runner_up, self.evidence.runners_up)
        return (self._measured(), self._why_min_samples(), *self._copies(), self._why_eps(), outcome, *others)

    def warnings(self) -> tuple[str, ...]:
        return (*self._cluster_doubts(), *self._density_doubts(), *self._noise_doubts())

    def _measured(self) -> str:
        sizes, thinning = self.evidence.window_sizes, self.evidence.thinning
        span = f"{min(sizes):,}" if min(sizes) == max(sizes) else f"{min(sizes):,} to {max(sizes):,}"
        windows = f"{len(sizes)} windows of " if len(sizes) > 1 else ""
        sampled = f", through a sample of 1 in {thinning:.3g}" if thinning > 1 else ""
        return f"Measured on {windows}{span} points{sampled}."

    def _why_min_samples(self) -> str:
        k, min_samples = self.chosen.k, self.evidence.min_samples(self.chosen.k)
        tried = sorted({trial.k for trial in self.evidence.trials})
        why = "as given" if self.asked_min_samples else "as usual for so many points"
        if len(tried) > 1 and self.evidence.plateau:
            why = f"the better of {tried[0]} and {tried[1]}"
        elif min_samples != k and not self.asked_min_samples:
            why = f"which {k} neighbours in the sample stand for"
        return f"min_samples = {min_samples}, {why}."

    def _copies(self) -> Iterator[str]:
        share = float(np.mean(self.evidence.k_distances == 0))
        if share >= MANY_COPIES:
            yield (
                f"{share_text(share)} of the points have so many copies that they are core at any eps. "
                "For them, the gaps between distinct points stand in for the k-distance."
            )

    def _why_eps(self) -> str:
        eps, knee = self._distance(self.chosen.eps), self._distance(self.evidence.knee.distance)
        knee_lies = f"The knee of the k-distances lies at {knee}"
        if self.asked_eps is not None:
            return f"eps = {eps}, as given. {knee_lies}."
        if self.asked_noise is not None:
            return f"eps = {eps}: the least that leaves {share_text(self.asked_noise)} noise. {knee_lies}."
        if (plateau := self.evidence.plateau) is None:
            return f"eps = {eps}: the knee of the k-distances, since no eps gives several clusters that last."
        why = (
            f"eps = {eps}: the best score, {plateau.score:.2f}, goes to the clusters {self._range(plateau)}."
        )
        within = f" Of the values at which they have filled out, this is the nearest to the knee, {knee}."
        return why + within * (plateau.low < plateau.high)

    def _runner_up(self, plateau: Plateau) -> str:
        best = plateau.best
        return (
            f"Also plausible: eps = {self._distance(best.eps)} with min_samples = "
            f"{self.evidence.min_samples(best.k)}, for {counted(best.clusters, 'cluster')} "
            f"{self._range(plateau)}, and {share_text(best.noise)} noise (score {plateau.score:.2f})."
        )

    def _range(self, plateau: Plateau) -> str:
        low, high = self._distance(plateau.low), self._distance(plateau.high)
        return f"at {low}" if low == high else f"from {low} to {high}"

    def _cluster_doubts(self) -> Iterator[str]:
        plateau, chosen = self.evidence.plateau, self.chosen
        if self.evidence.knee.sharpness < CLEAR_KNEE and plateau is None:
            yield "The k-distances have no clear knee: no gap in density parts clusters from noise."
        if chosen.clusters == 0:
            yield "No cluster holds 1% of the points."
        elif chosen.largest > DWARFING * chosen.covered:
            nearly = "one cluster" if chosen.clusters == 1 else "one cluster that dwarfs the rest"
            yield f"This gives {nearly}, which suits finding outliers more than groups."
        elif plateau is not None and chosen == plateau.best and plateau.score < FRAGILE_SCORE:
            yield "The clusters are fragile: they soon merge as eps grows, or hold few of the points."

    def _density_doubts(self) -> Iterator[str]:
        distances, knees = self.evidence.k_distances, self.evidence.knee_by_window
        distances = distances[distances > 0]
        dense, sparse = np.quantile(distances, [0.1, 0.8]) if len(distances) else (1.0, 1.0)
        if sparse > UNEVEN_RATIO * dense:
            yield (
                "Densities are too different for one eps: common k-distances run from "
                f"{self._distance(dense)} to {self._distance(sparse)}. Dense groups that lie close together "
                "will merge, or else sparse ones will be noise."
            )
        low, high = np.quantile(knees, [0.1, 0.9])
        if high > DRIFT_RATIO * low:
            yield (
                f"Density differs between windows: their knees run from {self._distance(min(knees))} to "
                f"{self._distance(max(knees))}. The share of noise will swing."
            )

    def _noise_doubts(self) -> Iterator[str]:
        points = round(sum(self.evidence.window_sizes) / self.evidence.thinning)
        if self.asked_noise is not None and self.asked_noise * points < MIN_NOISE_POINTS:
            yield f"{points:,} points are too few to measure a share of {share_text(self.asked_noise)} well."
        if self.asked_noise is not None and self.evidence.thinning > 1:
            yield "The share of noise is that of the sample. Among all the points it tends to be lower."
        if self.chosen.noise > 0.5:
            yield "Most points are noise."

    def _distance(self, distance: float) -> str:
        return distance_text(distance, self.metric)


def about(amount: float) -> str:
    """To two digits."""
    return f"{float(f'{amount:.2g}'):,.10g}"
