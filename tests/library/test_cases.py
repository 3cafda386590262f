"""Small inputs at which DBSCAN implementations are known to go wrong."""

import numpy as np
import pandas as pd
import pytest

from incdbscan import IncrementalDBSCAN, Role

NOISE, BORDER, CORE = Role.NOISE, Role.BORDER, Role.CORE


@pytest.fixture
def filled(index):
    def fill(eps, min_samples, points, metric="euclidean"):
        model = IncrementalDBSCAN(eps, min_samples, metric, index)
        model.insert(np.reshape(points, (len(points), -1)))
        return model

    return fill


def events(changes):
    return [(event.kind, event.label, event.other) for event in changes.cluster_events]


def test_the_textbook_example(filled):
    model = filled(1.5, 3, [0, 1, 2, 3, 10, 11, 12, 20])
    assert model.labels().tolist() == [0, 0, 0, 0, 1, 1, 1, -1]
    assert model.points()[model.roles() == CORE].ravel().tolist() == [1, 2, 11]


def test_exactly_eps_apart_is_near_and_a_point_counts_itself(filled):
    model = filled(1, 3, [0, 1, 2])
    assert (model.labels().tolist(), model.roles().tolist()) == ([0, 0, 0], [BORDER, CORE, BORDER])


def test_min_samples_one(filled):
    model = filled(1, 1, [0, 1, 2, 3])
    assert events(model.delete([1])) == [("split", 1, 0)]
    assert model.labels().tolist() == [1, 0, 0]


def test_copies_are_separate_points(filled):
    model = filled(1, 5, [7] * 5)
    assert model.roles().tolist() == [CORE] * 5
    assert events(model.delete([2])) == [("died", 0, None)]
    assert model.roles().tolist() == [NOISE] * 4


def test_a_large_offset(filled):
    assert filled(0.5, 3, 1.7e9 + np.array([0, 0.5, 1, 1.75])).roles().tolist() == [
        BORDER,
        CORE,
        BORDER,
        NOISE,
    ]


def test_a_border_joins_nothing(filled):
    model = filled(10, 4, [0, 1, 2, 10, 20, 29, 37, 38, 39])
    assert model.labels().tolist() == [0, 0, 0, 0, 1, 1, 1, 1, 1]
    assert model.roles([4]) == BORDER


def test_one_point_that_is_no_core_makes_two_clusters(filled):
    model = filled(10, 4, [-20, -15, -10, 10, 15, 20])
    assert model.noise_count == 6
    assert events(model.insert_one([0])) == [("born", 0, None), ("born", 1, None)]
    assert (model.labels([6]), model.roles([6])) == (0, BORDER)


def test_a_split_in_three(filled):
    model = filled(1, 2, [(0, 0), (1, 0), (2, 0), (-1, 0), (-2, 0), (0, 1), (0, 2), (0, 3)])
    model.delete_one(0)
    assert model.labels().tolist() == [1, 1, 2, 2, 0, 0, 0]


def test_a_ring(filled):
    model = filled(1, 2, [(0, 0), (1, 0), (2, 0), (2, 1), (2, 2), (1, 2), (0, 2), (0, 1)])
    assert events(model.delete([1])) == []
    assert events(model.delete([5])) == [("split", 1, 0)]
    assert model.members(1).tolist() == [2, 3, 4]


def test_deleting_a_border_splits(filled):
    model = filled(10, 4, [(-10, 0), (-15, 0), (-16, 0), (10, 0), (15, 0), (16, 0), (17, 0), (0, 0), (0, 9)])
    assert events(model.delete([8])) == [("split", 1, 0)]
    assert model.members(1).tolist() == [3, 4, 5, 6]
    assert events(model.insert([(0, 9)])) == [("merged", 1, 0)]


def test_emptied_and_refilled(filled):
    model = filled(1, 2, [0, 1])
    model.delete([0, 1])
    assert model.insert([[0], [1]]).new_labels.tolist() == [1, 1]


def test_date_line_and_pole(filled):
    model = filled(25_000, 2, [(0, 179.9), (0, -179.9), (89.95, 0), (89.95, 180)], "geo")
    assert model.labels().tolist() == [0, 0, 1, 1]
    across = model.clusters()[0]
    assert across.bounds.tolist() == [[0, 179.9], [0, -179.9]]
    assert np.abs(across.centroid) == pytest.approx([0, 180])


def test_cosine_is_a_distance(filled):
    assert filled(0.01, 2, [(1, 0), (100, 1), (0, 1), (-1, 0)], "cosine").labels().tolist() == [0, 0, -1, -1]


def test_signs_in_manhattan(filled):
    assert filled(2, 2, [(0, 0), (2, -2)], "manhattan").labels().tolist() == [-1, -1]


def test_extreme_sizes_are_exact(filled):
    assert filled(1e-9, 2, [-1e150, 0, 1e-9, 1e150, 1e150]).labels().tolist() == [-1, 0, 0, 1, 1]
    assert filled(1e-3, 2, [(1e-300, 0), (1e150, 1), (0, 1e-320)], "cosine").labels().tolist() == [0, 0, -1]


def test_a_clusters_example_is_its_core_nearest_the_centroid():
    model = IncrementalDBSCAN(1, 3)
    model.insert([[0], [1], [1.1], [1.9], [2.8], [3.7]], ids=list("abcdef"))
    assert model.clusters()[0].example == "d"


def test_to_frame_has_the_points_under_their_names():
    model = IncrementalDBSCAN(1, 2)
    assert list(model.to_frame()) == ["id", "label", "role"]
    model.insert(pd.DataFrame({"x": [0, 1, 9], "label": [0, 0, 0]}))
    assert model.to_frame().values.tolist() == [
        [0, 0, "core", 0, 0],
        [1, 0, "core", 1, 0],
        [2, -1, "noise", 9, 0],
    ]
    assert list(model.to_frame())[3:] == ["x", "label_feature"]


def test_a_refused_reconfigure_changes_nothing():
    model = IncrementalDBSCAN(1, 2)
    assert not len(model.reconfigure(eps=2)) and not len(model.neighbours([0]))
    model.insert([[0], [2]])
    before = model.to_bytes()
    with pytest.raises(ValueError, match="min_samples"):
        model.reconfigure(eps=1, min_samples=0)
    assert model.to_bytes() == before
