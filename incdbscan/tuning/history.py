"""From a history of events to complete settings, with reasons."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from incdbscan.engine.arrays import Floats
from incdbscan.engine.metrics import SPHERE_METRICS
from incdbscan.errors import InputError
from incdbscan.stream import Events, Settings, format_span
from incdbscan.stream.settings import Scale
from incdbscan.tuning import features, paging
from incdbscan.tuning.alerts import AlertRate, alert_rate
from incdbscan.tuning.explanations import about, counted, share_text
from incdbscan.tuning.method import suggest_for_windows
from incdbscan.tuning.results import Suggestion
from incdbscan.tuning.spreads import spreads, suspect_codes, thinned
from incdbscan.tuning.windows import Window, cut_windows

# Spreads that differ by less than the first factor are left alone, and by more than the second are scaled.
# In between, thin features may just be the noise around a shape, so they may stay thin.
UNEVEN_SPREADS = 4
DROWNING_SPREADS = 100
FREQUENT_ALERTS = 0.005
MAX_NAMES = 12
WHY_METRIC = {
    "geo": "metric = geo: the features are a position.",
    "cosine": "metric = cosine, as suits embeddings.",
}


@dataclass(frozen=True)
class Tuning:
    settings: Settings
    suggestion: Suggestion
    windows: list[Window]
    widths: tuple[int, ...] | None  # of the features
    alerts: AlertRate | None = None
    reasons: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def config(self, **others: object) -> str:
        """A file for `--config`, which names `min_samples` even if it is the default."""
        return self.settings.to_toml(min_samples=self.settings.min_samples, **others)

    @property
    def example(self) -> Window:
        """The window to show: the latest of those that are not much smaller than the largest."""
        sizes = [len(window.points) for window in self.windows]
        return [window for window, size in zip(self.windows, sizes, strict=True) if 2 * size >= max(sizes)][
            -1
        ]


def tune(
    events: Events, draft: features.Draft, given: Mapping[str, Any], noise: float | None = None
) -> Tuning:
    """Complete the `draft`, which the events were read with. Options in `given` are the user's, and stay."""
    settings, reasons = draft.settings, []
    plain = not settings.on_sphere and events.points.shape[1] == len(settings.features)
    codes = suspect_codes(_inserted(events)) if plain else []
    if "features" not in given:
        useless = _useless(events, settings, codes) if plain and not isinstance(settings.scale, tuple) else {}
        events, settings = _without_features(events, settings, useless)
        left_out = features.left_out_text(draft.left_out | useless)
        reasons.append(
            f"features = {_listed(settings.features)}; --features overrides this. {left_out}".rstrip()
        )
    events, about_codes = _without_codes(events, settings, codes)
    if "metric" not in given:
        if settings.scale is None and features.are_embeddings(_inserted(events)):
            settings = replace(settings, metric="cosine")
        reasons += [WHY_METRIC[settings.metric]] if settings.metric in WHY_METRIC else []
    if events.points.shape[1] == 1 and "lags" not in given:
        reasons.append("One feature shows only unusual levels. For unusual shapes, try --lags 12.")
    tuning = _with_best_scale(events, settings, given, noise)
    alerts = alert_rate(events, tuning.windows, tuning.settings, tuning.suggestion.evidence)
    reasons += [*tuning.reasons, *tuning.suggestion.reasons, *_about_alerts(alerts, settings, noise)]
    if "page_on" not in given and paging.suits_surges(events, tuning.settings):
        tuning = replace(tuning, settings=replace(tuning.settings, page_on=(*settings.page_on, "surge")))
        reasons.append(paging.WHY_SURGES)
    reasons += [paging.expected_pages(alerts, events, tuning.settings)] if alerts else []
    warnings = (*about_codes, *tuning.suggestion.warnings, *_about_window(tuning))
    return replace(tuning, alerts=alerts, reasons=tuple(reasons), warnings=warnings)


def _inserted(events: Events) -> Floats:
    return events.points if events.deletes is None else events.points[events.inserts]


def _useless(events: Events, draft: Settings, codes: list[float]) -> dict[str, str]:
    """The features that their values rule out, with the reasons. Empty if that would be all of them."""
    points = thinned(_inserted(events))
    found = dict(features.useless(points))
    coded = np.isin(points, codes).sum(axis=0) > (1 - features.USUAL_SHARE) * len(points)
    for column in np.flatnonzero(coded):
        found[int(column)] = f"often {_codes_text(codes)}, which may mean no value"
    return {draft.features[at]: why for at, why in found.items()} if len(found) < points.shape[1] else {}


def _without_features(events: Events, draft: Settings, names: Collection[str]) -> tuple[Events, Settings]:
    if not names:
        return events, draft
    kept = [at for at, name in enumerate(draft.features) if name not in names]
    decimal = tuple(draft.decimal[at] for at in kept) if len(draft.decimal) > 1 else draft.decimal
    events = replace(events, points=events.points.take(kept, axis=1), widths=(1,) * len(kept))
    return events, replace(draft, features=tuple(draft.features[at] for at in kept), decimal=decimal)


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_NAMES:,} more" if len(names) > MAX_NAMES else ""
    return ", ".join(names[:MAX_NAMES]) + more


def _without_codes(events: Events, draft: Settings, codes: list[float]) -> tuple[Events, list[str]]:
    """The events to measure, and a warning about the others."""
    if not codes or not (coded := np.isin(events.points, codes)).any():
        return events, []
    names = ", ".join(draft.features[at] for at in np.flatnonzero(coded.any(axis=0)))
    return events.take(np.flatnonzero(~coded.any(axis=1))), [
        f"{_codes_text(codes)} looks like a code for no value, in {names}. The scale and eps ignore its "
        f"{counted(int(coded.any(axis=1).sum()), 'row')}. If it is one, add --missing {_codes_text(codes)}, "
        "which makes such rows bad."
    ]


def _codes_text(codes: list[float]) -> str:
    return ",".join(f"{code:.10g}" for code in codes)


def _with_best_scale(
    events: Events, draft: Settings, given: Mapping[str, Any], noise: float | None
) -> Tuning:
    def measured(scale: Scale | None, *reasons: str) -> Tuning:
        return replace(_measure(events, replace(draft, scale=scale), given, noise), reasons=reasons)

    if events.points.shape[1] > len(draft.features):  # divisors cannot be written out for an array's values
        return measured(draft.scale)
    if isinstance(draft.scale, str):
        divisors = spreads(_inserted(events), draft.scale).divisors
        return measured(
            divisors, f"scale: the {draft.scale} divisors, written out so that no event is held back."
        )
    spread = spreads(_inserted(events), "standard", tamed=True)
    if draft.scale or draft.metric in (*SPHERE_METRICS, "cosine") or spread.ratio < UNEVEN_SPREADS:
        return measured(draft.scale)
    wide, narrow = draft.features[spread.widest], draft.features[spread.narrowest]
    uneven = f"{wide} spreads {spread.ratio:,.0f} times as far as {narrow}"
    advice = f"scale: none, though {uneven}. If their units differ, add --scale standard."
    if "scale" in given or "eps" in given:  # An eps is in the units that the user had in mind.
        return measured(None, advice)
    scaled = measured(
        spread.divisors,
        f"scale: {uneven} and would drown it, so each feature is divided by its standard deviation, wild "
        "values apart; --scale none overrides this.",
    )
    if spread.ratio >= DROWNING_SPREADS or scaled.suggestion.evidence.plateau:
        return scaled
    unscaled = measured(None, f"{advice} Scaled, no clusters last.")
    return unscaled if unscaled.suggestion.evidence.plateau else scaled


def _measure(events: Events, draft: Settings, given: Mapping[str, Any], noise: float | None) -> Tuning:
    windows = cut_windows(events, draft)
    try:
        suggestion = suggest_for_windows(
            [window.points for window in windows],
            draft.metric,
            p=draft.p,
            eps=given.get("eps"),
            min_samples=given.get("min_samples"),
            noise=noise,
        )
    except ValueError as error:
        raise InputError(
            f"{error} (features = {_listed(draft.features)}; metric = {draft.metric})"
        ) from error
    return Tuning(
        replace(draft, eps=suggestion.eps, min_samples=suggestion.min_samples),
        suggestion,
        windows,
        events.widths,
    )


def _about_alerts(rate: AlertRate | None, draft: Settings, noise: float | None) -> Iterator[str]:
    if rate is None:
        yield "The history is too short to count alerts: no event follows a full window."
        return
    how_often = f"{about(1000 * rate.share)} noise alerts in 1,000 events (--time would give alerts a day)"
    if rate.events_a_day is not None:
        how_often = f"{about(rate.share * rate.events_a_day)} noise alerts a day"
    advice = (
        " For alerts, ask for less noise: --noise 0.1%." if not noise and rate.share > FREQUENT_ALERTS else ""
    )
    measured = f"{rate.alerts:,} of {counted(rate.events, 'event')} replayed ({share_text(rate.share)})"
    when = "Expect" if draft.window else "By the end of the history, expect"
    yield f"{when} about {how_often}: {measured} arrived as noise.{advice}"


def _about_window(tuning: Tuning) -> Iterator[str]:
    window = tuning.settings.window
    if window is not None and all(cut.series.first_full is None for cut in tuning.windows):
        yield f"The history never fills a window of {format_span(window)}. A full one needs a smaller eps."
    elif window is None and (tuning.settings.timed or tuning.suggestion.evidence.thinning > 1):
        yield "With no --window, these settings suit the history as it stands; more events make it denser."
