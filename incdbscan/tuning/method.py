"""From windows of points to `eps` and `min_samples`."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

import incdbscan
from incdbscan.engine.arrays import Floats
from incdbscan.tuning import explanations
from incdbscan.tuning.curves import CLEAR_KNEE, best_plateau, count_histogram, find_knee, finest_grouping
from incdbscan.tuning.results import Evidence, Knee, Suggestion, Trial
from incdbscan.tuning.survey import WIDE, Metric, Survey, point_limit, sample

MIN_POINTS = 20
MIN_SAMPLE_K = 5  # A sample is not thinned so far that its min_samples falls below this.
MAX_VALLEY_RAISE = 4
CONVINCING_MERIT = 0.4
MANY_POINTS = 100_000
STEPS_TO_KNEE = 18
STEPS_A_DOUBLING = 6
MAX_REACH = 16  # times the knee; its square bounds the way down, past copies that differ by rounding
BISECTIONS = 12
WINDOWS = range(3, 41)
WANTED_POINTS = 20_000  # in all windows together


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

    `noise` asks for that share of noise (0.001 is 0.1%) in place of the clearest clusters. With `window`,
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
    start, thinning = _plan(windows, metric, min_samples)
    samples = [np.ascontiguousarray(sample(window, math.ceil(len(window) / thinning))) for window in windows]
    survey = Survey(samples, metric, p, start)
    evidence = _examine(survey)
    if min_samples is None:
        evidence = _raised_to_valley(survey, evidence)
        survey = replace(survey, k=evidence.k)
    if eps is not None:
        chosen = survey.trial(eps)
    elif noise is not None:
        chosen = _trial_with_noise(survey, evidence, noise)
    else:
        chosen = evidence.plateau.best if evidence.plateau else _trial_at_knee(evidence)
    trials = tuple(sorted({*evidence.trials, chosen}))
    evidence = replace(evidence, window_sizes=tuple(map(len, windows)), thinning=thinning, trials=trials)
    # A point counts itself in a sample as in the whole; only its other neighbours are thinned.
    suggested = min_samples or round((survey.k - 1) * thinning) + 1
    story = explanations.Story(evidence, chosen, metric, start, suggested, eps, min_samples, noise)
    return Suggestion(
        chosen.eps, suggested, chosen.clusters, chosen.noise, story.reasons(), story.warnings(), evidence
    )


def _checked(X: ArrayLike, metric: Metric) -> Floats:
    points = np.asarray(X, dtype=np.float64)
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


def _plan(windows: Sequence[Floats], metric: Metric, min_samples: int | None) -> tuple[int, float]:
    """The `min_samples` to start the samples with, and the factor to thin the windows by.

    A sample is sparser than its window, so the same `eps` suits both only if `min_samples` is in proportion.
    """
    sizes, dimensions = [len(window) for window in windows], windows[0].shape[1]
    thinning = max(1.0, float(np.median(sizes)) / point_limit(dimensions, metric))
    if min_samples is not None:
        k = min(min_samples, max(MIN_SAMPLE_K, round((min_samples - 1) / thinning) + 1))
        return k, (min_samples - 1) / (k - 1)
    by_dimension = 10 if dimensions > WIDE else min(max(10, 2 * dimensions), WIDE)
    return min(by_dimension, max(4, int(np.median(sizes) / thinning) // 10)), thinning


def _examine(survey: Survey) -> Evidence:
    by_window, floor = _k_distances(survey)
    distances = np.sort(np.concatenate(by_window))
    knee = _knee(distances, floor)
    histogram = count_histogram(knee.distance, survey.neighbour_counts(knee.distance))
    sizes = tuple(map(len, survey.windows))
    # Narrow plateaus come with few points, so fewer steps do where each is slow.
    slow = survey.wide or sum(sizes) > MANY_POINTS
    candidates = _candidates(distances, floor, knee.distance, fineness=0.5 if slow else 1.0)
    trials = tuple(survey.trials(candidates))
    plateau = best_plateau(trials, knee.distance)
    if survey.wide and knee.sharpness < CLEAR_KNEE and not (plateau and plateau.merit > CONVINCING_MERIT):
        plateau = finest_grouping(trials)
    knees = tuple(_knee(window, floor).distance for window in by_window)
    return Evidence(sizes, 1.0, survey.k, distances, knee, knees, histogram, trials, plateau)


def _raised_to_valley(survey: Survey, evidence: Evidence) -> Evidence:
    """The evidence for `k` at a valley above it, if that gives clearer clusters.

    Below such a valley lie either stray points dense enough to be cores, or a sparse cluster.
    """
    valley = evidence.histogram.valley
    highest = min(MAX_VALLEY_RAISE * survey.k, min(map(len, survey.windows)) // 20)
    if valley is None or not survey.k < valley <= highest:
        return evidence
    raised = _examine(replace(survey, k=valley))
    if raised.clarity <= max(evidence.clarity, CONVINCING_MERIT):
        return evidence
    return replace(raised, histogram=evidence.histogram)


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
    knee = find_knee(np.sort(np.where(distances > 0, distances, floor)))
    return knee._replace(distance=_rounded_up(knee.distance))


def _candidates(distances: Floats, floor: float, knee: float, fineness: float) -> list[float]:
    """Values of `eps` from where a quarter of the points are core, to well past the knee."""
    lowest = min(knee, max(floor, knee / MAX_REACH**2, float(np.quantile(distances, 0.25))))
    below = np.geomspace(lowest, knee, round(fineness * STEPS_TO_KNEE))[:-1]
    # What lies past an early knee may be a sparse cluster, and not noise.
    reach = min(MAX_REACH, max(2.0, 1.5 * float(np.quantile(distances, 0.9)) / knee))
    above = np.geomspace(knee, reach * knee, round(fineness * STEPS_A_DOUBLING * math.log2(reach)) + 1)[1:]
    return sorted({knee, *(_rounded_up(eps) for eps in (*below, *above))})


def _rounded_up(eps: float) -> float:
    """Three digits, and clear of `eps` itself: on a grid, rounding decides what lies exactly `eps` away."""
    unit = 10.0 ** (math.floor(math.log10(eps)) - 2)
    return float(f"{math.ceil(eps / unit + 1e-6) * unit:.3g}")


def _trial_at_knee(evidence: Evidence) -> Trial:
    return next(trial for trial in evidence.trials if trial.eps == evidence.knee.distance)


def _trial_with_noise(survey: Survey, evidence: Evidence, noise: float) -> Trial:
    """The least `eps`, to three digits, that leaves no more than this share of noise."""
    enough = next((trial for trial in evidence.trials if trial.noise <= noise), evidence.trials[-1])
    too_low = max((trial.eps for trial in evidence.trials if trial.noise > noise), default=enough.eps / 1000)
    while enough.noise > noise:
        too_low, enough = enough.eps, survey.trial(_rounded_up(3 * enough.eps))
    for _ in range(BISECTIONS):
        middle = _rounded_up(math.sqrt(too_low) * math.sqrt(enough.eps))
        if middle >= enough.eps or enough.noise > 0.95 * noise:
            break
        trial = survey.trial(middle)
        too_low, enough = (too_low, trial) if trial.noise <= noise else (middle, enough)
    return enough
