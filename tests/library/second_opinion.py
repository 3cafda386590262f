"""scikit-learn's view of a model, for inputs too large for the oracle."""

import numpy as np
import pytest
from sklearn.cluster import DBSCAN

from benchmarks.rows import DATA
from incdbscan import Role


def data_file(name):
    if not (DATA / name).exists():
        pytest.skip(f"the public data set {name} is not beside the checkout")
    return DATA / name


def assert_agrees(model, algorithm="kd_tree"):
    theirs = DBSCAN(model.eps, min_samples=model.min_samples, metric=model.metric, algorithm=algorithm)
    theirs.fit(model.points(), sample_weight=model.weights())
    cores, labels = theirs.core_sample_indices_, model.labels()
    np.testing.assert_array_equal(np.flatnonzero(model.roles() == Role.CORE), cores)
    np.testing.assert_array_equal(labels == -1, theirs.labels_ == -1)
    pairs = set(zip(labels[cores], theirs.labels_[cores], strict=True))
    assert len(pairs) == model.cluster_count == theirs.labels_.max() + 1 == len(set(labels[cores]))
