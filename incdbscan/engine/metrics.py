"""The metrics, each as a norm on the places where it puts the caller's points."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from incdbscan.engine.arrays import Floats
from incdbscan.engine.kernels.sphere import place_rows

Distance = Callable[[Floats, Floats], float]

METRICS = ("euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "haversine", "geo")
EARTH_RADIUS = 6_371_008.8
LARGEST = 1e150  # squares of coordinates and of eps must stay within float64
LARGEST_P = 100
LARGEST_MULTIPLIED_P = 8  # up to here, a whole power is taken by multiplying, as the kernels do
HALF_TURN = {"geo": 180.0, "haversine": math.pi}
SPHERE_METRICS = tuple(HALF_TURN)
SPHERE_BOUNDS = {"geo": (90.0, 360.0), "haversine": (math.pi / 2, 2 * math.pi)}
ORDINARY_NORMS = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}


def invalid_rows(X: ArrayLike, metric: str | Distance = "euclidean") -> dict[int, str]:
    """The rows of a 2-D array that a model would refuse, each with the reason.

    >>> invalid_rows([[0.0, 1.0], [float("nan"), 2.0]])
    {1: 'a coordinate is NaN or infinite'}
    """
    X = np.asarray(X, np.float64)
    size = np.abs(X)
    faults: list[tuple[Any, str]] = []  # a mask of rows, and what is wrong with them
    if size.size and not size.item(size.argmax()) <= LARGEST:  # NaN wins, and it is quicker than `max`
        faults += [
            (~np.isfinite(X).all(axis=1), "a coordinate is NaN or infinite"),
            ((size > LARGEST).any(axis=1), f"a coordinate is beyond ±{LARGEST:g}"),
        ]
    if metric == "cosine":
        faults.append((~X.any(axis=1), "a zero vector has no direction, which cosine needs"))
    elif metric == "geo" and not (size <= SPHERE_BOUNDS[metric]).all():
        faults += [
            (size[:, 0] > 90, "the latitude is beyond ±90; are latitude and longitude swapped?"),
            (size[:, 1] > 360, "the longitude is beyond ±360"),
        ]
    elif metric == "haversine":
        outside = (size > SPHERE_BOUNDS["haversine"]).any(axis=1)
        faults.append(
            (outside, "haversine takes latitude, longitude in radians; for degrees use metric 'geo'")
        )
    if not faults:
        return {}
    reasons = {row: reason for faulty, reason in reversed(faults) for row in faulty.nonzero()[0].tolist()}
    return dict(sorted(reasons.items()))


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _checked_norm(metric: Any, p: Any) -> str:
    if not callable(metric) and metric not in METRICS:
        raise ValueError(f"unknown metric {metric!r}; choose {', '.join(METRICS)}, or a function f(a, b)")
    if metric != "minkowski":
        if p is not None:
            raise ValueError(f"p is for metric 'minkowski' only, not for {metric!r}")
        return "custom" if callable(metric) else metric if metric in ORDINARY_NORMS.values() else "euclidean"
    if p is not None and not (_is_number(p) and (1 <= p <= LARGEST_P or p == math.inf)):
        raise ValueError(f"p must be a number from 1 to {LARGEST_P}, or infinity, not {p!r}")
    return ORDINARY_NORMS.get(p or 2, "minkowski")


class Metric:
    """Cosine, haversine and geo are Euclidean on unit vectors, so date line and poles are nothing special.

    `limit` is eps as the engine compares it, before the norm's final root; `reach` is the same after it.
    """

    def __init__(self, metric: str | Distance, eps: float, p: float | None) -> None:
        self.norm = _checked_norm(metric, p)
        if not (_is_number(eps) and 1 / LARGEST <= eps <= LARGEST):
            raise ValueError(
                f"eps must be a positive number (from {1 / LARGEST:g} to {LARGEST:g}), not {eps!r}"
            )
        self.function = metric if callable(metric) else None
        self.name = "custom" if callable(metric) else metric
        self.eps, self.p = float(eps), None if p is None else float(p)
        self.is_spherical = self.name in HALF_TURN
        self.radius = {"geo": EARTH_RADIUS, "haversine": 1.0}.get(self.name, 0.0)
        self.keeps_given = self.is_spherical or self.name in ("cosine", "custom")
        self.scale = math.ldexp(1, -math.frexp(eps)[1])  # a power of two changes no rounding
        self.limit = self._power_of(self.eps)
        self.reach = math.sqrt(self.limit) if self.norm == "euclidean" else self.eps

    def _power_of(self, distance: float) -> float:
        if self.name == "cosine":
            return 2 * distance if distance < 2 else 5.0  # rounding may put opposite vectors just past 4
        if self.is_spherical:
            angle = distance / self.radius
            return (2 * math.sin(angle / 2)) ** 2 if angle < math.pi else 5.0
        if self.norm == "minkowski" and self.p:
            multiplied = self.p.is_integer() and self.p <= LARGEST_MULTIPLIED_P
            scaled = distance * self.scale
            return math.prod([scaled] * int(self.p)) if multiplied else math.pow(scaled, self.p)
        return distance * distance if self.norm == "euclidean" else distance

    @property
    def join_limit(self) -> float:
        """Two places this near a third are surely neighbours."""
        exponent = {"euclidean": 2, "minkowski": self.p}.get(self.norm) or 1
        return self.limit * math.pow(0.5, exponent) * (1 - 1e-9)

    def bounds(self, dimensions: int) -> tuple[float, ...]:
        """The largest size of each coordinate."""
        return SPHERE_BOUNDS.get(self.name, (LARGEST,) * dimensions)

    def places(self, X: Floats) -> Floats:
        if self.name == "cosine":
            X = X / np.ldexp(
                1.0, np.frexp(np.abs(X).max(axis=1, keepdims=True, initial=0))[1]
            )  # no underflow
            X /= np.sqrt((X * X).sum(axis=1, keepdims=True))
        if not self.is_spherical:
            return X
        places = np.empty((len(X), 3))
        place_rows(X.ravel(), HALF_TURN[self.name], places.ravel())
        return places

    def call(self, a: Floats, b: Floats) -> float:
        assert self.function
        distance = float(self.function(a, b))
        if math.isnan(distance):
            raise ValueError(f"the metric returned NaN for {a} and {b}")
        return max(0.0, distance)  # a cosine distance, for one, may round to just under 0
