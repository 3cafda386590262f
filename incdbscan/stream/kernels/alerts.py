"""Which steps deserve a person's attention, and the episodes that such alerts form."""

import math

from incdbscan.engine.jit import inline, kernel
from incdbscan.engine.kernels.containers import NONE, take
from incdbscan.engine.kernels.state import BORN, NOISE, Engine
from incdbscan.stream.kernels.record_log import new_record
from incdbscan.stream.kernels.state import (
    EPISODE_CLOSED,
    EPISODE_OPENED,
    IDLE,
    NEW_CLUSTER,
    NOISE_ALERT,
    RETRACTED,
    Episode,
    EventStep,
    StreamState,
)


@inline
def episode_clock(state: StreamState, step: EventStep) -> int:
    return step.clock if state.rules.episode_gap.in_time else step.number


@kernel
def log_episode(state: StreamState, kind: int, episode: Episode) -> None:
    record = new_record(state, kind, NONE)
    record.other, record.score = take(state.episode_pool), episode.score
    state.episodes[record.other] = episode


@inline
def close_quiet_episode(state: StreamState, step: EventStep) -> None:
    key = state.slots[step.slot]
    quiet = episode_clock(state, step) > key.last_alert + state.rules.episode_gap.length
    if key.episode.alerts and (quiet or step.kind == IDLE):
        log_episode(state, EPISODE_CLOSED, key.episode)
        key.episode.alerts = 0


@kernel
def add_to_episode(state: StreamState, step: EventStep, score: float) -> None:
    """Count an alert, whose score may be NaN, and open an episode for it if none is open."""
    key, slot = state.keys[step.key], state.slots[step.slot]
    episode = slot.episode
    if not episode.alerts:
        episode.number, episode.score, episode.first_step = key.episodes, score, step.number
        episode.first_time = episode.last_time = step.time
        key.episodes += 1
        log_episode(state, EPISODE_OPENED, episode)
    episode.alerts += 1
    if score > episode.score or math.isnan(episode.score):
        episode.score = score
    episode.first_time, episode.last_time = (
        min(episode.first_time, step.time),
        max(episode.last_time, step.time),
    )
    episode.last_step, slot.last_alert = step.number, episode_clock(state, step)


@inline
def raise_new_clusters(engine: Engine, state: StreamState, step: EventStep) -> None:
    for index in range(engine.event_pool.used):
        event = engine.cluster_events[index]
        if event.kind == BORN:
            add_to_episode(state, step, math.nan)
            record = new_record(state, NEW_CLUSTER, NONE)
            record.label, record.size = event.label, event.size


@inline
def retract_alerts(engine: Engine, state: StreamState) -> None:
    """For the points that raised an alert and have now joined a cluster."""
    for index in range(engine.change_pool.used):
        change = engine.changes[index]
        if change.old_role == NOISE and state.live[change.point].alerted:
            state.live[change.point].alerted = False
            if change.new_label != NONE:
                new_record(state, RETRACTED, change.point).label = change.new_label


@inline
def raise_alerts(engine: Engine, state: StreamState, step: EventStep) -> None:
    close_quiet_episode(state, step)
    if step.point != NONE and step.previous != NONE:
        state.live[step.point].alerted = state.live[step.previous].alerted
    if step.warm and step.role == NOISE and step.score >= state.rules.min_score:
        add_to_episode(state, step, step.score)
        new_record(state, NOISE_ALERT, step.point).score = step.score
        state.live[step.point].alerted = True
    if step.warm:
        raise_new_clusters(engine, state, step)
    retract_alerts(engine, state)
