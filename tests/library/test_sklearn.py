import numpy as np
import pytest
import sklearn.cluster
from sklearn.cluster import dbscan as sklearn_dbscan
from sklearn.datasets import make_moons
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from incdbscan.sklearn import DBSCAN, dbscan

MOONS = make_moons(400, noise=0.08, random_state=0)[0]
EXCEPTIONS = {"check_sample_weight_equivalence_on_dense_data": "it uses weights of zero, which are refused"}


@parametrize_with_checks([DBSCAN()], expected_failed_checks=lambda _: EXCEPTIONS)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("settings", [{}, {"metric": "l1"}, {"metric": "minkowski", "p": 3}])
def test_the_attributes_are_scikit_learns(settings):
    weights = np.random.default_rng(0).integers(1, 3, len(MOONS))
    ours, theirs = (
        kind(0.09, **settings).fit(MOONS, sample_weight=weights) for kind in (DBSCAN, sklearn.cluster.DBSCAN)
    )
    cores = theirs.core_sample_indices_
    np.testing.assert_array_equal(ours.core_sample_indices_, cores)
    np.testing.assert_array_equal(ours.components_, theirs.components_)
    np.testing.assert_array_equal(ours.labels_[cores], theirs.labels_[cores])
    np.testing.assert_array_equal(ours.labels_ < 0, theirs.labels_ < 0)


def test_partial_fits_add_up_to_a_fit():
    clusterer = DBSCAN(0.12)
    for batch in np.split(MOONS, 8):
        assert len(clusterer.partial_fit(batch).labels_) == len(clusterer.model_)
    np.testing.assert_array_equal(clusterer.labels_, DBSCAN(0.12).fit_predict(MOONS))


def test_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), DBSCAN(0.25))
    labels = pipeline.fit_predict(MOONS)
    assert labels.max() == 1
    np.testing.assert_array_equal(pipeline.predict(MOONS), labels)


@pytest.mark.parametrize(
    ("settings", "weight", "name"),
    [
        ({"metric": "precomputed"}, 1, "precomputed"),
        ({"metric": "mahalanobis"}, 1, "mahalanobis"),
        ({"metric_params": {"w": [1, 2]}}, 1, "metric_params"),
        ({}, 0.5, "sample_weight"),
    ],
)
def test_what_it_cannot_honour_is_refused_by_name(settings, weight, name):
    with pytest.raises(ValueError, match=name):
        DBSCAN(**settings).fit(MOONS, sample_weight=np.full(len(MOONS), weight))


@pytest.mark.parametrize("options", [{}, {"p": 1}, {"metric": "chebyshev", "sample_weight": np.full(200, 2)}])
def test_the_function_gives_what_scikit_learns_does(options):
    X = np.random.default_rng(0).normal(size=(200, 2))
    (cores, labels), (their_cores, their_labels) = (
        function(X, 0.25, min_samples=4, **options) for function in (dbscan, sklearn_dbscan)
    )
    assert cores.tolist() == their_cores.tolist() and labels[cores].tolist() == their_labels[cores].tolist()
    assert (labels < 0).tolist() == (their_labels < 0).tolist() and labels.max() > 0
