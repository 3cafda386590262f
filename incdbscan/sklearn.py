"""A drop-in for scikit-learn's DBSCAN that can also take more data, and label new points."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from incdbscan.engine.arrays import Floats, Ints
from incdbscan.engine.changes import Role
from incdbscan.engine.inputs import unmasked
from incdbscan.engine.metrics import Distance
from incdbscan.model import IncrementalDBSCAN

try:
    from sklearn.base import BaseEstimator, ClusterMixin
    from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError('incdbscan.sklearn needs scikit-learn: pip install ".[sklearn]"') from error

ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "p": "minkowski",
}
ALGORITHMS = ("auto", "ball_tree", "kd_tree", "brute")
MODEL_SETTINGS = ("eps", "min_samples", "metric", "p")


class DBSCAN(ClusterMixin, BaseEstimator):
    """scikit-learn's DBSCAN, with `partial_fit` and `predict`.

    >>> clusterer = DBSCAN(eps=1.5, min_samples=2).fit([[0], [1], [4]])
    >>> clusterer.labels_
    array([ 0,  0, -1])
    >>> clusterer.partial_fit([[5]]).labels_
    array([0, 0, 1, 1])

    A border point between two clusters goes to the nearer, where scikit-learn goes by row order.
    `algorithm`, `leaf_size` and `n_jobs` never change a result, so they are accepted and not used.
    The fitted attributes cover every row since `fit`, and `model_` is the `IncrementalDBSCAN` behind them.
    """

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: str | Distance = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.n_jobs = n_jobs

    def _new_model(self) -> IncrementalDBSCAN:
        if self.metric == "precomputed":
            raise ValueError("metric='precomputed' is not supported: new points need coordinates")
        if self.algorithm not in ALGORITHMS:
            raise ValueError(f"unknown algorithm {self.algorithm!r}; choose {', '.join(ALGORITHMS)}")
        parameters = dict(self.metric_params or {})
        p = parameters.pop("p", self.p)
        if parameters:
            raise ValueError(f"metric_params {sorted(parameters)} are not supported; only 'p' is")
        metric = self.metric if callable(self.metric) else ALIASES.get(self.metric, self.metric)
        return IncrementalDBSCAN(self.eps, self.min_samples, metric, p=p if metric == "minkowski" else None)

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster X afresh. Weights must be positive whole numbers."""
        return self._add(X, sample_weight, afresh=True)

    def partial_fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Add rows. The result is that of `fit` on all rows so far."""
        return self._add(X, sample_weight, afresh=not hasattr(self, "model_"))

    def _add(self, X: ArrayLike, sample_weight: ArrayLike | None, afresh: bool) -> Self:
        model = self._new_model()
        if not afresh:
            changed = [name for name in MODEL_SETTINGS if getattr(model, name) != getattr(self.model_, name)]
            if changed:
                raise ValueError(
                    f"{' and '.join(changed)} changed since the first rows; call fit to start afresh"
                )
            model = self.model_
        X = self._checked(X, model, afresh)
        weights = (
            None
            if sample_weight is None
            else _check_sample_weight(unmasked("sample_weight", sample_weight), X)
        )
        if weights is not None and not ((weights >= 1) & (weights % 1 == 0)).all():
            raise ValueError(
                "sample_weight must be whole numbers; zero and negative weights are not supported"
            )
        model.insert(X, weights=weights)
        self.model_: IncrementalDBSCAN = model
        self._fitted: dict[str, Any] = {}
        return self

    def _checked(self, X: ArrayLike, model: IncrementalDBSCAN, reset: bool) -> Floats:
        """scikit-learn's own check drops a mask, and knows nothing of latitudes."""
        if np.ma.is_masked(X):
            raise ValueError("X has masked cells")
        model._clustering.checked_names(X)
        return np.asarray(validate_data(self, X, reset=reset))

    def _read_model(self) -> dict[str, Any]:
        """Done on demand, so that `partial_fit` costs what its own rows do."""
        check_is_fitted(self)
        if not self._fitted:
            labels, cores = self.model_.labels(), np.flatnonzero(self.model_.roles() == Role.CORE)
            stable, first_cores = np.unique(labels[cores], return_index=True)
            numbers = np.full(stable.max(initial=-1) + 2, -1)  # the last one is for noise
            numbers[stable[np.argsort(first_cores)]] = np.arange(len(stable))
            components = self.model_.points(self.model_.ids[cores])
            self._fitted.update(numbers=numbers, labels=numbers[labels], cores=cores, components=components)
        return self._fitted

    @property
    def labels_(self) -> Ints:
        """Clusters count from 0 in the order of their first cores, and noise is -1."""
        return np.asarray(self._read_model()["labels"])

    @property
    def core_sample_indices_(self) -> Ints:
        return np.asarray(self._read_model()["cores"])

    @property
    def components_(self) -> Floats:
        return np.asarray(self._read_model()["components"])

    def predict(self, X: ArrayLike) -> Ints:
        """The label that a border point would have at each row, else -1."""
        numbers = self._read_model()["numbers"]
        return np.asarray(numbers[self.model_.predict(self._checked(X, self.model_, reset=False))])


def dbscan(
    X: ArrayLike,
    eps: float = 0.5,
    *,
    metric: str | Distance = "minkowski",
    sample_weight: ArrayLike | None = None,
    **parameters: Any,
) -> tuple[Ints, Ints]:
    """scikit-learn's function: the indices of the cores, and the labels. `parameters` are those of `DBSCAN`.

    >>> dbscan([[0], [1], [4]], eps=1.5, min_samples=2)
    (array([0, 1]), array([ 0,  0, -1]))
    """
    fitted = DBSCAN(eps, metric=metric, **parameters).fit(X, sample_weight=sample_weight)
    return fitted.core_sample_indices_, fitted.labels_
