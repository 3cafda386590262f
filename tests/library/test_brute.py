"""The brute index may filter on any axes around any origin, and must still miss no neighbour."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.neighbors import KDTree

from incdbscan import IncrementalDBSCAN, SlidingWindow, Stream
from incdbscan.engine.indexes import brute
from incdbscan.engine.indexes.projection import Projection
from tests.library.second_opinion import assert_agrees
from tests.library.test_histories import check_output, check_state
from tests.oracle import Oracle


def index_of(model):
    return model._clustering.driver.bridge._indexes[0]


def near_a_subspace(rng, count):
    return rng.normal(size=(count, 6)) @ np.eye(6, 96) @ rng.normal(size=(96, 96)) * 0.1


@pytest.mark.parametrize("offset", [0, 1e4, 1e9])
def test_pairs_exactly_eps_apart_are_found_on_any_axes(monkeypatch, offset):
    rng = np.random.default_rng(0)

    def arbitrary(sample, eps, *_):
        axes = np.zeros((40, 5))
        axes[:5] = np.linalg.qr(rng.normal(size=(5, 5)))[0]  # so that no distance gets any shorter
        return Projection(eps, rng.normal(size=40) * offset, axes)

    monkeypatch.setattr(brute, "fit_projection", arbitrary)
    model, oracle = IncrementalDBSCAN(1, 3, index="brute"), Oracle(1, 3)
    for step in range(12):
        X, ids = np.pad(rng.integers(0, 4, (30, 5)), ((0, 0), (0, 35))) + offset, rng.integers(0, 250, 30)
        check_output(model.insert(X, ids), oracle.step(zip(ids.tolist(), X, [1] * 30, strict=True)))
        index_of(model)._nanoseconds_since_fit = step * 1e12
    check_state(model, oracle, X[:5] + 0.5)
    assert index_of(model)._projection.axes is not None


def test_the_projection_follows_data_that_moves_and_turns():
    rng, window = np.random.default_rng(1), SlidingWindow(IncrementalDBSCAN(1, 4, index="brute"), 2000)
    for shift in (0, 1e4):
        window.push(near_a_subspace(rng, 6000) + shift)
        assert_agrees(window.model, "kd_tree")
        projection = index_of(window.model)._projection
        assert projection.axes.shape[1] == 6
        assert np.abs(projection.origin - shift).max() < 1
    window.delete(window.model.ids[:1000])
    queries = window.model.points()[:60] + rng.normal(size=(60, 96)) * np.geomspace(1e-3, 1e3, 60)[:, None]
    distances = KDTree(window.model.points()).query(queries, 4)[0][:, -1]
    np.testing.assert_allclose(window.model.outlier_scores(queries), distances)


def test_a_crowd_forms_groups():
    model = IncrementalDBSCAN(1, 5, index="brute")
    model.insert(np.random.default_rng(2).normal(size=(3000, 40)) * 0.04)
    assert len(index_of(model)) < 200
    assert (model.neighbour_counts() == 3000).all()


def test_each_key_of_a_stream_has_axes_of_its_own(monkeypatch):
    monkeypatch.setattr(brute, "PRODUCT_NANOSECONDS", 1)  # so that fits are soon due
    monkeypatch.setattr("incdbscan.engine.indexes.index_bridge.CELLS_TO_JUDGE", 1)
    rng, keys = np.random.default_rng(3), np.arange(6000) % 2
    X = np.stack([near_a_subspace(rng, 3000), near_a_subspace(rng, 3000)], axis=1).reshape(6000, -1)
    X += rng.normal(size=X.shape) * 0.05
    stream = Stream(features="x", key="k", eps=1.2, min_samples=4, window=2500)
    stream.process(pa.table({"x": list(X), "k": keys}))
    indexes = stream._stepper.driver.bridge._indexes.values()
    assert [index._projection.axes is not None for index in indexes] == [True, True]
    for key in (0, 1):
        assert_agrees(stream.model(key), "brute")
