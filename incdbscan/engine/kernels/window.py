"""Which points of the current key leave its sliding window."""

from incdbscan.engine.jit import inline
from incdbscan.engine.kernels.containers import NONE
from incdbscan.engine.kernels.point_table import mark_leaving
from incdbscan.engine.kernels.state import Engine, current_key


@inline
def advance(engine: Engine, time: int, horizon: int) -> None:
    """Move the clock on to `time`, if that is later, and expire the times up to `horizon`."""
    key = current_key(engine)
    key.now, key.horizon = max(key.now, time), max(key.horizon, horizon)
    while key.earliest != NONE and engine.window.times[key.earliest].time <= key.horizon:
        mark_leaving(engine, key.earliest)


@inline
def expire_excess(engine: Engine) -> None:
    key = current_key(engine)
    while key.size > engine.window.size:
        mark_leaving(engine, key.oldest)
