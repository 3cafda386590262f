"""Exact DBSCAN on data that keeps changing.

Names load on first use, so that importing the package costs nothing. `incdbscan.stream`, `incdbscan.tuning`
and `incdbscan.plotting` have further public names, for programs that build on them.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from incdbscan.containers import invalid_rows
    from incdbscan.engine.arrays import Floats, Ints, Mask
    from incdbscan.engine.changes import EVENT_KINDS, Change, Changes, ClusterEvent, Role
    from incdbscan.engine.interrupts import Interrupted
    from incdbscan.engine.metrics import EARTH_RADIUS, METRICS
    from incdbscan.engine.summaries import Cluster
    from incdbscan.errors import InputError, StateError
    from incdbscan.files import draft_of
    from incdbscan.model import IncrementalDBSCAN
    from incdbscan.plotting import plot
    from incdbscan.stream import Records, Stream
    from incdbscan.tuning import Suggestion, suggest
    from incdbscan.window import SlidingWindow

_MODULES = {
    "containers": ("invalid_rows",),
    "engine.arrays": ("Floats", "Ints", "Mask"),
    "engine.changes": ("EVENT_KINDS", "Change", "Changes", "ClusterEvent", "Role"),
    "engine.interrupts": ("Interrupted",),
    "engine.metrics": ("EARTH_RADIUS", "METRICS"),
    "engine.summaries": ("Cluster",),
    "errors": ("InputError", "StateError"),
    "files": ("draft_of",),
    "model": ("IncrementalDBSCAN",),
    "plotting": ("plot",),
    "stream": ("Records", "Stream"),
    "tuning": ("Suggestion", "suggest"),
    "window": ("SlidingWindow",),
}
__all__ = [
    "EARTH_RADIUS",
    "EVENT_KINDS",
    "METRICS",
    "Change",
    "Changes",
    "Cluster",
    "ClusterEvent",
    "Floats",
    "IncrementalDBSCAN",
    "InputError",
    "Interrupted",
    "Ints",
    "Mask",
    "Records",
    "Role",
    "SlidingWindow",
    "StateError",
    "Stream",
    "Suggestion",
    "draft_of",
    "invalid_rows",
    "plot",
    "precompile",
    "suggest",
]


def precompile() -> None:
    """Compile the whole engine now, or load it from the cache, so that no later call waits for that."""
    importlib.import_module(f"{__name__}.stream")
    importlib.import_module(f"{__name__}.engine.jit").compile_entries()
    importlib.import_module("pyarrow").array(
        []
    )  # Arrow imports pandas, if it is there, on its first conversion


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            globals()[name] = getattr(importlib.import_module(f"{__name__}.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
