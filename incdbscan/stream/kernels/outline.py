"""The convex hull of a cluster with two features, by Quickhull."""

from incdbscan.engine.jit import inline, kernel
from incdbscan.engine.kernels.containers import put, take
from incdbscan.engine.kernels.state import Engine
from incdbscan.engine.kernels.summaries import unwrapped
from incdbscan.stream.kernels.state import StreamState

HALF_BITS = 32  # a pending edge keeps the start and the end of its points in one key


@inline
def x_at(state: StreamState, corner: int) -> float:
    return state.corners[2 * corner]


@inline
def y_at(state: StreamState, corner: int) -> float:
    return state.corners[2 * corner + 1]


@inline
def set_corner(state: StreamState, corner: int, x: float, y: float) -> None:
    state.corners[2 * corner], state.corners[2 * corner + 1] = x, y


@inline
def lay_out(engine: Engine, state: StreamState, first: int, centre: float) -> None:
    """Copy the points in `engine.found` to the corners from `first` on, and list those there instead."""
    half_turn = engine.space.half_turn
    for index in range(engine.found.size):
        x, y = state.values[2 * engine.found.items[index]], state.values[2 * engine.found.items[index] + 1]
        if half_turn:
            x, y = unwrapped(y, centre, half_turn) * (180 / half_turn), x * (180 / half_turn)
        set_corner(state, first + index, x, y)
        engine.found.items[index] = first + index


@inline
def outside(state: StreamState, start: int, end: int, corner: int) -> float:
    """Positive to the right of the edge."""
    x, y = x_at(state, start), y_at(state, start)
    return (x_at(state, corner) - x) * (y_at(state, end) - y) - (y_at(state, corner) - y) * (
        x_at(state, end) - x
    )


@kernel
def gather_outside(engine: Engine, state: StreamState, start: int, end: int, first: int, stop: int) -> int:
    """Move the listed corners that lie outside the edge to the front, and return where they end."""
    items = engine.found.items
    for index in range(first, stop):
        if items[index] != end and outside(state, start, end, items[index]) > 0:
            items[first], items[index] = items[index], items[first]
            first += 1
    return first


@kernel
def farthest(engine: Engine, state: StreamState, start: int, end: int, first: int, stop: int) -> int:
    """Of several, one at an end of their line."""
    best = engine.found.items[first]
    rank = (outside(state, start, end, best), x_at(state, best), y_at(state, best))
    for index in range(first + 1, stop):
        corner = engine.found.items[index]
        own = (outside(state, start, end, corner), x_at(state, corner), y_at(state, corner))
        if own > rank:
            best, rank = corner, own
    return best


@inline
def add_corner(state: StreamState, corner: int) -> None:
    set_corner(state, take(state.corner_pool), x_at(state, corner), y_at(state, corner))


@kernel
def trace_side(engine: Engine, state: StreamState, start: int, last: int) -> None:
    """Add the hull's corners from `start` to before `last`. Edges wait in `engine.sorted`, by their ends."""
    put(engine.sorted, 0, gather_outside(engine, state, start, last, 0, engine.found.size), last)
    pending = 1
    while pending:
        pending -= 1
        edge = engine.sorted[pending]
        first, stop, end = edge.key >> HALF_BITS, edge.key & (1 << HALF_BITS) - 1, edge.item
        if first == stop:
            add_corner(state, start)
            start = end
            continue
        apex = farthest(engine, state, start, end, first, stop)
        middle = gather_outside(engine, state, start, apex, first, stop)
        stop = gather_outside(engine, state, apex, end, middle, stop)
        put(engine.sorted, pending, middle << HALF_BITS | stop, end)
        put(engine.sorted, pending + 1, first << HALF_BITS | middle, apex)
        pending += 2


@inline
def room_to_outline(members: int) -> int:
    """In corners. Rounding may put a point on both sides."""
    return 3 * members


@kernel
def log_outline(engine: Engine, state: StreamState, centre: float) -> None:
    """Add the corners of `engine.found`, anticlockwise, and spoil that list. `centre` is a longitude."""
    first = left = right = state.corner_pool.used + 2 * engine.found.size
    lay_out(engine, state, first, centre)
    for corner in range(first, first + engine.found.size):
        place = (x_at(state, corner), y_at(state, corner))
        left = corner if place < (x_at(state, left), y_at(state, left)) else left
        right = corner if place > (x_at(state, right), y_at(state, right)) else right
    trace_side(engine, state, left, right)
    if left != right:
        trace_side(engine, state, right, left)
