import numpy as np
import pytest

from incdbscan.tuning.curves import best_plateau, count_histogram, find_knee
from incdbscan.tuning.results import Trial


def test_the_knee_is_the_corner_whatever_one_wild_point_does():
    curve = np.concatenate([np.linspace(1, 2, 950), np.linspace(2, 50, 49), [1e12]])
    knee = find_knee(curve)
    assert knee.distance == 2 and knee.sharpness > 0.9


def test_a_straight_line_has_no_knee():
    assert find_knee(np.linspace(1, 2, 500)).sharpness == pytest.approx(0)


def test_the_valley_lies_between_strays_and_clusters():
    random = np.random.default_rng(0)
    counts = 1 + np.concatenate([random.poisson(5, 1_000), random.poisson(80, 3_000)])
    histogram = count_histogram(1.0, counts)
    assert 12 <= histogram.valley <= 50 and histogram.heights.sum() == len(counts)


def test_one_peak_has_no_valley():
    assert count_histogram(1.0, 1 + np.random.default_rng(0).poisson(12, 3_000)).valley is None


def trials(*counts):
    return [Trial(1.1**step, count, 0.05, 0.95, count) for step, count in enumerate(counts)]


def test_a_lasting_plateau_beats_fragments_and_a_knee_that_merges():
    plateau = best_plateau(trials(9, 6, 3, 3, 3, 3, 2, 2, 2, 2, 1), knee=1.1**7)
    assert (plateau.best.clusters, plateau.best.eps) == (3, 1.1**5)


def test_one_cluster_is_no_plateau():
    assert best_plateau(trials(1, 1, 1, 1), knee=1.2) is None
