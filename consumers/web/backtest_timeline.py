"""One setting's scores and alerts along a history, beside the truth."""

from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray
from plotly.subplots import make_subplots

from consumers.backtest.trace import Trace, trace
from consumers.backtest.trial import BacktestInput
from consumers.backtest.truth import Truth
from consumers.web.charts import peaks
from consumers.web.page import Block, Facts
from incdbscan import Floats, Mask
from incdbscan.plotting import ACCENT, ALERT, INK, MUTED, literal, styled
from incdbscan.stream import Settings

MAX_MARKS = 4000  # in each series
MAX_BANDS = 200  # more incidents than this would shade the whole chart
MAX_FEATURES = 3
RIGHT, MISSED = "#2e9e5b", "#e0a400"
PAGE = {"size": 12, "symbol": "diamond-open", "line_width": 2}
MARKERS: dict[str, dict[str, Any]] = {
    "alerts": {"color": ALERT, "size": 4},
    "hits": {"color": RIGHT, "size": 5},
    "misses": {"color": MISSED, "size": 7, "symbol": "circle-open", "line_width": 1.5},
    "false alarms": {"color": ALERT, "size": 6, "symbol": "x-thin", "line": {"color": ALERT, "width": 1.5}},
    "pages": PAGE | {"color": INK},
    "pages in an incident": PAGE | {"color": RIGHT},
    "false pages": PAGE | {"color": ALERT},
}
BANDS = {"incidents caught": RIGHT, "incidents missed": MISSED}

Axis = NDArray[Any]  # for each event, its time or its number


class Outcomes(NamedTuple):
    """Masks by name. An event's outcome is settled before any thinning, so a picture cannot change it."""

    events: dict[str, Mask]
    incidents: dict[str, Mask]
    meaning: str


def outcomes(result: Trace, truth: Truth | None) -> Outcomes:
    flagged, paged = result.flagged, result.paged
    if truth is None:
        return Outcomes({"alerts": flagged, "pages": paged}, {}, "")
    anomalous = truth.anomalous
    if truth.from_periods:
        caught = np.isin(np.arange(len(truth.starts)), truth.incident[paged])
        return Outcomes(
            {"alerts": flagged, "pages in an incident": paged & anomalous, "false pages": paged & ~anomalous},
            {"incidents caught": caught, "incidents missed": ~caught},
            "An incident is caught by a page during it.",
        )
    events = {
        "hits": flagged & anomalous,
        "misses": ~flagged & anomalous & result.judged,
        "false alarms": flagged & ~anomalous,
        "pages": paged,
    }
    meaning = "Hits are anomalies that raised an alert, and misses did not. Other alerts are false alarms."
    if unjudged := np.count_nonzero(anomalous & ~result.judged):
        meaning += f" Anomalies in the warm-up, which count as neither: {unjudged:,}."
    return Outcomes(events, {}, meaning)


def timeline_blocks(settings: Settings, inputs: BacktestInput) -> list[Block]:
    result, clock = trace(settings, inputs.recording, score_all=True), inputs.recording.clock()
    axis = np.arange(inputs.recording.count) if clock is None else clock
    found, values = outcomes(result, inputs.truth), settings.value_names(inputs.recording.widths[-1])
    names = values[:MAX_FEATURES]
    heights = [3, *[1] * len(names)]
    figure = make_subplots(len(heights), shared_xaxes=True, vertical_spacing=0.03, row_heights=heights)
    _draw_scores(figure, axis, _drawable(result), found)
    _draw_features(figure, axis, inputs, names)
    if inputs.truth is not None:
        _draw_incidents(figure, axis, inputs.truth, found)
        _draw_split(figure, axis, inputs.split)
    figure.update_xaxes(title="event" if clock is None else "time (UTC)", row=len(heights))
    figure.update_layout(height=120 + 100 * sum(heights))
    text = [
        found.meaning,
        "An event that scores above 1 is no core. It raises an alert if no core is near it.",
    ]
    if len(values) > len(names):
        text.append(f"Below the score are the first {len(names)} of {len(values)} features.")
    if inputs.recording.count > MAX_MARKS:
        text.append(f"Counts are of all events; each series draws the extremes of {MAX_MARKS:,} stretches.")
    counts = {name: f"{mask.sum():,}" for name, mask in (found.incidents | found.events).items()}
    return [Facts(counts), " ".join(text).strip(), styled(figure)]


def _drawable(result: Trace) -> Floats:
    """The scores on a logarithmic axis, which holds neither 0 nor infinity."""
    assert result.scores is not None
    scores = np.where(result.judged, result.scores, np.nan)
    finite = scores[np.isfinite(scores) & (scores > 0)]
    return np.clip(scores, finite.min(initial=1.0), finite.max(initial=1.0))


def _draw_scores(figure: go.Figure, axis: Axis, scores: Floats, found: Outcomes) -> None:
    line = peaks(scores, MAX_MARKS)
    figure.add_scatter(
        x=axis[line], y=scores[line], name="score", mode="lines", line={"color": MUTED, "width": 1}
    )
    for name, mask in found.events.items():
        events = np.flatnonzero(mask)
        events = events[peaks(scores[events], MAX_MARKS)]
        figure.add_scatter(x=axis[events], y=scores[events], name=name, mode="markers", marker=MARKERS[name])
    figure.add_hline(y=1, line={"color": MUTED, "dash": "dot", "width": 1}, row=1, col=1)
    figure.update_yaxes(title="outlier score", type="log", dtick="D2", minorloglabels="complete", row=1)


def _draw_features(figure: go.Figure, axis: Axis, inputs: BacktestInput, names: list[str]) -> None:
    for index, name in enumerate(names):
        values = np.concatenate([events.points[:, index] for events in inputs.recording])
        events = np.union1d(peaks(values, MAX_MARKS // 2), peaks(-values, MAX_MARKS // 2))
        line = go.Scatter(
            x=axis[events], y=values[events], name=literal(name), showlegend=False, mode="lines"
        )
        figure.add_trace(line.update(line={"color": ACCENT, "width": 1}), row=index + 2, col=1)
        corner = {"x": 0, "y": 1, "xref": "x domain", "yref": "y domain", "row": index + 2, "col": 1}
        figure.add_annotation(text=literal(name), showarrow=False, bgcolor="#fff", **corner)


def _draw_incidents(figure: go.Figure, axis: Axis, truth: Truth, found: Outcomes) -> None:
    inside, ends = np.flatnonzero(truth.anomalous), np.zeros_like(truth.starts)
    np.maximum.at(ends, truth.incident[inside], inside)
    for name, mask in found.incidents.items() if len(ends) <= MAX_BANDS else ():
        band = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "opacity": 0.25}
        band |= {"fillcolor": BANDS[name], "line": {"color": BANDS[name], "width": 1}, "name": name}
        periods = enumerate(zip(axis[truth.starts[mask]].tolist(), axis[ends[mask]].tolist(), strict=True))
        figure.layout.shapes += tuple(
            band | {"x0": x0, "x1": x1, "showlegend": not n} for n, (x0, x1) in periods
        )


def _draw_split(figure: go.Figure, axis: Axis, split: int) -> None:
    if split < len(axis):
        at = axis[split].item()
        line = {"color": INK, "dash": "dash", "width": 1}
        figure.add_shape(
            type="line",
            x0=at,
            x1=at,
            yref="paper",
            y0=0,
            y1=1,
            line=line,
            name="later part begins",
            showlegend=True,
        )
