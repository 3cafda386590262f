import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.cluster import DBSCAN

import incdbscan
from benchmarks.shapes import SHAPES, agreement, best_agreement, labelled_sets, shape
from incdbscan.tuning import method
from incdbscan.tuning.survey import Budget

EMBEDDINGS = Path(__file__).parents[3] / "shared/data/banking77_minilm.npy"
LABELLED = EMBEDDINGS.with_name("shapes.parquet")


def blobs(count, spreads=(1, 1, 1), centres=(0, 15, 30), seed=0):
    random = np.random.default_rng(seed)
    X = [random.normal(centre, spread, (count, 2)) for centre, spread in zip(centres, spreads, strict=True)]
    return random.permutation(np.concatenate(X))


def labels(X, suggestion):
    return DBSCAN(suggestion.eps, min_samples=suggestion.min_samples).fit_predict(X)


def warns(suggestion, words):
    return any(words in warning for warning in suggestion.warnings)


@pytest.mark.parametrize("dimensions", [2, 6])
@pytest.mark.parametrize("name", SHAPES)
def test_it_comes_close_to_the_best_eps_in_hindsight(name, dimensions):
    X, groups = shape(name, dimensions, seed=7, count=1_000)
    found = incdbscan.suggest(X)
    best = best_agreement(X, groups, found.min_samples, tries=30)
    assert agreement(X, groups, found.eps, found.min_samples) >= 0.9 * best > 0.5


@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e9, 0), (1, 1.7e9)])
def test_eps_follows_the_unit_and_ignores_an_offset(factor, offset):
    X = blobs(300)
    assert incdbscan.suggest(X * factor + offset).eps == pytest.approx(incdbscan.suggest(X).eps * factor)


def test_the_figures_are_those_of_the_settings():
    X, _ = shape("moons", 2, seed=1)
    found = incdbscan.suggest(X)
    assert (found.clusters, found.noise, found.warnings) == (2, np.mean(labels(X, found) < 0), ())


@pytest.mark.parametrize("noise", [0.001, 0.02, 0.3, 0.9])
def test_a_share_of_noise_can_be_asked_for(noise):
    X = blobs(4_000)
    assert 0.8 * noise <= np.mean(labels(X, incdbscan.suggest(X, noise=noise)) < 0) <= noise


def test_given_settings_are_kept():
    found = incdbscan.suggest(blobs(300), eps=1.2345, min_samples=7)
    assert (found.eps, found.min_samples, found.clusters) == (1.2345, 7, 3)


def test_a_window_is_measured_as_it_stands_and_not_as_a_sample_of_the_stream():
    X = blobs(2_000) + np.arange(6_000)[:, None] * [0.002, -0.002]
    found = incdbscan.suggest(X, window=600, noise=0.05)
    shares = [np.mean(labels(window, found) < 0) for window in np.split(X, 10)]
    assert np.mean(shares) == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize("min_samples", [None, 60])
def test_settings_found_on_a_sample_suit_all_the_points(monkeypatch, min_samples):
    monkeypatch.setattr(method, "budget", lambda *_: Budget(2_000, 50))
    X, groups = shape("rings", 2, seed=3, count=12_000)
    found = incdbscan.suggest(X, min_samples=min_samples)
    assert found.evidence.thinning > 5
    assert agreement(X, groups, found.eps, found.min_samples) > 0.9
    assert np.mean(labels(X, found) < 0) == pytest.approx(found.noise, abs=0.015)


def test_clusters_that_nearly_touch_stay_apart():
    """Four patches of a grid, in two pairs that last far longer."""
    random, patch = np.random.default_rng(0), np.indices((7, 7)).reshape(2, -1).T
    corners = [(0, 0), (9, 0), (0, 40), (9, 40)]
    X = np.concatenate([patch + corner + random.normal(0, 0.15, patch.shape) for corner in corners])
    found = incdbscan.suggest(X)
    assert agreement(X, np.repeat(range(4), 49), found.eps, found.min_samples) > 0.95


def test_finer_clusters_are_listed_with_settings_that_give_them():
    random = np.random.default_rng(0)
    towns = [(x, 0) for x in range(0, 800, 100)]
    X = np.concatenate(
        [
            random.normal(town, 0.3 if at else 4, (100, 2)) + np.arange(100)[:, None] % 2 * 4
            for at, town in enumerate(towns)
        ]
    )
    found = incdbscan.suggest(X)
    assert found.evidence.runners_up
    for plateau in found.evidence.runners_up:
        sizes = np.bincount(DBSCAN(plateau.best.eps, min_samples=plateau.best.k).fit_predict(X) + 1)[1:]
        assert np.count_nonzero(sizes >= 8) == plateau.best.clusters != found.clusters
        assert f"Also plausible: eps = {plateau.best.eps:g} with min_samples = {plateau.best.k}" in str(found)


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "manhattan"},
        {"metric": "minkowski", "p": 3},
        {"metric": "geo"},
        {"metric": lambda a, b: abs(a[0] - b[0])},
    ],
)
def test_other_metrics(options):
    X = blobs(30)
    found = incdbscan.suggest(X, **options)
    model = incdbscan.IncrementalDBSCAN(found.eps, found.min_samples, **options)
    model.insert(X)
    assert model.cluster_count == found.clusters == 3


def test_one_cluster_is_called_one():
    found = incdbscan.suggest(np.random.default_rng(0).normal(size=(3_000, 2)))
    assert found.clusters == 1 and warns(found, "one cluster")


def test_a_missing_knee_is_reported():
    assert warns(incdbscan.suggest(np.random.default_rng(0).uniform(size=(1_000, 12))), "no clear knee")


def test_very_different_densities_are_reported():
    found = incdbscan.suggest(blobs(500, spreads=(0.05, 0.05, 3), centres=(0, 0.5, 30)))
    assert warns(found, "too different for one eps")


def test_a_sparse_cluster_past_the_knee_is_found():
    found = incdbscan.suggest(blobs(400, spreads=(0.2, 0.2, 0.2, 0.2, 2), centres=(0, 10, 20, 30, 50)))
    assert found.eps > 2 * found.evidence.knee.distance
    assert found.clusters == 5 and found.noise < 0.05


def test_clusters_are_found_among_more_stray_points_than_they_have():
    random = np.random.default_rng(0)
    X = np.concatenate([blobs(1_500), random.uniform(-5, 35, (8_000, 2))])
    found = incdbscan.suggest(X)
    assert found.clusters == 3 and 0.5 < found.noise < 0.7


def test_a_few_values_with_many_copies_become_a_cluster_each():
    X = np.repeat([[0.0], [1.0], [5.0]], 100, axis=0)
    found = incdbscan.suggest(X)
    assert len(set(labels(X, found))) == found.clusters == 3
    assert "copies" in str(found)


def test_one_point_beside_very_many_copies_is_noise():
    X = np.zeros((60_000, 2))
    X[123] = 1
    assert incdbscan.suggest(X).noise == 1 / len(X)


def test_rounded_values_keep_their_clusters():
    X = blobs(3_000, spreads=(1.5, 1.5, 1.5)).round()
    found = incdbscan.suggest(X)
    assert np.mean(found.evidence.k_distances == 0) > 0.9
    assert len(set(labels(X, found)) - {-1}) == 3 and found.noise < 0.05


def test_a_heap_of_copies_does_not_hide_the_other_clusters():
    X, groups = shape("moons", 2, seed=2, count=1_000)
    X, groups = np.concatenate([X, np.full((1_500, 2), 9.0)]), np.concatenate([groups, np.full(1_500, 2)])
    found = incdbscan.suggest(X)
    assert agreement(X, groups, found.eps, found.min_samples) > 0.95


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.empty((0, 2)), {}, "too few points"),
        (blobs(5), {}, "too few points.*15"),
        (blobs(50), {"min_samples": 100}, "too few points.*200"),
        (blobs(50), {"window": 5}, "too few points"),
        (np.ones((100, 2)), {}, "all points are in one place"),
        (np.arange(100), {}, "a column for each feature"),
        ([[1.0], [np.nan]], {}, "row 1"),
        (blobs(50), {"metric": "bent"}, "euclidean"),
        (blobs(50), {"noise": 5}, "between 0 and 1"),
        (blobs(50), {"noise": 0.1, "eps": 1}, "either eps or noise"),
        (blobs(50), {"min_samples": 1}, "from 2"),
        (blobs(50), {"window": 2.5}, "window must be"),
    ],
)
def test_unusable_input_is_named(X, options, message):
    with pytest.raises(ValueError, match=message):
        incdbscan.suggest(X, **options)


@pytest.mark.skipif(not EMBEDDINGS.exists(), reason=f"{EMBEDDINGS} is absent")
def test_embeddings_fall_into_many_clusters():
    found = incdbscan.suggest(np.load(EMBEDDINGS)[:800], "cosine")
    assert found.clusters >= 8 and found.noise < 0.5


@pytest.mark.skipif(not LABELLED.exists(), reason=f"{LABELLED} is absent")
def test_small_labelled_sets_are_clustered_as_labelled():
    sets = [(X, groups, incdbscan.suggest(X)) for X, groups in labelled_sets(LABELLED) if len(X) <= 800]
    assert np.mean([agreement(X, groups, found.eps, found.min_samples) for X, groups, found in sets]) > 0.9


def test_it_needs_no_optional_package():
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['sklearn', 'plotly', 'pandas']));"
        "import incdbscan, numpy; incdbscan.suggest(numpy.random.rand(100, 2))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
