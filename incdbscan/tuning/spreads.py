"""How far the features spread, and the codes for "no value" that would distort that."""

import re
from typing import NamedTuple

import numpy as np

from incdbscan.engine.arrays import Floats
from incdbscan.stream.scaling import fit_divisors

FIT_ROWS = 100_000
WILD_SHARE = 0.01
CODE = re.compile(r"-\d+|-?9{2,}(\.9+)?")


class Spreads(NamedTuple):
    """The divisors, and the ratio of the widest feature to the narrowest."""

    divisors: tuple[float, ...]
    ratio: float
    widest: int
    narrowest: int


def thinned(points: Floats) -> Floats:
    return points[:: len(points) // FIT_ROWS + 1]


def spreads(points: Floats, method: str, tamed: bool = False) -> Spreads:
    """The divisors of `--scale method`, to four digits. A constant feature is neither wide nor narrow.

    `tamed` clips wild values first: one 999999 would otherwise scale its feature to nothing.
    """
    sample = thinned(points)
    sample = np.clip(sample, *_tame_range(sample)) if tamed and len(sample) else sample
    divisors = fit_divisors(sample, method)
    varying = np.flatnonzero((sample != sample[:1]).any(axis=0))
    by_spread = varying[np.argsort(divisors[varying])].tolist() or [0]
    narrowest, widest = by_spread[0], by_spread[-1]
    rounded = tuple(float(f"{divisor:.4g}") for divisor in divisors)
    return Spreads(rounded, rounded[widest] / rounded[narrowest], widest, narrowest)


def _tame_range(values: Floats) -> tuple[Floats, Floats]:
    """That of nearly all values, and as much again on each side."""
    low, high = np.quantile(values, [WILD_SHARE, 1 - WILD_SHARE], axis=0, method="closest_observation")
    return low - (high - low), high + (high - low)


def suspect_codes(points: Floats) -> list[float]:
    """Values such as -200 or 9999 that recur, far from all others of their feature."""
    codes = set()
    for values in thinned(points).T if len(points) else ():
        for code in (float(values.min()), float(values.max())):
            if CODE.fullmatch(f"{code:.10g}") and len(values) - 1 > len(others := values[values != code]) > 0:
                gap, (low, high) = np.abs(others - code).min(), _tame_range(others)
                if gap > (high - low) / 3 > 0:
                    codes.add(code)
    return sorted(codes)
