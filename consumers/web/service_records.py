"""Records as they are read back from a topic, to which anybody may have written."""

import math
from contextlib import suppress
from typing import Literal

import msgspec
import numpy as np

from consumers.web.scene import ALL_KEYS, Axes, Record

Values = dict[str, float] | None


class Summary(msgspec.Struct):
    """What the server itself reads of one."""

    type: Literal["summary"]
    label: int
    size: int
    key: str = ALL_KEYS
    time: str | None = None
    centroid: Values = None


class Alert(msgspec.Struct):
    type: Literal["alert"]
    kind: str
    step: int
    key: str = ALL_KEYS
    time: str | None = None
    values: Values = None


def decoded(text: bytes, kind: type[Summary | Alert]) -> Record | None:
    """None for anything else."""
    try:
        msgspec.convert(record := msgspec.json.decode(text, type=Record), kind)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
        return None
    return record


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
    with suppress(LookupError, TypeError, ValueError):  # it has no outline
        x, y = np.ravel(summary["outline"]["coordinates"])[:2].tolist()
        low, high = summary["bounds"][names[0]]
        if x != low:
            return 1.0 if low - 1e-9 <= y <= high + 1e-9 else math.degrees(1)
    return None
