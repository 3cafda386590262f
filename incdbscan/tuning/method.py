"""From windows of points to `eps` and `min_samples`."""

import math
import numbers
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import incdbscan
from incdbscan.containers import plain_rows
from incdbscan.engine.arrays import Floats
from incdbscan.tuning import explanations, scoring
from incdbscan.tuning.results import Evidence, Knee, Suggestion, Trial
from incdbscan.tuning.survey import Metric, Survey, budget, sample

MIN_POINTS = 20
LOW_K, HIGH_K = 5, 10  # the `min_samples` to try
CONVINCING = 0.2  # Chance groups among some thousand uniform or Gaussian points in a plane score less.
FINEST_STEP = 1.05
FEWEST_STEPS, MOST_STEPS = 12, 120
FIRST_CORES = 0.05  # The ladder starts where this share of the points is core,
ONE_CLUSTER = 0.95  # and ends where one cluster has this share,
MAX_REACH = 256  # within this factor of the knee.
FIRST_STRIDE, LONGEST_STRIDE = 1.2, 3  # of the search for that end
BISECTIONS = 12
WINDOWS = range(3, 41)
WANTED_POINTS = 20_000  # in all windows together


class Scan(NamedTuple):
    """The measurements for one `k`."""

    survey: Survey
    k_distances: Floats
    knee: Knee
    knee_by_window: tuple[float, ...]
    trials: list[Trial]


def suggest(
    X: ArrayLike,
    metric: Metric = "euclidean",
    *,
    p: float | None = None,
    eps: float | None = None,
    min_samples: int | None = None,
    noise: float | None = None,
    window: int | None = None,
) -> Suggestion:
    """Suggest `eps` and `min_samples` for the rows of `X`. Print the result to read the reasons.

    `noise` asks for that share of noise (0.001 is 0.1%) in place of the best clusters. With `window`,
    `X` is a stream in order of arrival, and the settings suit a sliding window of that size. A given `eps`
    or `min_samples` is kept.

    >>> rng = np.random.default_rng(0)
    >>> X = np.concatenate([rng.normal(centre, 1, (500, 2)) for centre in (0, 10, 20)])
    >>> suggestion = suggest(X)
    >>> suggestion.min_samples, suggestion.clusters
    (10, 3)
    >>> model = incdbscan.IncrementalDBSCAN(suggestion.eps, suggestion.min_samples)
    """
    points = _checked(X, metric)
    windows = [points]
    if window is not None:
        if not isinstance(window, numbers.Integral) or window < 1:
            raise ValueError(f"window must be a positive number of rows, not {window!r}")
        size = min(window, len(points))
        ends = np.linspace(size, len(points), window_count(len(points), size)).astype(int)
        windows = [points[end - size : end] for end in ends]
    return suggest_for_windows(windows, metric, p=p, eps=eps, min_samples=min_samples, noise=noise)


def window_count(rows: int, size: int) -> int:
    """How many windows of `size` rows to measure in a history of `rows`."""
    size = max(size, 1)
    return min(max(WANTED_POINTS // size, WINDOWS[0]), WINDOWS[-1], math.ceil(rows / size))


def suggest_for_windows(
    windows: Sequence[Floats],
    metric: Metric = "euclidean",
    *,
    p: float | None = None,
    eps: float | None = None,
    min_samples: int | None = None,
    noise: float | None = None,
) -> Suggestion:
    """`suggest`, for the points that were live at each of several moments."""
    _check_wishes(eps, min_samples, noise)
    windows = _large_enough(windows, min_samples)
    ks, thinning, steps = _plan(windows, metric, min_samples, searching=eps is None and noise is None)
    samples = [np.ascontiguousarray(sample(window, math.ceil(len(window) / thinning))) for window in windows]
    scans = {k: _scan(Survey(samples, metric, p, k), steps) for k in ks}
    ranking = scoring.ranked(
        [plateau for scan in scans.values() for plateau in scoring.plateaus(scan.trials, scan.knee.distance)]
    )
    ranking = [plateau for plateau in ranking if plateau.score > CONVINCING]
    winner = ranking[0] if ranking else None
    survey, distances, knee, knees, trials = scans[winner.best.k if winner else ks[-1]]
    if noise is not None:
        chosen = _trial_with_noise(survey, trials, noise)
    else:
        chosen = winner.best if winner and eps is None else survey.trial(eps or knee.distance)
    every = tuple(trial for scan in scans.values() for trial in scan.trials)
    others = scoring.runners_up(ranking, chosen.eps)
    evidence = Evidence(
        tuple(map(len, windows)), thinning, survey.k, distances, knee, knees, every, winner, others
    )
    story = explanations.Story(evidence, chosen, metric, eps, min_samples, noise)
    found = chosen.eps, evidence.min_samples(chosen.k), chosen.clusters, chosen.noise
    return Suggestion(*found, story.reasons(), story.warnings(), evidence)


def _checked(X: ArrayLike, metric: Metric) -> Floats:
    points = np.asarray(plain_rows(X), dtype=np.float64)
    if points.ndim != 2 or not points.shape[1]:
        raise ValueError(
            f"X must have a row for each point and a column for each feature, not {points.shape}"
        )
    for row, reason in incdbscan.invalid_rows(points, metric).items():
        raise ValueError(f"row {row} of X: {reason}")
    return points


def _check_wishes(eps: float | None, min_samples: int | None, noise: float | None) -> None:
    if min_samples is not None and not (isinstance(min_samples, numbers.Integral) and min_samples >= 2):
        raise ValueError(f"to suggest eps, min_samples must be a whole number from 2, not {min_samples!r}")
    if noise is not None and not 0 < noise < 1:
        raise ValueError(f"noise must be a share between 0 and 1, such as 0.001, not {noise!r}")
    if noise is not None and eps is not None:
        raise ValueError("eps decides the share of noise, so give either eps or noise")


def _large_enough(windows: Sequence[Floats], min_samples: int | None) -> list[Floats]:
    needed = max(MIN_POINTS, 2 * (min_samples or 0))
    kept = [window for window in windows if len(window) >= needed]
    if not kept:
        most = max(map(len, windows), default=0)
        raise ValueError(f"too few points to suggest settings: {most} at a time, where {needed} are needed")
    return kept


def _plan(
    windows: Sequence[Floats], metric: Metric, min_samples: int | None, searching: bool
) -> tuple[list[int], float, int]:
    """The `min_samples` to try in the samples, the factor to thin the windows by, and the steps to afford.

    A sample is sparser than its window, so the same `eps` suits both only if `min_samples` is in proportion.
    """
    size, limit = float(np.median(list(map(len, windows)))), budget(windows[0].shape[1], metric)
    thinning = max(1.0, size * min(len(windows), WINDOWS[0]) / limit.points)
    trials = limit.trials * limit.points / sum(map(len, windows))
    if min_samples is not None:
        ks = [min(min_samples, max(LOW_K, round((min_samples - 1) / thinning) + 1))]
        thinning = (min_samples - 1) / (ks[0] - 1)
    elif thinning > 1 or (searching and trials < 2 * FEWEST_STEPS):
        ks = [LOW_K]
    else:
        ks = sorted({min(k, max(4, int(size) // 10)) for k in [LOW_K] * searching + [HIGH_K]})
    return ks, thinning, min(max(FEWEST_STEPS, int(trials * thinning / len(ks))), MOST_STEPS)


def _scan(survey: Survey, most_steps: int) -> Scan:
    by_window, floor = _k_distances(survey)
    distances = np.sort(np.concatenate(by_window))
    knee = _knee(distances, floor)
    lowest = max(floor, knee.distance / MAX_REACH, float(np.quantile(distances, FIRST_CORES)))
    highest, stride = max(knee.distance, scoring.LASTING * lowest), FIRST_STRIDE
    while highest < MAX_REACH * knee.distance and survey.trial(highest).largest < ONE_CLUSTER:
        highest, stride = highest * stride, min(stride**2, LONGEST_STRIDE)
    count = min(most_steps, math.ceil(math.log(highest / lowest, FINEST_STEP)) + 1)
    trials = survey.ladder(list(map(_rounded_up, np.geomspace(lowest, highest, count))))
    return Scan(survey, distances, knee, tuple(_knee(window, floor).distance for window in by_window), trials)


def _k_distances(survey: Survey) -> tuple[list[Floats], float]:
    """Each window's k-distances, and what stands in for those of 0, which say nothing about `eps`."""
    by_window = survey.k_distances()
    if all(distances[0] > 0 for distances in by_window):
        return by_window, 0.0
    gaps = survey.gaps()
    if not len(gaps):
        raise ValueError("all points are in one place, so every eps gives one cluster and no noise")
    if len(gaps) < MIN_POINTS:
        # So few places are categories, each a cluster of its own, and not samples of a shape.
        return [np.minimum(distances, 0.0) for distances in by_window], float(gaps.min()) / 3
    return by_window, float(np.median(gaps))


def _knee(distances: Floats, floor: float) -> Knee:
    knee = scoring.find_knee(np.sort(np.where(distances > 0, distances, floor)))
    return knee._replace(distance=_rounded_up(knee.distance))


def _rounded_up(eps: float) -> float:
    """Three digits, and clear of `eps` itself: on a grid, rounding decides what lies exactly `eps` away."""
    unit = 10.0 ** (math.floor(math.log10(eps)) - 2)
    return float(f"{math.ceil(eps / unit + 1e-6) * unit:.3g}")


def _trial_with_noise(survey: Survey, trials: Sequence[Trial], noise: float) -> Trial:
    """The least `eps`, to three digits, that leaves no more than this share of noise."""
    enough = next((trial for trial in trials if trial.noise <= noise), trials[-1])
    too_low = max((trial.eps for trial in trials if trial.noise > noise), default=enough.eps / 1000)
    while enough.noise > noise:
        too_low, enough = enough.eps, survey.trial(_rounded_up(3 * enough.eps))
    for _ in range(BISECTIONS):
        middle = _rounded_up(math.sqrt(too_low) * math.sqrt(enough.eps))
        if middle >= enough.eps or enough.noise > 0.95 * noise:
            break
        trial = survey.trial(middle)
        too_low, enough = (too_low, trial) if trial.noise <= noise else (middle, enough)
    return enough
