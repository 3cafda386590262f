"""Charts of the measurements behind a suggestion."""

from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from incdbscan import Floats, Ints
from incdbscan.plotting import ACCENT, ALERT, INK, MUTED, PALETTE, chart, colour_numbers, styled
from incdbscan.tuning import Suggestion, distance_text

CURVE_POINTS = 1_000
HEADROOM = 4  # Charts of distances end at this multiple of eps, or the strays would flatten them.
MARGIN = 1.02  # so that a range of one value shows
CHOICE = {"line_color": ALERT, "line_dash": "dash", "line_width": 1.5, "opacity": 1}


def k_distance_chart(suggestion: Suggestion, metric: str) -> go.Figure:
    distances, knee = suggestion.evidence.k_distances, suggestion.evidence.knee.distance
    rows = np.unique(np.linspace(0, len(distances) - 1, CURVE_POINTS).astype(int))
    figure = chart("share of the points", "k-distance").update_yaxes(ticksuffix=_unit(metric))
    figure.add_scatter(x=(rows + 1) / len(distances), y=distances[rows], mode="lines", name="k-distance")
    figure.add_scatter(
        x=[np.mean(distances <= knee)],
        y=[knee],
        mode="markers+text",
        name="knee",
        text=f"knee, {distance_text(knee, metric)}  ",
        textposition="top left",
        marker={"size": 11, "color": INK},
    )
    figure.add_hline(suggestion.eps, **_captioned(_eps_text(suggestion.eps, metric)))
    _limit_height(figure, distances, max(knee, suggestion.eps))
    return figure.update_xaxes(tickformat=".0%", range=[0, 1.01]).update_layout(showlegend=False)


def trials_chart(suggestion: Suggestion, metric: str) -> go.Figure:
    evidence = suggestion.evidence
    eps = sorted(trial.eps for trial in evidence.trials)
    figure = styled(make_subplots(3, 1, shared_xaxes=True, vertical_spacing=0.06))
    for k in sorted({trial.k for trial in evidence.trials}):
        trials, name = (
            [trial for trial in evidence.trials if trial.k == k],
            f"min_samples {evidence.min_samples(k)}",
        )
        line = {"color": ACCENT if k == evidence.k else MUTED}
        common = {"x": [trial.eps for trial in trials], "name": name, "legendgroup": name, "line": line}
        for row, measure in enumerate(("score", "clusters", "noise"), 1):
            heights = [getattr(trial, measure) for trial in trials]
            figure.add_scatter(y=heights, mode="lines", showlegend=row == 1, row=row, col=1, **common)
    for plateau in filter(None, (evidence.plateau, *evidence.runners_up)):
        shade = ACCENT if plateau is evidence.plateau else MUTED
        figure.add_vrect(
            plateau.low / MARGIN, plateau.high * MARGIN, fillcolor=shade, opacity=0.15, line_width=0
        )
    figure.add_vline(suggestion.eps, **CHOICE)
    # On a logarithmic axis Plotly places a line by its value, but a text by its logarithm.
    caption = {"text": _eps_text(suggestion.eps, metric), "font_color": ALERT, "showarrow": False}
    figure.add_annotation(x=np.log10(suggestion.eps), y=1, yref="paper", yanchor="bottom", **caption)
    figure.update_yaxes(title="score", rangemode="tozero", row=1)
    figure.update_yaxes(title="clusters", rangemode="tozero", row=2)
    figure.update_yaxes(title="noise", tickformat=".2~%", rangemode="tozero", row=3)
    figure.update_xaxes(
        type="log", tickformat=".3~s" if metric == "geo" else ".3~g", ticksuffix=_unit(metric)
    )
    if eps[-1] > 20 * eps[0]:
        figure.update_xaxes(dtick="D2", minorloglabels="complete")  # at 1, 2 and 5 only
    return figure.update_xaxes(title="eps", row=3).update_layout(height=620)


def reachability_chart(reachability: Floats, labels: Ints, eps: float, metric: str) -> go.Figure:
    """Both arrays are in OPTICS's order. The first point is reached from nowhere, and is left out."""
    heights = np.where(np.isfinite(reachability), reachability, np.nan)
    figure = chart("points, in the order in which OPTICS reaches them", "reachability")
    figure.update_yaxes(ticksuffix=_unit(metric))
    shades = np.where(labels < 0, MUTED, np.array(PALETTE)[colour_numbers(labels)])
    for shade in np.unique(shades):
        area = {"fill": "tozeroy", "fillcolor": shade, "line": {"width": 0, "shape": "hvh"}}
        figure.add_scatter(y=np.where(shades == shade, heights, 0), mode="lines", hoverinfo="skip", **area)
    figure.add_hline(eps, **_captioned(_eps_text(eps, metric)))
    _limit_height(figure, heights, eps)
    return figure.update_layout(showlegend=False)


def _eps_text(eps: float, metric: str) -> str:
    return f"eps = {distance_text(eps, metric)}"


def _captioned(text: str) -> dict[str, Any]:
    """The style of a line that marks a choice."""
    return CHOICE | {
        "annotation": {"text": text, "font_color": ALERT, "bgcolor": "#fff"},
        "annotation_position": "top left",
    }


def _limit_height(figure: go.Figure, distances: Floats, eps: float) -> None:
    figure.update_yaxes(range=[0, 1.1 * min(max(np.nanmax(distances), eps), HEADROOM * eps)])


def _unit(metric: str) -> str:
    """Plotly shortens 5000 to 5k, which this makes 5km."""
    return "m" if metric == "geo" else ""
