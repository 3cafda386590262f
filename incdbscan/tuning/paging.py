"""What should page, and how often it will."""

from datetime import timedelta

import numpy as np
import pyarrow.compute as pc

from incdbscan.engine.metrics import SPHERE_METRICS, Metric
from incdbscan.stream import Events, Settings, format_span
from incdbscan.tuning.alerts import AlertRate
from incdbscan.tuning.explanations import about

WHY_SURGES = "page_on has surge, since the events are independent: a swarm of similar ones will page."
SAMPLE_EVENTS = 2000
MOST_MOVES = 0.1  # of the events, which may be corrections


def suits_surges(events: Events, settings: Settings) -> bool:
    """Positions and embeddings do, unless points move, or each event follows the last as on a track."""
    if settings.metric not in (*SPHERE_METRICS, "cosine") or settings.lags > 1:
        return False
    if events.ids and pc.count_distinct(events.ids.to_arrow()).as_py() < (1 - MOST_MOVES) * len(events):
        return False
    metric = Metric(settings.metric, settings.eps, None)
    places = metric.places(events.points[np.flatnonzero(events.inserts)[:SAMPLE_EVENTS]])
    return bool(np.median(np.linalg.norm(np.diff(places, axis=0), axis=1)) > metric.reach)


def expected_pages(rate: AlertRate, events: Events, settings: Settings) -> str:
    """Thresholds settle where each key pages once a budget, unless there is less noise than that."""
    budget, keys = (
        settings.budget_span,
        pc.count_distinct(events.keys.to_arrow()).as_py() if events.keys else 1,
    )
    count, unit = (1000, "in 1,000 events") if rate.events_a_day is None else (rate.events_a_day, "a day")
    allowed = keys * (timedelta(days=1) / budget) if isinstance(budget, timedelta) else count / budget
    pages = min(allowed, rate.share * count) * ("outlier" in settings.page_on)
    return (
        f"Pages to expect while nothing happens: about {about(pages)} {unit}, and more at first. "
        f"--page-budget, now {format_span(budget)}, bounds that."
    )
