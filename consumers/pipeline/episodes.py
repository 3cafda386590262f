"""Episodes: runs of alerts with no quiet gap between them."""

from datetime import timedelta

import numpy as np

from consumers.pipeline.columns import Alerts, Steps
from consumers.pipeline.events import Ints, Mask
from consumers.pipeline.groups import Column, Groups
from consumers.pipeline.ledger import EPISODE, NO_TIME, Counters
from consumers.pipeline.spans import Span, span_length


def follow_episodes(
    gap: Span, groups: Groups, counters: Counters, steps: Steps, clocks: Ints, noise: Ints, births: Ints
) -> tuple[Alerts, Alerts]:
    """The episodes that close and open, given the rows that raised alerts. `counters` is updated.

    An episode closes at the first step that comes more than `gap` after its last alert.
    """
    alerts = np.concatenate([noise, births])
    alerted = np.zeros(len(steps), np.bool_)
    alerted[alerts] = True
    marks = clocks if isinstance(gap, timedelta) else steps.numbers
    closes, opens = _boundaries(span_length(gap), groups, counters, marks, alerted)

    # One table: the episode that each key had going, then those that open here.
    carried = np.arange(len(counters))
    opened = _open(groups, counters, steps, opens)
    episodes = np.concatenate([counters["episode"], opened])
    current = groups.fill(np.cumsum(opens) - 1 + len(carried), opens, carried)
    np.add.at(episodes["alerts"], current[alerts], 1)
    np.fmax.at(episodes["score"], current[noise], steps.scores[noise])
    np.maximum.at(episodes["last_step"], current[alerts], steps.numbers[alerts])
    if steps.times is not None:
        times = steps.times[alerts].view(np.int64)
        np.minimum.at(episodes["first_time"], current[alerts], times)
        np.maximum.at(episodes["last_time"], current[alerts], times)
    counters["episode"] = episodes[groups.last(current, carried)]

    closed = episodes[groups.previous(current, carried)[closes]]
    return _summaries(np.flatnonzero(closes), closed), Alerts(
        np.flatnonzero(opens), episodes=opened["number"]
    )


def _boundaries(
    gap: int, groups: Groups, counters: Counters, marks: Ints, alerted: Mask
) -> tuple[Mask, Mask]:
    """The rows at which an episode closes, and those at which one opens. A row may do both."""
    last_alert = groups.fill(marks, alerted, counters["last_alert"])
    is_open = groups.fill(alerted, alerted, counters["in_episode"]) & (marks <= last_alert + gap)
    was_open = groups.previous(is_open, counters["in_episode"])
    closes = was_open & (marks > groups.previous(last_alert, counters["last_alert"]) + gap)
    counters["last_alert"] = groups.last(last_alert, counters["last_alert"])
    counters["in_episode"] = groups.last(is_open, counters["in_episode"])
    return closes, alerted & (closes | ~was_open)


def _open(groups: Groups, counters: Counters, steps: Steps, opens: Mask) -> Column:
    """New episodes, numbered on from each key's last, with no alerts yet."""
    openings = groups.keep(opens)
    episodes = np.zeros(len(openings.codes), EPISODE)
    episodes["number"] = counters["episodes"][openings.codes] + openings.rank()
    episodes["score"] = np.nan
    episodes["first_step"] = steps.numbers[opens]
    episodes["first_time"], episodes["last_time"] = np.iinfo(np.int64).max, NO_TIME
    counters["episodes"] += openings.ends - openings.starts
    return episodes


def _summaries(at: Ints, episodes: Column) -> Alerts:
    return Alerts(
        at,
        episodes=episodes["number"],
        alerts=episodes["alerts"],
        scores=episodes["score"],
        first_steps=episodes["first_step"],
        last_steps=episodes["last_step"],
        first_times=episodes["first_time"].astype("datetime64[us]"),
        last_times=episodes["last_time"].astype("datetime64[us]"),
    )
