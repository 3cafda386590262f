"""Inputs large enough for deep trees, packing, large groups and changes of index."""

import numpy as np
import pytest
from sklearn.neighbors import KDTree

from incdbscan import IncrementalDBSCAN, SlidingWindow
from tests.library.invariants import check_forest
from tests.library.second_opinion import assert_agrees, data_file


def memory(model):
    return model._clustering.driver.storage.nbytes


def two_lines(rng, count):
    along, side = rng.random(count), rng.integers(0, 2, count)
    return np.c_[along - side * 0.70711, along + side * 0.70711]


SHAPES = {
    "percolation": (lambda rng, n: rng.random((n, 2)) * 52, 5),
    "giant": (lambda rng, n: rng.random((n, 3)) * 12, 5),
    "drift": (lambda rng, n: np.cumsum(rng.normal(size=(n, 2)) * 0.5, axis=0), 6),
    "sorted": (lambda rng, n: np.cumsum(rng.exponential(0.15, (n, 1)), axis=0), 3),
    "ring": (lambda rng, n: np.sin(rng.random((n, 1)) * 2 * np.pi + [0, np.pi / 2]) * 100, 3),
    "min_samples 400": (lambda rng, n: rng.normal(size=(n, 2)) * 1.5, 400),
    "two lines": (two_lines, 5),
    "16-D": (lambda rng, n: rng.normal(size=(n, 16)) * 0.3, 5),
}


@pytest.mark.parametrize("name", SHAPES)
def test_long_streams_agree_with_scikit_learn(name):
    draw, min_samples = SHAPES[name]
    rng, size = np.random.default_rng(5), 5000
    X = draw(rng, 3 * size)
    window, batched, reported = (
        SlidingWindow(IncrementalDBSCAN(1, min_samples), size),
        IncrementalDBSCAN(1, min_samples),
        {},
    )
    for start in range(0, len(X), 500):
        changes = window.push(X[start : start + 500])
        reported.update(zip(changes.ids.tolist(), changes.new_labels.tolist(), strict=True))
        batched.update(X[start : start + 500], delete=rng.permutation(batched.ids)[: 500 * (start >= size)])
    assert [reported[id] for id in window.model.ids] == window.model.labels().tolist()
    for model in (window.model, batched):
        check_forest(model)
        assert_agrees(model, "brute" if X.shape[1] > 3 else "kd_tree")
    queries, tree = X[:600] + 0.01, KDTree(batched.points())
    np.testing.assert_allclose(batched.outlier_scores(queries), tree.query(queries, min_samples)[0][:, -1])
    counts = tree.query_radius(batched.points()[:300], 1, count_only=True)
    np.testing.assert_array_equal(batched.neighbour_counts(batched.ids[:300]), counts)


def test_a_group_with_a_tree_of_its_own_stays_exact():
    rng = np.random.default_rng(1)
    window = SlidingWindow(IncrementalDBSCAN(1, 5), 4000)
    window.push(two_lines(rng, 12_000))
    assert (window.model._clustering.driver.storage.view("groups")["tree"] > 0).any()
    assert window.model.cluster_count == 2
    assert [event.kind for event in window.push([[0.1, 0.9]], [-1]).cluster_events] == ["merged"]
    assert [event.kind for event in window.delete([-1]).cluster_events] == ["split"]
    window.push(rng.random((3990, 2)) * 9)
    assert_agrees(window.model)


def test_auto_changes_index_without_changing_the_output():
    X = np.random.default_rng(2).normal(size=(9000, 24)) * 0.23
    X[3000:, 3:], X[3000:, :3] = 0, X[3000:, :3] * 200
    auto, fixed = (SlidingWindow(IncrementalDBSCAN(1, 4, index=index)) for index in ("auto", "rtree"))
    sources = []
    for batch in np.split(X, 30):
        assert list(auto.push(batch)) == list(fixed.push(batch))
        sources.append(auto.model._clustering.driver.keys["source"][0])
    assert len(set(sources)) == 2


@pytest.mark.parametrize("as_id", [int, str])
def test_memory_is_flat_while_a_window_drifts(as_id):
    rng, window, sizes = np.random.default_rng(0), SlidingWindow(IncrementalDBSCAN(1, 5), duration=1000), []
    for turn in range(400):
        X = rng.normal(size=(1000, 2)) * rng.choice([0.1, 1, 30]) + turn
        times = np.arange(1000) + turn * 1000
        window.push(X, list(map(as_id, times)), times)
        names = window.model._clustering.ids.names
        sizes.append(memory(window.model) + (100 * len(names._codes) if names else 0))
    assert sizes[-1] <= 1.5 * sizes[20]  # a new peak may still double one pool


@pytest.mark.parametrize("spread", [0, 0.7])
def test_a_million_neighbours_of_each_other(spread):
    model = IncrementalDBSCAN(1, 5)
    model.insert(np.random.default_rng(0).random((1_000_000, 2)) * spread)
    assert memory(model) < 400 * len(model)
    assert (model.cluster_count, model.noise_count) == (1, 0)
    assert (model.neighbour_counts() == 1_000_000).all()
    assert (model.predict(model.points()) == 0).all()
    assert [event.kind for event in model.delete(np.arange(4, 1_000_000)).cluster_events] == ["died"]


def test_copies_make_one_group_in_every_index(index):
    model = IncrementalDBSCAN(1, 5, index=index)
    model.insert(np.ones((5000, 2)))
    assert (model._clustering.driver.engine.group_pool.used, model.neighbour_counts([0])) == (1, 5000)


def test_embeddings_stay_exact_in_a_window():
    X = np.load(data_file("banking77_minilm.npy")).astype(float)
    model = IncrementalDBSCAN(0.2, 5, "cosine")
    model.insert(X)
    assert model.cluster_count == 81
    window = SlidingWindow(IncrementalDBSCAN(0.2, 5, "cosine"), size=1000)
    for batch in np.array_split(X, 6):
        window.push(batch)
        assert_agrees(window.model, "brute")
