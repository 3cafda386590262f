"""Positions on the Earth: one field that holds both coordinates, and values that are no position."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from incdbscan.engine.arrays import Floats
from incdbscan.stream.columns import is_text
from incdbscan.stream.debezium import Finder
from incdbscan.stream.numbers import fits, read_numbers

NUMBER = r"[-+−]?[\d.]+(?:[eE][-+]?\d+)?"
SPELLINGS = (
    rf"^\s*[(\[]?\s*(?P<lat>{NUMBER})\s*,\s*(?P<lon>{NUMBER})\s*[)\]]?\s*$",
    rf"(?i)^\s*(?:SRID=4326;)?POINT\s*[ZM]*\s*\(\s*(?P<lon>{NUMBER})\s+(?P<lat>{NUMBER})(?:\s+{NUMBER})*\s*\)\s*$",
)
ONE_NUMBER = r"\s*[-+−]?\d+,\d+\s*"  # with a decimal comma
NO_FIX = 91, 181


def position_names(name: str) -> tuple[str, str, str]:
    """The type, the latitude and the longitude of a GeoJSON geometry."""
    return f"{name}.type", f"{name}.coordinates.1", f"{name}.coordinates.0"


def read_positions(column: pa.Array, name: str, find: Finder) -> Floats:
    """Latitude and longitude, from a GeoJSON point, "48.1,11.5" or "POINT (11.5 48.1)". NaN for all else."""
    points = np.full((len(column), 2), np.nan)
    kinds, *coordinates = map(find, position_names(name))
    if kinds is not None and is_text(kinds.type) and all(each is not None for each in coordinates):
        rows = fits(kinds, "Point")
        points[rows] = np.column_stack(list(map(read_numbers, coordinates)))[rows]
    for spelling in SPELLINGS if is_text(column.type) else ():
        if (found := pc.extract_regex(column, spelling)).null_count < len(found):
            rows = found.is_valid().to_numpy(zero_copy_only=False) & ~fits(column, ONE_NUMBER)
            points[rows] = np.column_stack([read_numbers(found.field(part)) for part in ("lat", "lon")])[rows]
    return points


def position_fault(name: str, cell: str, kind: Any) -> str:
    """Why a cell, quoted if it is not empty, is no position. `kind` is its GeoJSON type, if it has one."""
    if kind == "projected Point":
        return f"is in projected units, not degrees; give `features` {name}.coordinates without `metric` geo"
    if isinstance(kind, str):
        return "has no coordinates" if kind == "Point" else f"is a {kind[:40]}, not a Point"
    advice = "`metric` geo needs two `features`, or one such as '48.1,11.5' or a GeoJSON point"
    return f"is {cell}, not a position; {advice}" if cell else "is missing"


def impossible_positions(points: Floats) -> Iterator[tuple[int, str]]:
    """Those that a swap of latitude and longitude would not mend."""
    for row in np.flatnonzero(np.abs(points[:, 0]) > 90).tolist():
        latitude, longitude = points[row].tolist()
        if (latitude, longitude) == NO_FIX:
            yield row, "it has no position: AIS writes 91, 181 for that"
        elif abs(longitude) > 90 or abs(latitude) > 360:
            yield row, f"{latitude:.10g}, {longitude:.10g} is no latitude and longitude in degrees"
