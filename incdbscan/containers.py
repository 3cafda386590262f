"""What pandas, Arrow and SciPy hand over, as arrays that the engine's own checks can judge."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from incdbscan.engine import metrics


def plain_rows(X: Any) -> Any:
    """A column of vectors becomes a matrix, and pandas' NA becomes NaN."""
    if isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.dtype != object):
        return X
    if hasattr(X, "toarray"):
        raise ValueError("X is a sparse matrix; pass X.toarray()")
    if (cells := np.asanyarray(X)).dtype != object:
        return cells
    if hasattr(X, "isna"):
        cells = np.where(X.isna(), np.nan, cells)
    if cells.shape[1:] not in ((), (1,)) or not any(map(np.ndim, cells.flat)):
        return cells
    vectors = list(cells.flat)
    for row, vector in enumerate(vectors):
        if np.shape(vector) != np.shape(vectors[0]):
            raise ValueError(f"rows 0 and {row} of X are not vectors of one length")
    return np.array(vectors)


def plain_times(times: Any) -> ArrayLike:
    """A pandas series with a zone, in UTC. NumPy would make objects of it, and fail on NaT."""
    zoned = getattr(getattr(times, "dtype", None), "tz", None) is not None
    plain: ArrayLike = times.to_numpy(f"datetime64[{times.dtype.unit}]") if zoned else times
    return plain


def invalid_rows(X: ArrayLike, metric: str | metrics.Distance = "euclidean") -> dict[int, str]:
    """The rows of a 2-D array that a model would refuse, each with the reason.

    >>> invalid_rows([[0.0, 1.0], [float("nan"), 2.0]])
    {1: 'a coordinate is NaN or infinite'}
    """
    return metrics.invalid_rows(plain_rows(X), metric)
