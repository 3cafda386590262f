"""Finds a model's component by its label, without a scan for each of many labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

SCANS_WORTH_A_MAP = 32  # building the map costs about as much as so many scans


class LabelLookup:
    """Steps do not update the map, so each of its answers is checked."""

    def __init__(self) -> None:
        self._components: dict[int, int] = {}  # by label
        self._scans = 0

    def find(self, components: NDArray[Any], label: int) -> int | None:
        labels, groups = components["label"], components["groups"]
        known = self._components.get(label)
        if known is not None and labels[known] == label and groups[known] > 0:
            return known
        self._scans += 1
        if self._scans % SCANS_WORTH_A_MAP == 0:
            live = np.flatnonzero(groups > 0)
            self._components = dict(zip(labels[live].tolist(), live.tolist(), strict=True))
        matches = np.flatnonzero((labels == label) & (groups > 0))
        return int(matches[0]) if len(matches) else None
