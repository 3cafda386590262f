"""Picks the winner, by the earlier part of history alone."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from consumers.backtest.quality import Quality
from consumers.backtest.trial import BacktestInput, Trial

MIN_JUDGED_SHARE = 0.5  # of the earlier part: a setting that is mostly warming up could win on a few events

SIGNIFICANCE = 0.05


class Ranking(NamedTuple):
    """`trials` has the best first, or is in the order given if nothing can rank them."""

    trials: list[Trial]
    winner: Trial | None
    rule: str
    cautions: list[str]
    by_incidents: bool = False


def rank(trials: Sequence[Trial], inputs: BacktestInput, max_false_pages: int) -> Ranking:
    cold = sum(not trial.warmed_up for trial in trials)
    cautions = [f"History ends within the warm-up of {cold} of the settings; shorten --warm-up."] * bool(cold)
    if inputs.truth is None:
        return Ranking(list(trials), None, "Without --truth there is no ranking.", cautions)
    if not any(_earlier(trial).own.detection.f1 is not None for trial in trials):
        rule = "There is no winner: the earlier part has no anomaly after the warm-up. Raise --split."
        return Ranking(list(trials), None, rule, cautions)
    part = f"on the first {inputs.split / inputs.recording.count:.0%} of the events"
    if inputs.truth.from_periods:
        ranked = sorted(trials, key=lambda trial: _by_incidents(_earlier(trial), max_false_pages))
        rule = f"Ranked by incidents caught with at most {max_false_pages} false pages, {part}."
        cautions += _incident_cautions([*map(_earlier, ranked)], max_false_pages)
    else:
        ranked = sorted(trials, key=lambda trial: _by_f1(_earlier(trial)))
        rule = f"Ranked by F1 {part}."
        cautions += _f1_cautions(_earlier(ranked[0]))
    cautions += _chance_cautions(_earlier(ranked[0]), inputs.truth.from_periods, len(trials))
    return Ranking(ranked, ranked[0], rule, cautions, inputs.truth.from_periods)


def _earlier(trial: Trial) -> Quality:
    assert trial.quality is not None
    return trial.quality.earlier


def _by_f1(quality: Quality) -> tuple[float, ...]:
    found = quality.own.detection
    alerts = found.f1 is None, quality.judged_share < MIN_JUDGED_SHARE, -(found.f1 or 0), -(found.auc or 0)
    return *alerts, -quality.own.paging.caught, quality.own.paging.false_pages


def _by_incidents(quality: Quality, max_false_pages: int) -> tuple[float, ...]:
    caught, delay, false_pages = quality.own.paging
    excess = max(0, false_pages - max_false_pages)
    return not caught, excess, -caught, false_pages, math.inf if delay is None else delay, *_by_f1(quality)


def _chance_cautions(quality: Quality, by_incidents: bool, settings: int) -> list[str]:
    """The more settings are tried, the likelier it is that one of them is lucky."""
    if (quality.pages_by_chance if by_incidents else quality.alerts_by_chance) * settings <= SIGNIFICANCE:
        return []
    random = quality.random
    luck = (
        f"as many random pages would catch {random.paging.caught:.1f} of the {quality.incidents:,} incidents"
        if by_incidents
        else f"as many random alerts would have an F1 of {random.detection.f1 or 0:.3f}"
    )
    return [f"On the earlier part, the winner does no better than chance allows: {luck}."]


def _f1_cautions(quality: Quality) -> list[str]:
    if (quality.own.detection.f1 or 0) > (quality.always.detection.f1 or 0):
        return []
    return ["On the earlier part, the winner's F1 is no better than that of alerting on every event."]


def _incident_cautions(ranked: list[Quality], max_false_pages: int) -> list[str]:
    (caught, _, false_pages), *others = (quality.own.paging for quality in ranked)
    if not caught:
        return ["No setting catches an incident in the earlier part."]
    if false_pages > max_false_pages:
        return [
            f"No setting catches an incident within {max_false_pages} false pages. "
            f"The winner comes nearest, with {false_pages:,}."
        ]
    if ties := sum(other.caught == caught and other.false_pages <= max_false_pages for other in others):
        return [
            f"{ties + 1} settings catch as many incidents within the limit, and the winner is the quietest. "
            "A history with more incidents would tell them apart."
        ]
    return []
