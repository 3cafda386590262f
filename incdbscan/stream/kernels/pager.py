"""Which events are worth a page, and the episodes that pages form. docs/alerts.md has the rules."""

import math

from incdbscan.engine.jit import count_lanes, inline, kernel
from incdbscan.engine.kernels.containers import NONE
from incdbscan.stream.kernels.moments import is_over, set_moment, since
from incdbscan.stream.kernels.output_state import (
    EPISODE_CLOSED,
    EPISODE_ESCALATED,
    EPISODE_OPENED,
    FOR_OUTLIER,
    Episode,
    Pager,
    Record,
    Threshold,
)
from incdbscan.stream.kernels.record_log import log_values, new_detail, new_record
from incdbscan.stream.kernels.state import JOURNAL, EventStep, StreamState

RAISE = 1.1  # of a threshold, by a page
STEEPENING = 4  # each so many pages of debt add that factor again, so that a noisy stream settles soon
FAR_WORSE = 4
HISTORY = 16  # the events of which most may be noise
FIRST_MARGIN = 1000  # over the peak, for the first score in a window that refills


@inline
def replays_format_1(state: StreamState) -> bool:
    """Such a journal must lead to the episodes that readers have already seen."""
    return state.rules.from_format_1 and state.batch.situation == JOURNAL


@inline
def pages_for(state: StreamState, reason: int) -> bool:
    return state.rules.page_reasons >> reason & 1 == 1 and not replays_format_1(state)


@inline
def debt_of(state: StreamState, step: EventStep, threshold: Threshold) -> float:
    budget = state.rules.page_budget
    return max(threshold.debt - max(since(threshold.raised, step, budget), 0) / budget.length, 0.0)


@kernel
def level_of(state: StreamState, step: EventStep, threshold: Threshold) -> float:
    """As a multiple of the floor."""
    debt = debt_of(state, step, threshold)
    return math.pow(RAISE, debt * (1 + debt / STEEPENING))


@inline
def extend(episode: Episode, step: EventStep) -> None:
    episode.last_step = step.number
    episode.first_time = min(episode.first_time, step.time)
    episode.last_time = max(episode.last_time, step.time)


@kernel
def stir(state: StreamState, pager: Pager, step: EventStep, score: float) -> None:
    """An event is over a threshold. If no episode is open, the page that follows opens one."""
    episode, key = pager.episode, state.keys[step.key]
    if not episode.pages:
        episode.number = key.episodes
        episode.alerts = 0
        episode.score = score
        episode.first_step = step.number
        episode.first_time = episode.last_time = step.time
        key.episodes += 1
    episode.score, pager.absorbed = max(episode.score, score), 0
    extend(episode, step)
    set_moment(pager.stirred, step)


@kernel
def deserves_page(state: StreamState, step: EventStep, threshold: Threshold, strength: float) -> bool:
    """For an event over the threshold, which a page then raises. `strength` is compared with the peak."""
    pager = state.slots[step.slot].pager
    if strength < FAR_WORSE * threshold.peak and not is_over(state.rules.episode_gap, pager.paged, step):
        threshold.peak = max(threshold.peak, strength)
        return False
    threshold.debt, threshold.peak = debt_of(state, step, threshold) + 1, strength
    set_moment(threshold.raised, step)
    return True


@kernel
def log_page(state: StreamState, pager: Pager, step: EventStep, reason: int, point: int) -> Record:
    record = new_record(state, EPISODE_ESCALATED if pager.episode.pages else EPISODE_OPENED, point)
    detail, record.label = new_detail(state, record), NONE
    pager.episode.pages += 1
    detail.episode, detail.reason = pager.episode, reason
    log_values(state, record, point)
    set_moment(pager.paged, step)
    return record


@kernel
def stir_as_format_1(state: StreamState, pager: Pager, step: EventStep, score: float) -> None:
    stir(state, pager, step, score)
    pager.outlier.peak = max(pager.outlier.peak, score if score < math.inf else 0.0)
    if not pager.episode.pages:
        log_page(state, pager, step, FOR_OUTLIER, NONE)


@kernel
def close_episode(state: StreamState, pager: Pager) -> None:
    record = new_record(state, EPISODE_CLOSED, NONE)
    detail, record.score = new_detail(state, record), pager.episode.score
    detail.episode, detail.absorbed = pager.episode, pager.absorbed > 0
    pager.episode.pages = 0
    pager.outlier.peak = pager.surge.peak = pager.new_cluster.peak = 0.0


@inline
def note_arrival(pager: Pager, is_noise: bool) -> None:
    pager.noise_history = (pager.noise_history << 1 | is_noise) & (1 << HISTORY) - 1


@inline
def is_quiet(state: StreamState, pager: Pager, step: EventStep) -> bool:
    mostly_noise = 2 * count_lanes(pager.noise_history) > HISTORY and not replays_format_1(state)
    return is_over(state.rules.episode_gap, pager.stirred, step) and not mostly_noise


@inline
def follow_size(state: StreamState, pager: Pager, step: EventStep, size: int) -> None:
    """A window that has lost over half its points, or all, refills for as long as the warm-up took."""
    refill, survivors = pager.refill, size - (step.point != NONE)
    if step.number >= state.rules.lags and (survivors == 0 or 2 * survivors < pager.points):
        refill.under_way, refill.peak = True, 1.0
        set_moment(refill.began, step)
    if refill.under_way:
        refill.under_way = since(refill.began, step, state.rules.warm_up) < state.rules.warm_up.length
    pager.points = size


@inline
def stands_out_in_refill(pager: Pager, min_samples: int, excess: float) -> bool:
    """Only what is far worse than the other events of the refill. Their distances shrink as points come."""
    refill, scores = pager.refill, pager.points - min_samples + 1
    stands_out = excess >= (FAR_WORSE + FIRST_MARGIN / (scores * scores)) * refill.peak
    refill.peak = max(refill.peak * (1 - 0.5 / pager.points), 1.0 if stands_out else excess, 1.0)
    return stands_out
