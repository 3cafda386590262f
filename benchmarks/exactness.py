"""Checks a model against DBSCAN worked out with scikit-learn's searches, in chunks to spare memory."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors

from incdbscan import IncrementalDBSCAN, Role

ROWS_AT_ONCE = 2000


def check(model: IncrementalDBSCAN) -> None:
    """Raise unless cores, noise and the grouping of cores are DBSCAN's."""
    points, labels = model.points(), model.labels()
    if model.metric == "geo":
        search = NearestNeighbors(radius=model.eps / 6_371_008.8, metric="haversine")
        points = np.radians(points)
    else:
        search = NearestNeighbors(radius=model.eps, metric=model.metric, p=model.p or 2)
    search.fit(points)
    core = search.kneighbors(points, model.min_samples)[0][:, -1] <= search.radius
    clusters, reached = np.arange(len(points)), np.zeros(len(points), bool)
    cores = np.flatnonzero(core)
    for rows in np.split(cores, range(ROWS_AT_ONCE, len(cores), ROWS_AT_ONCE)) if len(cores) else ():
        lists = search.radius_neighbors(points[rows], return_distance=False)
        near, origins = np.concatenate(lists), np.repeat(clusters[rows], [len(found) for found in lists])
        reached[near] = True
        joins = core[near] & (clusters[near] != origins)
        edges = (np.ones(joins.sum(), bool), (origins[joins], clusters[near[joins]]))
        clusters = connected_components(coo_array(edges, (len(points),) * 2), directed=False)[1][clusters]
    np.testing.assert_array_equal(model.roles() == Role.CORE, core)
    np.testing.assert_array_equal(labels >= 0, reached)
    pairs = np.unique(np.column_stack([labels, clusters])[core], axis=0)
    np.testing.assert_equal([len(np.unique(pairs[:, 0])), len(np.unique(pairs[:, 1]))], [len(pairs)] * 2)
