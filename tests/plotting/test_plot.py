import math
import subprocess
import sys

import numpy as np
import pytest

import incdbscan
from incdbscan.plotting.scatter import MAX_POINTS


def filled(X, eps, min_samples=3, **options):
    model = incdbscan.IncrementalDBSCAN(eps, min_samples, **options)
    model.insert(X)
    return model


def marks(figure):
    """The traces of noise, cores and borders."""
    return figure.data[:3]


def test_each_role_has_its_own_mark_and_each_cluster_its_colour():
    noise, cores, borders = marks(incdbscan.plot(filled([[0], [1], [2], [3], [10], [11], [12], [20]], 1.5)))
    assert [list(trace.y) for trace in (noise, cores, borders)] == [[20], [1, 2, 11], [0, 3, 10, 12]]
    assert len({trace.marker.symbol for trace in (noise, cores, borders)}) == 3
    assert (list(cores.marker.color), list(borders.marker.color)) == ([0, 0, 1], [0, 0, 1, 1])


def test_a_map_has_longitude_across_and_the_right_aspect():
    figure = incdbscan.plot(filled([[59.9, 10], [60.1, 11]], 1_000, metric="geo"))
    assert list(marks(figure)[0].x) == [10, 11]
    assert figure.layout.yaxis.scaleratio == pytest.approx(1 / math.cos(math.radians(60)))


def test_the_date_line_does_not_tear_a_cluster():
    figure = incdbscan.plot(filled([[0, 179.9], [0, -179.9]], 25_000, 2, metric="geo"))
    assert np.ptp(marks(figure)[1].x) == pytest.approx(0.2)


def test_wide_points_are_projected_so_that_clusters_stay_apart():
    X = np.random.default_rng(0).normal(size=(200, 40))
    X[100:, 17] += 50
    figure = incdbscan.plot(filled(X, 12))
    across = marks(figure)[1].x
    assert abs(across[:100].mean() - across[100:].mean()) == pytest.approx(50, abs=1)
    assert "40 dimensions" in figure.layout.title.subtitle.text


def test_a_large_model_is_sampled_and_says_so():
    figure = incdbscan.plot(filled(np.random.default_rng(0).normal(size=(3 * MAX_POINTS, 2)), 0.05))
    assert sum(len(trace.x) for trace in marks(figure)) == MAX_POINTS
    assert "sample" in figure.layout.title.subtitle.text


def test_an_empty_model_and_a_window_can_be_drawn():
    window = incdbscan.SlidingWindow(incdbscan.IncrementalDBSCAN(), size=2)
    assert "points: 0" in incdbscan.plot(window.model).layout.title.text
    window.push(np.ones((3, 5)), ids=["a", "b", "c"])
    assert len(marks(incdbscan.plot(window))[0].x) == 2


def test_without_plotly_the_error_names_the_extra():
    code = "import sys; sys.modules['plotly'] = None; import incdbscan; incdbscan.plot"
    assert (
        'pip install ".[report]"'
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
