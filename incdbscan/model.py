"""The public model."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from incdbscan.containers import plain_rows
from incdbscan.engine import reconfiguring, saving, snapshots
from incdbscan.engine.arrays import NO_POINTS, Floats, Ints
from incdbscan.engine.changes import Changes, Role, import_pandas
from incdbscan.engine.clustering import Clustering
from incdbscan.engine.driver import Driver
from incdbscan.engine.ids import Ids
from incdbscan.engine.kernels.entries import COUNT, LABEL, SCORE
from incdbscan.engine.metrics import Distance
from incdbscan.engine.short_path import only_item
from incdbscan.engine.summaries import Cluster, summarise

if TYPE_CHECKING:
    import pandas

Id = int | str


class IncrementalDBSCAN(saving.Saveable):
    """Exact DBSCAN on points that come, move and go. Each update is one step, and returns what it changed.

    >>> model = IncrementalDBSCAN(eps=1.5, min_samples=3)
    >>> changes = model.insert([[0], [1], [2], [3], [10], [11], [12], [20]])
    >>> model.labels(changes.inserted)
    array([ 0,  0,  0,  0,  1,  1,  1, -1])
    >>> model.delete([5]).cluster_events
    [ClusterEvent(step=0, kind='died', label=1, other=None, size=3)]

    `metric` is one of `incdbscan.METRICS`, with `p` for `minkowski`, or a symmetric function of two points.
    `index` is `auto`, `rtree`, `libspatialindex` or `brute`; it changes the speed and never the output.
    A call that is refused has changed nothing. Threads may share a model.
    """

    def __init__(
        self,
        eps: float = 0.5,
        min_samples: int = 5,
        metric: str | Distance = "euclidean",
        index: str = "auto",
        p: float | None = None,
    ) -> None:
        self._clustering = Clustering(eps, min_samples, metric, index, p)

    @property
    def eps(self) -> float:
        return self._clustering.metric.eps

    @property
    def min_samples(self) -> int:
        return self._clustering.min_samples

    @property
    def metric(self) -> str | Distance:
        return self._clustering.metric.function or self._clustering.metric.name

    @property
    def p(self) -> float | None:
        return self._clustering.metric.p

    @property
    def index(self) -> str:
        return self._clustering.index

    @property
    def dimensions(self) -> int | None:
        """The width of the points, or None before the first."""
        return self._clustering.driver.dimensions

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The columns of the first frame that was put in. Later frames must have the same, in that order."""
        return self._clustering.feature_names

    def insert(
        self, X: ArrayLike, ids: Iterable[Id] | None = None, weights: ArrayLike | None = None
    ) -> Changes:
        """Add the rows of X. A live id moves; ids left out count on from the highest so far."""
        with self._clustering as clustering:
            return clustering.apply(
                clustering.checked_points(plain_rows(X)), ids, weights, names=clustering.checked_names(X)
            )

    def delete(self, ids: Iterable[Id], missing_ok: bool = False) -> Changes:
        """Remove points. An unknown id raises KeyError, unless `missing_ok`."""
        if ids is None:
            raise ValueError("ids must be a sequence, not None; to delete every point, pass model.ids")
        with self._clustering as clustering:
            return clustering.apply(NO_POINTS, to_delete=clustering.points_of(ids, missing_ok))

    def update(
        self,
        X: ArrayLike,
        ids: Iterable[Id] | None = None,
        weights: ArrayLike | None = None,
        delete: Iterable[Id] | None = (),
    ) -> Changes:
        """The net effect of deleting and then inserting, as one step."""
        with self._clustering as clustering:
            to_delete = clustering.points_of(() if delete is None else delete)
            given, names = clustering.checked_points(plain_rows(X)), clustering.checked_names(X)
            return clustering.apply(given, ids, weights, names=names, to_delete=to_delete)

    def insert_one(self, x: ArrayLike, id: Id | None = None, weight: int = 1) -> Changes:
        """Add or move one point."""
        short = (clustering := self._clustering).short_path
        if short and weight == 1 and (changes := short.step(clustering, x, id)) is not None:
            return changes
        ids, weights = None if id is None else (id,), None if weight == 1 else (weight,)
        with self._clustering as clustering:
            given, names = clustering.checked_points(_one_row(x)), clustering.checked_names(x)
            return clustering.apply(given, ids, weights, names=names)

    def delete_one(self, id: Id) -> Changes:
        short = (clustering := self._clustering).short_path
        if short and (changes := short.step(clustering, None, id, True)) is not None:
            return changes
        return self.delete((id,))

    def reconfigure(self, eps: float | None = None, min_samples: int | None = None) -> Changes:
        """Cluster the live points with other settings, as one step that hands their labels on.

        >>> model = IncrementalDBSCAN(eps=1, min_samples=2)
        >>> _ = model.insert([[0], [1], [2], [4], [5]])
        >>> model.reconfigure(eps=2).cluster_events
        [ClusterEvent(step=0, kind='merged', label=1, other=0, size=2)]
        """
        with self._clustering as clustering:
            clustering.short_path = None
            return reconfiguring.reconfigure(
                clustering,
                self.eps if eps is None else eps,
                self.min_samples if min_samples is None else min_samples,
            )

    def __len__(self) -> int:
        with self._clustering as clustering:
            return clustering.driver.engine.point_table.size

    def __contains__(self, id: object) -> bool:
        with self._clustering as clustering:
            try:
                return len(clustering.points_of((id,))) > 0
            except (KeyError, ValueError):
                return False

    @property
    def noise_count(self) -> int:
        with self._clustering as clustering:
            return clustering.driver.engine.noise_count

    @property
    def cluster_count(self) -> int:
        with self._clustering as clustering:
            return clustering.driver.engine.cluster_count

    @property
    def ids(self) -> Ids:
        """The live ids, in order of arrival. The methods that take `ids` default to these."""
        with self._clustering as clustering:
            return clustering.ids_of(clustering.points_of(None))

    def _read(self, column: Callable[[Driver, Ints], NDArray[Any]], ids: Iterable[Id] | None) -> NDArray[Any]:
        with self._clustering as clustering:
            return column(clustering.driver, clustering.points_of(ids))

    def points(self, ids: Iterable[Id] | None = None) -> Floats:
        return self._read(Driver.given, ids)

    def weights(self, ids: Iterable[Id] | None = None) -> Ints:
        return self._read(Driver.weights, ids)

    def labels(self, ids: Iterable[Id] | None = None) -> Ints:
        """Each point's cluster, or -1 for noise."""
        return self._read(Driver.labels, ids)

    def roles(self, ids: Iterable[Id] | None = None) -> NDArray[np.uint8]:
        """Each point's `Role`."""
        return self._read(lambda driver, points: driver.field("role", points).view(np.uint8), ids)

    def neighbour_counts(self, ids: Iterable[Id] | None = None) -> Ints:
        """The weight within eps of each point, its own included."""
        return self._read(lambda driver, points: driver.answer(COUNT, driver.places(points))[0], ids)

    def neighbours(self, x: ArrayLike) -> Ids:
        """The ids of the live points within eps of one point, nearest first.

        >>> model = IncrementalDBSCAN(eps=1, min_samples=2)
        >>> _ = model.insert([[0], [1], [9]])
        >>> model.neighbours([0.75])
        array([1, 0])
        """
        with self._clustering as clustering:
            clustering.checked_names(x)
            place = clustering.metric.places(clustering.checked_points(_one_row(x)))
            return clustering.ids_of(clustering.driver.neighbours(place))

    def to_frame(self) -> "pandas.DataFrame":
        """The live points as a pandas data frame: `id`, `label`, `role`, and a column for each coordinate."""
        pandas = import_pandas()
        with self._clustering:
            roles = pandas.Categorical.from_codes(self.roles(), [role.name.lower() for role in Role])
            states = pandas.DataFrame({"id": self.ids, "label": self.labels(), "role": roles})
            names = self.feature_names or [f"x{axis}" for axis in range(self.dimensions or 0)]
            columns = [f"{name}_feature" if name in states else name for name in names]
            return states.join(pandas.DataFrame(self.points(), columns=columns))

    def clusters(self) -> dict[int, Cluster]:
        """A summary for each label.

        >>> model = IncrementalDBSCAN(eps=1, min_samples=2)
        >>> _ = model.insert([[0, 0], [1, 0], [9, 9]])
        >>> model.clusters()[0].centroid
        array([0.5, 0. ])
        """
        with self._clustering as clustering:
            return summarise(clustering)

    def members(self, label: int) -> Ids:
        """A cluster's ids, in order of arrival; those of the noise for -1."""
        with self._clustering as clustering:
            if label == -1:
                return self.ids.compress(self.labels() == -1)
            if (points := clustering.driver.members(label)) is None:
                raise KeyError(f"no cluster has the label {label!r}")
            return clustering.ids_of(points)

    def _ask(self, question: int, X: ArrayLike) -> NDArray[Any]:
        short = (clustering := self._clustering).short_path
        if short and (answer := short.answer(clustering, question, only_item(X))) is not None:
            return answer
        with clustering:
            clustering.checked_names(X)
            places = clustering.metric.places(clustering.checked_points(plain_rows(X)))
            clustering.open_short_path(len(places))
            return clustering.driver.answer(question, places)[question == SCORE]

    def predict(self, X: ArrayLike) -> Ints:
        """The label that a border point would have at each row, else -1. Nothing changes."""
        return self._ask(LABEL, X)

    def outlier_scores(self, X: ArrayLike) -> Floats:
        """The distance from each row at which the live weight reaches `min_samples`, over eps.

        >>> model = IncrementalDBSCAN(eps=1, min_samples=2)
        >>> _ = model.insert([[0], [1]])
        >>> model.outlier_scores([[0.5], [4]])
        array([0.5, 4. ])
        """
        return self._ask(SCORE, X)

    def _capture(self) -> saving.State:
        with self._clustering as clustering:
            return snapshots.capture(clustering)

    @classmethod
    def _restore(cls, state: saving.State, metric: Distance | None) -> Self:
        model = cls.__new__(cls)
        model._clustering = snapshots.restore(state, metric)
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(), self._clustering.metric.function)

    def __repr__(self) -> str:
        engine = self._clustering.driver.engine
        settings = f"eps={self.eps:g}, min_samples={self.min_samples}, metric={self.metric!r}"
        counts = f"{engine.point_table.size:,} points, {engine.cluster_count:,} clusters"
        return f"<IncrementalDBSCAN({settings}): {counts}, {engine.noise_count:,} noise>"


def _one_row(x: ArrayLike) -> NDArray[Any]:
    row = np.asanyarray(x)
    if row.ndim != 1:
        raise ValueError(f"x must be one point, a 1-D sequence of numbers, but has shape {row.shape}")
    return row[None]
