"""The page of a backtest: the ranking, one setting's timeline, and the winner's config."""

from pathlib import Path
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray
from plotly.subplots import make_subplots

from consumers.backtest.ranking import Ranking
from consumers.backtest.results import activity_table, amount, quality_table, share, swept, winner_table
from consumers.backtest.trace import Trace, trace
from consumers.backtest.trial import BacktestInput, Trial
from consumers.backtest.truth import NO_INCIDENT, Truth
from consumers.web.charts import peaks
from consumers.web.page import Block, Caution, Code, Facts, Section, TableBlock, write_page
from incdbscan import Floats, Ints
from incdbscan.plotting import ACCENT, ALERT, MUTED, literal, styled
from incdbscan.stream import Settings

MAX_MARKS = 4000  # in each series of the timeline
MAX_BANDS = 200  # more incidents than this would shade the whole chart
MAX_FEATURES = 3
INCIDENT = "#e3b50b"

Axis = NDArray[Any]  # for each event, its time or its number


def write_report(
    path: str | Path, ranking: Ranking, inputs: BacktestInput, source: str, config: str | None
) -> None:
    winner, shown = ranking.winner, ranking.trials[0]
    notes: list[Block] = [ranking.rule, *map(Caution, ranking.cautions)]
    timeline = _timeline(shown.settings, inputs)
    if winner:
        sections = [
            _verdict(winner, ranking.by_incidents, notes),
            Section("The winner's timeline", timeline),
            Section("Ranking", _tables(ranking)),
        ]
    else:
        sections = [
            Section("Settings", [*notes, *_tables(ranking)]),
            Section(f"Timeline of {_name(shown.settings)}", timeline),
        ]
    if config:
        sections.append(Section("The winner's config", ["Save it, and pass it to --config.", Code(config)]))
    features = ", ".join(shown.settings.features)
    lead = f"{inputs.recording.count:,} events of {features}. Settings tried: {len(ranking.trials):,}."
    write_page(path, f"Backtest of {source}", sections, lead)


def _verdict(winner: Trial, by_incidents: bool, notes: list[Block]) -> Section:
    assert winner.quality is not None
    later = winner.quality.later
    found, paging = later.own
    if by_incidents:
        figures = {
            "Incidents caught": f"{paging.caught:,} of {later.incidents:,}",
            "False pages": amount(paging.false_pages),
        }
    else:
        figures = {"Precision": share(found.precision), "Recall": share(found.recall)}
    figures |= {"F1": share(found.f1), "AUC": share(found.auc)}
    blocks = list(notes)
    if later.judged_share:
        blocks += [
            "On the later part, which had no say in the choice and so is the fairer guide:",
            Facts(figures),
        ]
    return Section(f"Winner: {_name(winner.settings)}", [*blocks, TableBlock(*winner_table(winner))])


def _tables(ranking: Ranking) -> list[Block]:
    highlight = 0 if ranking.winner else None
    blocks: list[Block] = []
    if ranking.trials[0].quality is not None:
        blocks += [
            "Over the whole history, unless a column says otherwise. An incident is caught by a page "
            "during it; a page at any other time is false. AP is average precision.",
            TableBlock(*quality_table(ranking), highlight),
        ]
    return [
        *blocks,
        "Clusters is the mean number alive, noise the share of events that arrived as noise, and churn the "
        "number of live points that an event relabels.",
        TableBlock(*activity_table(ranking), highlight),
    ]


def _name(settings: Settings) -> str:
    return ", ".join(f"{name.replace('_', '-')} {value}" for name, value in swept(settings).items())


def _timeline(settings: Settings, inputs: BacktestInput) -> list[Block]:
    result, clock = trace(settings, inputs.recording, score_all=True), inputs.recording.clock()
    axis = np.arange(inputs.recording.count) if clock is None else clock
    values = settings.value_names(inputs.recording.widths[-1])
    names = values[:MAX_FEATURES]
    heights = [3, *[1] * len(names)]
    figure = make_subplots(len(heights), shared_xaxes=True, vertical_spacing=0.03, row_heights=heights)
    _draw_scores(figure, axis, result)
    _draw_features(figure, axis, inputs, names)
    if inputs.truth is not None:
        _draw_truth(figure, axis, inputs.truth, result)
        _draw_split(figure, axis, inputs.split)
    figure.update_xaxes(title="event" if clock is None else "time (UTC)", row=len(heights))
    figure.update_layout(height=120 + 100 * sum(heights))
    text = "An event that scores above 1 is no core point. It raises an alert if no core is near it either."
    if len(values) > len(names):
        text += f" Below the score are the first {len(names)} of {len(values)} features."
    if inputs.recording.count > MAX_MARKS:
        text += f" Each series shows at most {MAX_MARKS:,} points: the extremes of each stretch."
    return [text, styled(figure)]


def _drawable(result: Trace) -> Floats:
    """The scores on a logarithmic axis, which holds neither 0 nor infinity."""
    assert result.scores is not None
    scores = np.where(result.judged, result.scores, np.nan)
    finite = scores[np.isfinite(scores) & (scores > 0)]
    return np.clip(scores, finite.min(initial=1.0), finite.max(initial=1.0))


def _highest(events: Ints, scores: Floats) -> Ints:
    return events[peaks(scores[events], MAX_MARKS)]


def _draw_scores(figure: go.Figure, axis: Axis, result: Trace) -> None:
    scores = _drawable(result)
    line = peaks(scores, MAX_MARKS)
    figure.add_scatter(
        x=axis[line], y=scores[line], name="score", mode="lines", line={"color": MUTED, "width": 1}
    )
    marks = {
        "alert": (result.flagged, {"color": ALERT, "size": 4}),
        "page": (
            result.paged,
            {"color": "black", "size": 12, "symbol": "diamond-open", "line_width": 2},
        ),
    }
    for name, (mask, marker) in marks.items():
        events = _highest(np.flatnonzero(mask), scores)
        figure.add_scatter(x=axis[events], y=scores[events], name=name, mode="markers", marker=marker)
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
        figure.add_annotation(text=literal(name), showarrow=False, bgcolor="white", **corner)


def _draw_truth(figure: go.Figure, axis: Axis, truth: Truth, result: Trace) -> None:
    inside = np.flatnonzero(truth.incident != NO_INCIDENT)
    if len(truth.starts) > MAX_BANDS or (len(inside) < 2 * len(truth.starts) and not truth.from_periods):
        scores = _drawable(result)
        events = _highest(inside, scores)
        marker = {"color": INCIDENT, "size": 8, "symbol": "circle-open"}
        figure.add_scatter(
            x=axis[events], y=scores[events], name="true anomaly", mode="markers", marker=marker, zorder=-1
        )
        return
    ends = np.zeros_like(truth.starts)
    np.maximum.at(ends, truth.incident[inside], inside)
    band = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "opacity": 0.3}
    band |= {"fillcolor": INCIDENT, "line": {"color": INCIDENT, "width": 1}, "name": "incident"}
    periods = enumerate(zip(axis[truth.starts].tolist(), axis[ends].tolist(), strict=True))
    figure.layout.shapes += tuple(band | {"x0": x0, "x1": x1, "showlegend": not n} for n, (x0, x1) in periods)


def _draw_split(figure: go.Figure, axis: Axis, split: int) -> None:
    if split < len(axis):
        at = axis[split].item()
        line = {"color": "black", "dash": "dash", "width": 1}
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
