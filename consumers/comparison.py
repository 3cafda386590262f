"""One window, clustered by this engine and by scikit-learn's k-means, OPTICS and HDBSCAN."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.cluster import HDBSCAN, OPTICS, KMeans
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import incdbscan
from consumers.text_table import TextTable
from incdbscan import EARTH_RADIUS, Floats, Ints
from incdbscan.stream import Events, Settings
from incdbscan.tuning import Tuning, distance_text, sample

MAX_POINTS = 3_000  # scikit-learn's OPTICS takes time in proportion to the square of this
SMALLEST_CLUSTER = 0.05  # Left to themselves, OPTICS and HDBSCAN cut a shape into dozens of pieces.


class Result(NamedTuple):
    method: str
    settings: str
    labels: Ints
    seconds: float
    agreement: float | None  # adjusted Rand index against the truth, with noise as one more group


@dataclass(frozen=True)
class Comparison:
    points: Floats
    window_size: int
    eps: float
    results: list[Result]
    roles: Any  # under DBSCAN
    ordering: Ints  # of the points, by OPTICS
    reachability: Floats  # of each point, in the unit of eps

    @property
    def caption(self) -> str:
        if len(self.points) == self.window_size:
            return f"One window of {self.window_size:,} points, by four methods."
        return (
            f"A sample of {len(self.points):,} of one window's {self.window_size:,} points, by four methods. "
            "DBSCAN's settings are those suggested for the sample, which is sparser."
        )

    def table(self) -> TextTable:
        """A row for each method."""
        columns = ["method", "settings", "clusters", "noise", "seconds", "agreement (ARI)"]
        rows = [
            [
                result.method,
                result.settings,
                f"{len(np.unique(result.labels[result.labels >= 0])):,}",
                f"{np.mean(result.labels < 0):.1%}",
                f"{result.seconds:.3f}",
                *([] if result.agreement is None else [f"{result.agreement:.2f}"]),
            ]
            for result in self.results
        ]
        return TextTable(columns[: len(rows[0])], rows)


def compare(tuning: Tuning, truth: str | None) -> Comparison:
    """Compare the methods on the example window. `truth` names one of its events' extra columns."""
    window, settings = tuning.example.events, tuning.settings
    events = window.take(sample(np.arange(len(window)), MAX_POINTS))
    points, clusters = np.ascontiguousarray(events.points), tuning.suggestion.clusters
    eps, min_samples = settings.eps, settings.min_samples
    if len(events) < len(window):
        sparser = incdbscan.suggest(points, settings.metric, p=settings.p)
        eps, min_samples, clusters = sparser.eps, sparser.min_samples, sparser.clusters
    groups = None if truth is None else _groups(events, truth)

    def result(method: str, described: str, cluster: Callable[[], Ints]) -> Result:
        # One thread each, for times that compare. Copies of a point make OPTICS warn of a division by zero.
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            started = time.perf_counter()
            labels = cluster()
            seconds = time.perf_counter() - started
        agreement = None if groups is None else float(adjusted_rand_score(groups, labels))
        return Result(method, described, labels, seconds, agreement)

    model = incdbscan.IncrementalDBSCAN(eps, min_samples, metric=settings.metric, p=settings.p)
    X, metric, unit = _for_scikit_learn(points, settings)
    smallest = max(min_samples, round(len(points) * min(SMALLEST_CLUSTER, 0.25 / max(clusters, 1))))
    density = {"min_samples": min_samples, "min_cluster_size": smallest}
    described = ", ".join(f"{name} {value}" for name, value in density.items())
    optics, hdbscan = OPTICS(**density, **metric), HDBSCAN(**density, **metric, copy=True)
    kmeans = KMeans(max(2, clusters), n_init=10, random_state=0)
    results = [
        result(
            "DBSCAN",
            f"eps {distance_text(eps, settings.metric)}, min_samples {min_samples}",
            lambda: model.labels(model.insert(points).inserted),
        ),
        result("k-means", f"k {kmeans.n_clusters}", lambda: kmeans.fit_predict(X)),
        result("OPTICS", described, lambda: optics.fit_predict(X)),
        result("HDBSCAN", described, lambda: hdbscan.fit_predict(X)),
    ]
    return Comparison(
        points, len(window), eps, results, model.roles(), optics.ordering_, unit(optics.reachability_)
    )


def _groups(events: Events, truth: str) -> Ints:
    groups: Ints = events.extra[truth].fill_null("").dictionary_encode().indices.to_numpy()
    return groups


def _for_scikit_learn(
    points: Floats, settings: Settings
) -> tuple[Floats, dict[str, Any], Callable[[Floats], Floats]]:
    """The points, a metric's arguments, and a function from its distances back to the unit of eps.

    Angles become straight distances between unit vectors, which k-means can use too.
    """
    if settings.metric == "cosine":
        return points / np.linalg.norm(points, axis=1, keepdims=True), {}, lambda chords: chords**2 / 2
    if settings.on_sphere:
        latitude, longitude = (np.radians(points) if settings.metric == "geo" else points).T
        across = np.cos(latitude)
        vectors = np.column_stack([across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)])
        radius = EARTH_RADIUS if settings.metric == "geo" else 1.0
        return vectors, {}, lambda chords: 2 * radius * np.arcsin(np.where(chords <= 2, chords / 2, np.nan))
    metric = {"metric": settings.metric} | ({"metric_params": {"p": settings.p}} if settings.p else {})
    # scikit-learn loses precision far from the origin, and OPTICS rounds distances to 15 decimals.
    spread = float(np.ptp(points, axis=0).max()) or 1.0
    return (points - points.mean(axis=0)) / spread, metric, lambda distances: distances * spread
