"""The sequential parts of turning values into points: holding steps until a scale is fitted, and lags."""

from incdbscan.engine.jit import Table, entry, inline, kernel, part
from incdbscan.engine.kernels.containers import copy_values, give_back, reserve, row_of, take
from incdbscan.engine.kernels.state import Engine
from incdbscan.stream.kernels.state import OUTAGE, EventStep, KeySlot, StreamState


@kernel
def let_through(state: StreamState, step: EventStep, values: Table[float]) -> None:
    row = take(state.ready_pool)
    state.ready[row] = step
    copy_values(values, row_of(state.ready_values, len(values), row))


@inline
def hold(state: StreamState, key: KeySlot, step: EventStep, values: Table[float]) -> None:
    row = take(state.held_pool)
    state.held[row] = step
    copy_values(values, row_of(state.held_values, len(values), row))
    if key.held:
        state.held[key.last_held].next_held = row
    else:
        key.first_held = row
    key.last_held = row
    key.held += 1


@kernel
def release(state: StreamState, key: KeySlot) -> None:
    """The key's held steps come out together, marked for Python to fit its scale on."""
    row = key.first_held
    for _ in range(key.held):
        step = state.held[row]
        step.fits_scale = True
        let_through(state, step, row_of(state.held_values, state.rules.width, row))
        give_back(state.held_pool, row)
        row = step.next_held
    key.held, key.fitted, key.released = 0, True, True


@entry
def buffer_steps(
    engine: Engine, state: StreamState, steps: Table[EventStep], values: Table[float], due: Table[int]
) -> bool:
    """Fill `state.ready`, in which a key's held steps take the place of the one that completes them.

    Then the slots in `due` are released with what they have.
    """
    while state.row < len(steps) + len(due):
        row = state.row
        at_once = row < len(steps) and steps[row].kind == OUTAGE  # it may have no slot
        key = state.slots[0 if at_once else steps[row].slot if row < len(steps) else due[row - len(steps)]]
        releasing = row >= len(steps) or steps[row].releases
        if not reserve(state.held_pool, 1) & reserve(state.ready_pool, 1 + key.held * releasing):
            return False
        if row < len(steps) and (at_once or key.released):
            let_through(state, steps[row], row_of(values, state.rules.width, row))
        elif row < len(steps):
            hold(state, key, steps[row], row_of(values, state.rules.width, row))
        if releasing:
            release(state, key)
        state.row += 1
    return True


@entry
def add_lags(state: StreamState, steps: Table[EventStep], values: Table[float], points: Table[float]) -> None:
    """Each step's point is its key's recent values, oldest first, and then its own."""
    width = state.rules.width
    remembered = (state.rules.lags - 1) * width
    for row in range(len(steps)):
        if steps[row].deletes:
            continue
        recent = row_of(state.recent, remembered, steps[row].key)
        point = row_of(points, remembered + width, row)
        copy_values(recent, point)
        copy_values(row_of(values, width, row), part(point, remembered, len(point)))
        copy_values(part(point, width, len(point)), recent)
