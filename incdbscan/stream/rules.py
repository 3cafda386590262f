"""Settings, as the kernels need them."""

from datetime import timedelta

from incdbscan.engine.clock import LATEST
from incdbscan.stream import spans
from incdbscan.stream.kernels.state import Rules, Span
from incdbscan.stream.settings import PAGE_REASONS, USUAL_SCALE_EVENTS, Settings


def make_rules(settings: Settings) -> Rules:
    """Those that depend on the events' width come later."""
    fits_scale = isinstance(settings.scale, str) and not settings.baseline
    summary_every = settings.summary_span if "summaries" in settings.emit else None
    floor, is_share = settings.floor
    # The reasons that have a threshold share the budget.
    budget = _span(settings.budget_span)
    budget.length = min(budget.length * max(len(set(settings.page_on) - {"silence"}), 1), LATEST)
    return Rules(
        duration=spans.span_length(settings.window) if isinstance(settings.window, timedelta) else 0,
        window=settings.window if isinstance(settings.window, int) else 0,
        lags=settings.lags,
        scale_events=(settings.scale_events or USUAL_SCALE_EVENTS) if fits_scale else 0,
        fits_early=settings.scale_events is None and settings.timed,
        idle=_span(settings.idle_span),
        timed=settings.timed,
        keeps=bool(settings.keep),
        ticks_matter=any(
            isinstance(span, timedelta) for span in (settings.episode_gap, settings.min_age, summary_every)
        ),
        drops_repeats=settings.id is not None and settings.time is not None,
        warm_up=_span(settings.warm_up_span),
        episode_gap=_span(settings.episode_gap),
        min_score=settings.min_score,
        page_reasons=sum(
            1 << number for number, reason in enumerate(PAGE_REASONS) if reason in settings.page_on
        ),
        page_floor=floor,
        floor_is_share=is_share,
        page_budget=budget,
        summary_every=_span(summary_every),
        min_size=settings.min_size,
        min_age=_span(settings.min_age),
        with_centroids="clusters" in settings.emit,
        with_reasons="alerts" in settings.emit,
        frozen=settings.baseline is not None,
    )


def _span(span: spans.Span | None) -> Span:
    return Span(spans.span_length(span or 0), isinstance(span, timedelta))
