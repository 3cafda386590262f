"""From points of any width to the plane."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from incdbscan.engine.metrics import SPHERE_METRICS

Floats = NDArray[np.float64]

FIT_POINTS = 5_000
FIT_SHARE = 0.98  # The rest are the furthest out; a few wild points must not choose the view.


@dataclass(frozen=True)
class Projection:
    """Maps points to (x, y). With no `basis`, their own one or two coordinates are shown."""

    metric: str
    titles: tuple[str, str]
    units: tuple[float, float] = (1.0, 1.0)  # what one unit of distance is on each axis
    basis: Floats | None = None  # (dimensions, 2)
    centre: Floats | float = 0.0
    note: str = ""

    @classmethod
    def fit(
        cls, points: Floats, metric: str, names: Sequence[str] = (), divisors: Sequence[float] | None = None
    ) -> "Projection":
        """A view of these points, whose features were divided by `divisors`."""
        dimensions = points.shape[1]
        names = names or [f"feature {number}" for number in range(dimensions)]
        divisors = divisors or (1.0, 1.0)
        if metric in SPHERE_METRICS:
            return cls(metric, ("longitude", "latitude"))
        if dimensions == 1:
            return cls(metric, ("order of arrival", names[0]), (math.nan, divisors[0]))
        if dimensions == 2:
            return cls(metric, (names[0], names[1]), (divisors[0], divisors[1]))
        centre, basis, kept = _principal_plane(_directions(points[:: len(points) // FIT_POINTS + 1], metric))
        note = (
            f"{dimensions} dimensions are projected onto the two that spread most, with {kept:.0%} of the "
            "variance. Points that overlap here may be far apart."
        )
        titles = ("first principal component", "second principal component")
        return cls(metric, titles, basis=basis, centre=centre, note=note)

    def apply(self, points: Floats, arrivals: NDArray[np.integer] | None = None) -> Floats:
        """The points' places, as (points, 2). `arrivals` numbers them, for data of one dimension."""
        if self.basis is not None:
            return (_directions(points, self.metric) - self.centre) @ self.basis
        if self.metric in SPHERE_METRICS:
            return points[:, ::-1] * (1.0 if self.metric == "geo" else 180 / math.pi)
        if points.shape[1] == 1:
            order = np.arange(len(points)) if arrivals is None else arrivals
            return np.column_stack([order, points[:, 0] * self.units[1]])
        return points * self.units

    def aspect(self, places: Floats) -> float | None:
        """How much longer a unit of y is drawn than one of x, so that a neighbourhood is round."""
        if self.metric in SPHERE_METRICS:
            middle = (places[:, 1].min() + places[:, 1].max()) / 2 if len(places) else 0.0
            return 1 / max(math.cos(math.radians(middle)), 0.05)
        return None if math.isnan(self.units[0]) else self.units[0] / self.units[1]

    def crosses_date_line(self, places: Floats) -> bool:
        """Whether the places lie much closer together with longitudes from 0 to 360."""
        if self.metric not in SPHERE_METRICS or not len(places):
            return False
        return bool(np.ptp(places[:, 0] % 360) < np.ptp(places[:, 0]) / 2)


def _directions(points: Floats, metric: str) -> Floats:
    """Cosine distance ignores length, so the picture does too."""
    return points / np.linalg.norm(points, axis=1, keepdims=True) if metric == "cosine" else points


def _principal_plane(points: Floats) -> tuple[Floats, Floats, float]:
    """The centre, the two directions of greatest variance, and their share of it."""
    if not len(points):
        return np.zeros(points.shape[1]), np.eye(points.shape[1], 2), 1.0
    offsets = np.abs(points - np.median(points, axis=0)).sum(axis=1)
    central = points[offsets <= np.quantile(offsets, FIT_SHARE, method="higher")]
    centre = central.mean(axis=0)
    variances, directions = np.linalg.eigh((central - centre).T @ (central - centre))
    kept = variances[-2:].sum() / variances.sum() if variances.sum() > 0 else 1.0
    return centre, directions[:, :-3:-1], float(kept)
