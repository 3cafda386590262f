"""How well a setting's alerts match the truth. A figure that is undefined is None."""

import math
from typing import NamedTuple

import numpy as np

from consumers.backtest.trace import Trace
from consumers.backtest.truth import NO_INCIDENT, Truth
from incdbscan import Floats, Ints, Mask
from incdbscan.stream import Times


class Detection(NamedTuple):
    """Event by event."""

    precision: float | None
    recall: float | None
    f1: float | None
    auc: float | None
    average_precision: float | None


class Paging(NamedTuple):
    """Page by page. `delay` is the median, in seconds where events have times and else in events."""

    caught: float
    delay: float | None
    false_pages: float


class Score(NamedTuple):
    detection: Detection
    paging: Paging


class Quality(NamedTuple):
    """A setting on one part of history, beside two detectors that never look at the data."""

    judged_share: float
    incidents: int
    own: Score
    always: Score  # flags every event
    random: Score  # the expectation for as many alerts and pages as the setting's, placed at random
    alerts_by_chance: float  # at most the probability that random alerts would hit as often as its own
    pages_by_chance: float  # likewise, that random pages would catch as many incidents


def judge(trace: Trace, truth: Truth, clock: Times | None, start: int, end: int) -> Quality:
    """On the events from `start` to before `end`. An incident belongs to the part in which it begins."""
    assert trace.scores is not None
    events = start + np.flatnonzero(trace.judged[start:end])
    anomalous, flagged = truth.anomalous[events], trace.flagged[events]
    pages = start + np.flatnonzero(trace.paged[start:end])
    incidents = range(*np.searchsorted(truth.starts, [start, end]))
    own = Score(detection(anomalous, flagged, trace.scores[events]), _paging(pages, truth, incidents, clock))
    always = Score(_blind_detection(anomalous, 1.0), _paging(events[:1], truth, incidents, clock))
    random = Score(
        _blind_detection(anomalous, _ratio(flagged.sum(), len(events)) or 0.0),
        _random_paging(truth.incident[events], len(pages), incidents),
    )
    alerts = int(flagged.sum())
    by_chance = (
        _chance((anomalous & flagged).sum(), alerts * (random.detection.precision or 0), alerts),
        _chance(own.paging.caught, random.paging.caught, len(incidents)),
    )
    return Quality(len(events) / max(end - start, 1), len(incidents), own, always, random, *by_chance)


def _chance(hits: float, expected: float, tries: int) -> float:
    """Chernoff's bound on the probability of so many hits."""
    if hits <= expected or not expected:
        return float(hits <= expected)
    misses = tries - hits
    surprise = hits * math.log(hits / expected) + (misses and misses * math.log(misses / (tries - expected)))
    return math.exp(-surprise)


def detection(anomalous: Mask, flagged: Mask, scores: Floats) -> Detection:
    hits, alerts, anomalies = (anomalous & flagged).sum(), flagged.sum(), anomalous.sum()
    f1 = _ratio(2 * hits, alerts + anomalies) if anomalies else None
    ranking = _ranking(np.sort(scores[anomalous]), np.sort(scores[~anomalous]))
    return Detection(_ratio(hits, alerts), _ratio(hits, anomalies), f1, *ranking)


def _ranking(anomalous: Floats, normal: Floats) -> tuple[float | None, float | None]:
    """ROC AUC and average precision, from the sorted scores of each class. Scores may tie, or be infinite."""
    if not len(anomalous) or not len(normal):
        return None, None
    lower, not_higher = np.searchsorted(normal, anomalous), np.searchsorted(normal, anomalous, side="right")
    hits = len(anomalous) - np.searchsorted(anomalous, anomalous)
    precisions = hits / (hits + len(normal) - lower)
    return float((lower + not_higher).mean() / 2 / len(normal)), float(precisions.mean())


def _paging(pages: Ints, truth: Truth, incidents: range, clock: Times | None) -> Paging:
    """An incident is caught by a page during it.

    Were an open episode enough, one endless episode would catch everything with no false page.
    """
    hit, first = np.unique(truth.incident[pages], return_index=True)
    counted = hit >= incidents.start
    opened, began = pages[first[counted]], truth.starts[hit[counted]]
    delays = opened - began if clock is None else (clock[opened] - clock[began]) / np.timedelta64(1, "s")
    false_pages = int(np.count_nonzero(truth.incident[pages] == NO_INCIDENT))
    return Paging(len(opened), float(np.median(delays)) if len(opened) else None, false_pages)


def _blind_detection(anomalous: Mask, rate: float) -> Detection:
    share = _ratio(anomalous.sum(), len(anomalous))
    if not share:
        return Detection(share, None, None, None, None)
    return Detection(share, rate, 2 * share * rate / (share + rate), 0.5, share)


def _random_paging(incident: Ints, pages: int, incidents: range) -> Paging:
    shares = np.bincount(incident[incident >= incidents.start]) / max(len(incident), 1)
    outside = _ratio(np.count_nonzero(incident == NO_INCIDENT), len(incident)) or 0.0
    return Paging(float((1 - (1 - shares) ** pages).sum()), None, pages * outside)


def _ratio(part: float | np.integer, whole: float | np.integer) -> float | None:
    return float(part / whole) if whole else None
