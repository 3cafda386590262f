"""Squared distances along a few orthonormal axes, from one float32 product.

They never exceed the true ones, whatever the axes and the origin are. So those affect only speed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from incdbscan.engine.arrays import Floats

Singles = NDArray[np.float32]

FARTHEST = 1e15  # in units of eps; clipping only shortens distances, and keeps squares finite
AXIS_COUNTS = (6, 14, 22, 30, 38, 46, 54, 62, 78, 94, 126, 190)
LARGEST_SAMPLE, SMALLEST_SAMPLE, SAMPLE_PROBES = 4096, 512, 128
PRODUCT_NANOSECONDS = 0.022  # for one cell of a product and one axis


class Projection(NamedTuple):
    eps: float  # the unit of its distances
    origin: Floats  # near the data, since the error grows with the distance from it
    axes: Floats | None = None  # [dimension, axis], or None for the coordinates as they are

    @property
    def width(self) -> int:
        """Of a centre or a probe."""
        return (len(self.origin) if self.axes is None else self.axes.shape[1]) + 2

    def scaled(self, places: Floats) -> Floats:
        scaled = places - self.origin
        scaled *= 1 / self.eps
        return scaled.clip(-FARTHEST, FARTHEST, out=scaled)

    def as_centres(self, places: Floats) -> Singles:
        scaled = self.scaled(places)
        return _extended(scaled if self.axes is None else scaled @ self.axes, _squares(scaled))


def _squares(rows: Floats) -> Floats:
    squares: Floats = np.vecdot(rows, rows)
    return squares


def _extended(projected: Floats, full_squares: Floats) -> Singles:
    """Two more columns add the squared lengths to a product, less a bound on its rounding error.

    A sum of n float32 products errs by at most n * 2**-24 times the sum of their sizes, which here is at
    most twice the two squared lengths. The bound is double that, and of the lengths before projecting, so
    it also covers rounding to float32 and the far smaller error of projecting in float64.
    """
    rows, axes = projected.shape
    centres = np.ones((rows, axes + 2), np.float32)
    centres[:, :-2] = projected
    centres[:, -1] = _squares(projected) - (axes + 8) * 2.0**-22 * full_squares
    return centres


def as_probes(centres: Singles) -> Singles:
    """A probe times a centre is at most their squared distance."""
    probes = centres * np.float32(-2)
    probes[:, -2:] = centres[:, :-3:-1]
    return probes


def _principal_axes(rows: Floats, count: int) -> Floats:
    """Roughly, by subspace iteration, whose cost is linear in the dimensions."""
    basis = np.linalg.qr(rows.T @ (rows @ rows[:count].T))[0]
    spanned = rows @ basis
    axes: Floats = basis @ np.linalg.eigh(spanned.T @ spanned)[1][:, ::-1]
    return axes


def _share_passing(projected: Floats, full_squares: Floats, limits: Floats) -> float:
    centres = _extended(projected, full_squares)
    return float(np.mean(as_probes(centres[:SAMPLE_PROBES]) @ centres[SAMPLE_PROBES:].T <= limits))


def fit_projection(
    sample: Floats, eps: float, groups: int, reaches: Sequence[float], recheck_nanoseconds: float
) -> Projection:
    """The one under which a search costs least: each axis costs its product, and saves some rechecks."""
    plain, dimensions = Projection(eps, np.median(sample[:SAMPLE_PROBES], axis=0)), sample.shape[1]
    counts = [count for count in AXIS_COUNTS if count <= dimensions // 2]
    if len(sample) < SMALLEST_SAMPLE or not counts:
        return plain
    rows = plain.scaled(sample)
    axes, squares = _principal_axes(rows - rows.mean(axis=0), counts[-1]), _squares(rows)
    projected, limits = rows @ axes, np.resize(np.minimum(reaches, FARTHEST), (SAMPLE_PROBES, 1)) ** 2
    costs = [
        count * PRODUCT_NANOSECONDS * (1 + 2 * dimensions / groups)
        + _share_passing(projected[:, :count], squares, limits) * recheck_nanoseconds
        for count in counts
    ]
    plain_cost = (
        dimensions * PRODUCT_NANOSECONDS + _share_passing(rows, squares, limits) * recheck_nanoseconds
    )
    if plain_cost < min(costs):
        return plain
    return plain._replace(axes=axes[:, : counts[np.argmin(costs)]].copy())
