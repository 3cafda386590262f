"""Exact DBSCAN on data that keeps changing.

Names load on first use, so that importing the package costs nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from incdbscan.engine.changes import EVENT_KINDS, Change, Changes, ClusterEvent, Role
    from incdbscan.engine.driver import precompile
    from incdbscan.engine.interrupts import Interrupted
    from incdbscan.engine.metrics import METRICS, invalid_rows
    from incdbscan.engine.saving import StateError
    from incdbscan.engine.summaries import Cluster
    from incdbscan.model import IncrementalDBSCAN
    from incdbscan.plotting import plot
    from incdbscan.tuning import Suggestion, suggest
    from incdbscan.window import SlidingWindow

_MODULES = {
    "engine.changes": ("EVENT_KINDS", "Change", "Changes", "ClusterEvent", "Role"),
    "engine.driver": ("precompile",),
    "engine.interrupts": ("Interrupted",),
    "engine.metrics": ("METRICS", "invalid_rows"),
    "model": ("IncrementalDBSCAN",),
    "plotting": ("plot",),
    "engine.saving": ("StateError",),
    "tuning": ("Suggestion", "suggest"),
    "engine.summaries": ("Cluster",),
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
