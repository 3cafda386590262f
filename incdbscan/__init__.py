"""Exact DBSCAN on data that keeps changing.

Names load on first use, so that importing the package costs nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from incdbscan.changes import EVENT_KINDS, Change, Changes, ClusterEvent, Role
    from incdbscan.driver import precompile
    from incdbscan.interrupts import Interrupted
    from incdbscan.metrics import METRICS, invalid_rows
    from incdbscan.model import IncrementalDBSCAN
    from incdbscan.plotting import plot
    from incdbscan.saving import StateError
    from incdbscan.suggestion import Suggestion, suggest
    from incdbscan.summaries import Cluster
    from incdbscan.window import SlidingWindow

_MODULES = {
    "changes": ("EVENT_KINDS", "Change", "Changes", "ClusterEvent", "Role"),
    "driver": ("precompile",),
    "interrupts": ("Interrupted",),
    "metrics": ("METRICS", "invalid_rows"),
    "model": ("IncrementalDBSCAN",),
    "plotting": ("plot",),
    "saving": ("StateError",),
    "suggestion": ("Suggestion", "suggest"),
    "summaries": ("Cluster",),
    "window": ("SlidingWindow",),
}
__all__ = [
    "EVENT_KINDS",
    "METRICS",
    "Change",
    "Changes",
    "Cluster",
    "ClusterEvent",
    "IncrementalDBSCAN",
    "Interrupted",
    "Role",
    "SlidingWindow",
    "StateError",
    "Suggestion",
    "invalid_rows",
    "plot",
    "precompile",
    "suggest",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            globals()[name] = getattr(importlib.import_module(f"{__name__}.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
