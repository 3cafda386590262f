"""One setting's result. This is the work that a local thread or a Dask worker does."""

from typing import NamedTuple

import numpy as np

from consumers.backtest.quality import Quality, judge
from consumers.backtest.trace import Trace, trace
from consumers.backtest.truth import Truth
from consumers.recording import Recording
from incdbscan.stream import Settings


class BacktestInput(NamedTuple):
    """What every setting is run on. The later part of history begins at the event `split`."""

    recording: Recording
    truth: Truth | None
    split: int


class Activity(NamedTuple):
    """What a setting does, whatever the truth. The rates a day need times."""

    events: int
    skipped: int  # late events, and deletes of ids that had left the window
    alerts: int
    episodes: int
    alerts_per_day: float | None
    episodes_per_day: float | None
    clusters: float
    noise_share: float
    churn: float
    events_per_second: float
    pages: int
    pages_per_day: float | None


class Parts(NamedTuple):
    whole: Quality
    earlier: Quality
    later: Quality


class Trial(NamedTuple):
    settings: Settings
    explicit: Settings  # the same, with divisors in place of a scale to fit
    timed: bool  # delays are in seconds, not in events
    warmed_up: bool
    activity: Activity
    quality: Parts | None


def run_trial(settings: Settings, inputs: BacktestInput) -> Trial:
    recording, truth, split = inputs
    result = trace(settings, recording, score_all=truth is not None)
    clock, quality = recording.clock(), None
    if truth is not None:
        parts = (0, recording.count), (0, split), (split, recording.count)
        quality = Parts(*(judge(result, truth, clock, start, end) for start, end in parts))
    timed, warmed_up, days = clock is not None, bool(result.judged.any()), 0.0
    if clock is not None and warmed_up:
        days = float((clock[-1] - clock[result.judged.argmax()]) / np.timedelta64(1, "D"))
    return Trial(
        settings,
        result.settings,
        timed,
        warmed_up,
        _activity(result, recording.count - recording.ticks, days),
        quality,
    )


def _activity(result: Trace, events: int, days: float) -> Activity:
    episodes, steps = result.episodes, max(result.steps, 1)
    return Activity(
        events=result.steps,
        skipped=events - result.steps,
        alerts=result.alerts,
        episodes=episodes,
        alerts_per_day=result.alerts / days if days else None,
        episodes_per_day=episodes / days if days else None,
        clusters=result.cluster_steps / steps,
        noise_share=result.noise_arrivals / max(result.arrivals, 1),
        churn=result.relabelled / steps,
        events_per_second=result.steps / result.seconds,
        pages=result.pages,
        pages_per_day=result.pages / days if days else None,
    )
