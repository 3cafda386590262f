"""Which points a sliding window lets go."""

from incdbscan.engine.jit import inline, kernel
from incdbscan.engine.kernels.containers import NONE, heap_pop, heap_push, reserve
from incdbscan.engine.kernels.point_table import mark_leaving
from incdbscan.engine.kernels.state import Engine

SPARE_ENTRIES = 16


@inline
def reserve_time(engine: Engine) -> bool:
    return not engine.window.timed or reserve(engine.window.pool, engine.window.heap.size + 1)


@kernel
def note_time(engine: Engine, point: int, time: int) -> None:
    window = engine.window
    window.times[point] = time
    heap_push(window.heap, time, point)
    if (
        window.heap.size > 2 * engine.point_table.size + SPARE_ENTRIES
    ):  # mostly stale, after moves and deletes
        window.heap.size, live = 0, engine.point_table.oldest
        while live != NONE:
            heap_push(window.heap, window.times[live], live)
            live = engine.points[live].newer


@kernel
def advance(engine: Engine, time: int, horizon: int) -> None:
    """Move the clock on to `time`, if that is later, and mark_leaving what falls out."""
    window = engine.window
    window.now, window.horizon = max(window.now, time), max(window.horizon, horizon)
    while window.heap.size and window.heap.entries[0].key <= window.horizon:
        point = window.heap.entries[0].item
        heap_pop(window.heap)
        if window.times[point] <= window.horizon:  # else its number now serves a later point
            mark_leaving(engine, point)


@inline
def expire_excess(engine: Engine) -> None:
    while engine.point_table.size > engine.window.size:
        mark_leaving(engine, engine.point_table.oldest)
