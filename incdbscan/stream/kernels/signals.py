"""How unusual an event is, and in which of its values."""

import math

from incdbscan.engine.jit import Table, inline, kernel, lane, spread, tail
from incdbscan.engine.kernels.containers import NONE, row_of
from incdbscan.engine.kernels.nearest_core import nearest_core
from incdbscan.engine.kernels.queries import exact_count
from incdbscan.engine.kernels.space import add_axis, aim_at_row, coordinate_index, distance_in, take_root
from incdbscan.engine.kernels.state import ABSENT, Engine
from incdbscan.engine.kernels.summaries import value_of
from incdbscan.stream.kernels.output_state import MOST_DIFFERENCES, RECENT_EVENTS, Detail, Record
from incdbscan.stream.kernels.state import EventStep, StreamState

DIGITS = 15  # scaling and scaling back spoils the sixteenth
EXACT_POWERS = 22  # of ten


@inline
def range_of(engine: Engine, state: StreamState, step: EventStep) -> Table[float]:
    return row_of(
        state.ranges, 2 * engine.space.dimensions, step.judged_by if state.rules.frozen else step.key
    )


@kernel
def widen_range(engine: Engine, state: StreamState, step: EventStep, row: int) -> None:
    extremes, dimensions = range_of(engine, state, step), engine.space.dimensions
    for axis in range(dimensions):
        coordinate = engine.batch.places[row * dimensions + axis]
        extremes[axis] = max(extremes[axis], -coordinate)
        extremes[dimensions + axis] = max(extremes[dimensions + axis], coordinate)


@kernel
def share_of_range(engine: Engine, state: StreamState, step: EventStep) -> float:
    """The event's core distance over the diagonal of the box around all earlier points."""
    space, extremes, diagonal = engine.space, range_of(engine, state, step), spread(0.0)
    for axis in range(space.dimensions):
        diagonal = add_axis(
            space, space.norm, diagonal, spread(extremes[axis] + extremes[space.dimensions + axis])
        )
    return take_root(space, step.distance) / take_root(space, lane(diagonal, 0)) if step.distance else 0.0


@kernel
def surge_score(engine: Engine, state: StreamState, step: EventStep, others: int, least: float) -> float:
    """How surprising it is, in nats, that so many neighbours are recent; perhaps 0 if under `least`."""
    aim_at_row(engine.space, engine.batch.places, state.row)
    recent = near = 0
    for place in range(RECENT_EVENTS):
        number = state.newest_points[step.slot * RECENT_EVENTS + place]
        live, point = state.live[number], engine.points[number]
        age = step.number - live.step
        if (
            live.key == step.key
            and 0 < age <= RECENT_EVENTS
            and live.step % RECENT_EVENTS == place
            and point.role != ABSENT
        ):
            recent += 1
            near += distance_in(engine.space, engine.slabs.places, point.slot) <= engine.space.limit
    if near == 0 or near * math.log(others / recent) < least:
        return 0.0
    total, share = exact_count(engine) - 1, recent / others
    if near <= total * share:
        return 0.0
    older = total - near
    return near * math.log(near / (total * share)) + (
        older * math.log(older / (total * (1 - share))) if older else 0.0
    )


@kernel
def unscaled(state: StreamState, coordinate: float, feature: int) -> float:
    divisors, width = state.step_divisors, state.rules.width
    if not len(divisors) or coordinate == 0:
        return coordinate
    value = coordinate * divisors[feature + state.row * width * (len(divisors) > width)]
    decimals = DIGITS - 1 - math.floor(math.log10(abs(value)))
    if not 0 <= decimals <= EXACT_POWERS:
        return value
    return math.floor(value * math.pow(10.0, decimals) + 0.5) / math.pow(10.0, decimals)


@inline
def gap_to(engine: Engine, state: StreamState, judge: Engine, core: int, axis: int) -> float:
    """Under cosine, lengths do not count."""
    space, width = judge.space, state.rules.width * state.rules.lags
    if space.cosine:
        return abs(
            space.probe[axis] - judge.slabs.places[coordinate_index(space, judge.points[core].slot, axis)]
        )
    return abs(
        engine.batch.given[state.row * width + axis]
        - value_of(judge, judge.point_table.given, width, core, axis)
    )


@inline
def rank_difference(
    state: StreamState, record: Record, detail: Detail, feature: int, lag: int, gap: float
) -> None:
    ranked, place = tail(state.differences, record.detail * MOST_DIFFERENCES), detail.differences
    while place and ranked[place - 1].gap < gap:
        if place < MOST_DIFFERENCES:
            ranked[place] = ranked[place - 1]
        place -= 1
    if place < MOST_DIFFERENCES:
        ranked[place].feature, ranked[place].lag, ranked[place].gap = feature, lag, gap
        detail.differences = min(detail.differences + 1, MOST_DIFFERENCES)


@kernel
def log_differences(
    engine: Engine, state: StreamState, judge: Engine, step: EventStep, record: Record
) -> None:
    """The values in which the event differs most from its nearest core, each at the lag where it does."""
    rules, detail = state.rules, state.details[record.detail]
    aim_at_row(judge.space, engine.batch.places, state.row)
    core = nearest_core(judge, NONE if rules.frozen else step.point)
    for feature in range(0 if core == NONE else rules.width):
        widest, widest_lag = 0.0, 0
        for lag in range(rules.lags):
            gap = gap_to(engine, state, judge, core, (rules.lags - 1 - lag) * rules.width + feature)
            if gap > widest:
                widest, widest_lag = gap, lag
        if widest:
            rank_difference(state, record, detail, feature, widest_lag, widest)
    for place in range(detail.differences):
        entry = state.differences[record.detail * MOST_DIFFERENCES + place]
        width, axis = rules.width * rules.lags, (rules.lags - 1 - entry.lag) * rules.width + entry.feature
        entry.expected = unscaled(
            state, value_of(judge, judge.point_table.given, width, core, axis), entry.feature
        )
        entry.value = unscaled(state, engine.batch.given[state.row * width + axis], entry.feature)
        if rules.shown_width and entry.lag == 0:
            entry.value = state.values[step.point * rules.width + entry.feature]
