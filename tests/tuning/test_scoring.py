import numpy as np
import pytest

from incdbscan.tuning.results import Trial
from incdbscan.tuning.scoring import FEW_POINTS, LASTING, Clustering, find_knee, plateaus, scores


def test_the_knee_is_the_corner_whatever_one_wild_point_does():
    curve = np.concatenate([np.linspace(1, 2, 950), np.linspace(2, 50, 49), [1e12]])
    knee = find_knee(curve)
    assert knee.distance == 2 and knee.sharpness > 0.9


def test_a_straight_line_has_no_knee():
    assert find_knee(np.linspace(1, 2, 500)).sharpness == pytest.approx(0)


def clustering(*sizes, noise=0):
    labels = np.repeat([*range(len(sizes)), -1], [*sizes, noise])
    return Clustering(labels, np.cumsum([0, *sizes[:-1]]), np.array(sizes))


def test_clusters_score_by_how_long_they_last_what_they_cover_and_how_even_they_are():
    step = LASTING ** (1 / 4)
    pieces, halves, whole = (
        clustering(25, 25, 25, 25, noise=25),
        clustering(50, 50, noise=25),
        clustering(125),
    )
    found = scores([pieces, *[halves] * 4, whole], step)
    persistences = 0.25 / (1 + FEW_POINTS / 25), 1 / (1 + FEW_POINTS / 50)
    few, many = (
        each**2 * 0.8 * np.log(count) ** 0.5 for each, count in zip(persistences, (4, 2), strict=True)
    )
    assert found == pytest.approx([few, *[many] * 4, 0])


@pytest.mark.parametrize(("knee", "step"), [(0.5, 4), (1.1**5, 5), (9, 6)])
def test_eps_is_the_nearest_to_the_knee_once_the_clusters_have_filled_out(knee, step):
    shares = (0.7, 0.85, 0.95, 0.951, 0.952, 0.9525, 0.953)
    trials = [Trial(1.1**at, 5, 3, 1 - covered, covered, 0.4, covered) for at, covered in enumerate(shares)]
    (plateau,) = plateaus(trials, knee)
    assert plateau == (1, 1.1**6, 0.953, trials[step])
