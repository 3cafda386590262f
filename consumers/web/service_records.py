"""Records as they are read back from a topic, to which anybody may have written."""

import math
from typing import Literal, TypeVar

import msgspec

from consumers.web.scene import ALL_KEYS, Axes, Record

Values = dict[str, float] | None


class Summary(msgspec.Struct):
    """What a scene needs at hand."""

    type: Literal["summary"]
    label: int
    size: int
    cores: int
    key: str = ALL_KEYS
    time: str | None = None


class Alert(msgspec.Struct):
    type: Literal["alert"]
    kind: str
    step: int
    key: str = ALL_KEYS
    time: str | None = None
    values: Values = None


Kind = TypeVar("Kind", Summary, Alert)


def decoded(text: bytes, kind: type[Kind]) -> Kind | None:
    """None for anything else."""
    try:
        return msgspec.json.decode(text, type=kind)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
        return None


def axes_of(record: Record, geographic: bool) -> Axes:
    """From a summary or an alert."""
    names = list(record.get("centroid") or record.get("values") or ())
    if len(names) == 2 and (degrees := _degrees(record, names) or geographic):
        return Axes("map", names[::-1], degrees=float(degrees))
    if len(names) > 2:
        note = f"The first two of {len(names)} features. Clusters that overlap here may be far apart."
        return Axes("plane", names[:2], note)
    return Axes(("sizes", "series", "plane")[len(names)], names)


def _degrees(summary: Record, names: list[str]) -> float | None:
    """In a unit of its values, if they lie on a sphere.

    An outline starts at its leftmost corner. That has the first feature's low, unless x is a longitude.
    """
    if "outline" not in summary:
        return None
    corner = summary["outline"]["coordinates"]
    while isinstance(corner[0], list):
        corner = corner[0]
    low, high = summary["bounds"][names[0]]
    if corner[0] == low:
        return None
    return 1.0 if low - 1e-9 <= corner[1] <= high + 1e-9 else math.degrees(1)
