"""Charts of a replay against time."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

import incdbscan
from consumers.web.frames import ClusterLog, Frame
from incdbscan.plotting import ACCENT, ALERT, INK, MUTED, PALETTE, chart, styled

FEATURED = len(PALETTE)
MARKS = {"born": "circle", "split": "diamond", "merged": "triangle-right", "died": "x"}
SILENT = {"showlegend": False, "hoverinfo": "skip"}


def featured(frames: Sequence[Frame]) -> list[int]:
    """The labels of the clusters that grew largest, oldest first."""
    peaks: Counter[int] = Counter()
    for frame in frames:
        peaks |= Counter(frame.sizes)
    return sorted(label for label, _ in peaks.most_common(FEATURED))


def sizes_chart(frames: Sequence[Frame]) -> go.Figure:
    """Stacked, so that a merge or a split shows as a change of colour and not of height."""
    times = _times(frames)
    figure = chart(_axis_title(times), "points in clusters")
    others = np.array([frame.points - frame.noise for frame in frames])
    for label, shade in zip(featured(frames), PALETTE, strict=False):
        sizes = np.array([frame.sizes.get(label, 0) for frame in frames])
        others -= sizes
        figure.add_trace(_band(times, sizes, str(label), shade))
    if others.any():
        figure.add_trace(_band(times, others, "others", "#c9ced6"))
    return figure.update_layout(legend={"title": "cluster", "traceorder": "normal"}, showlegend=True)


def lineage_chart(frames: Sequence[Frame], cluster_log: ClusterLog) -> go.Figure:
    """A line for each cluster's life, tied to the cluster that it split from or merged into."""
    rows = {label: row for row, label in enumerate(featured(frames))}
    figure = chart(_axis_title(_times(frames)), "cluster", height=130 + 24 * len(rows))
    for label, row in rows.items():
        life = [*cluster_log.times[cluster_log.labels == label], frames[-1].time][:2]
        line = {"color": PALETTE[row], "width": 7}
        figure.add_scatter(x=np.array(life), y=[row, row], mode="lines", line=line, **SILENT)
    shown = np.isin(cluster_log.labels, list(rows))
    for turn in np.flatnonzero(shown & np.isin(cluster_log.others, list(rows))):
        ends = [rows[cluster_log.labels[turn]], rows[cluster_log.others[turn]]]
        line = {"color": INK, "width": 1, "dash": "dot"}
        tie = {"mode": "lines+markers", "line": line, "marker": {"size": 6, "color": INK}}
        figure.add_scatter(x=cluster_log.times[[turn, turn]], y=ends, **tie, **SILENT)
    for code, kind in enumerate(incdbscan.EVENT_KINDS):
        figure.add_trace(_marks(cluster_log, np.flatnonzero(shown & (cluster_log.kinds == code)), kind, rows))
    return figure.update_yaxes(
        tickvals=list(rows.values()), ticktext=list(map(str, rows)), range=[len(rows) - 0.4, -0.6]
    )


def noise_chart(frames: Sequence[Frame]) -> go.Figure:
    """The share of noise at each frame, above the alerts since the frame before."""
    times = _times(frames)
    figure = styled(make_subplots(2, 1, shared_xaxes=True, vertical_spacing=0.08))
    shares = [frame.noise / frame.points if frame.points else None for frame in frames]
    figure.add_scatter(x=times, y=shares, name="share of noise", line_color=MUTED, row=1, col=1)
    events = np.diff([0, *(frame.steps for frame in frames)])
    for kind, name, shade in (
        ("noise", "noise alerts", ALERT),
        ("new_cluster", "new-cluster alerts", ACCENT),
    ):
        counts = np.diff([0, *(frame.alerts[kind] for frame in frames)])
        line = {"color": shade, "shape": "vh"}
        figure.add_scatter(
            x=times, y=1000 * counts / events, name=name, mode="lines", line=line, row=2, col=1
        )
    figure.update_yaxes(title="noise", tickformat=".2~%", rangemode="tozero", row=1)
    figure.update_yaxes(title="per 1,000 events", hoverformat=".3~r", rangemode="tozero", row=2)
    return figure.update_xaxes(title=_axis_title(times), row=2).update_layout(height=440)


def _band(times: Any, sizes: Any, name: str, shade: str) -> go.Scatter:
    return go.Scatter(
        x=times, y=sizes, name=name, stackgroup="sizes", mode="lines", fillcolor=shade,
        line={"width": 0.5, "color": "#fff"}, hovertemplate="%{y:,} points",
    )  # fmt: skip


def _marks(cluster_log: ClusterLog, which: Any, kind: str, rows: dict[int, int]) -> go.Scatter:
    link = {"split": " from ", "merged": " into "}.get(kind)
    labels, others = cluster_log.labels[which].tolist(), cluster_log.others[which].tolist()
    return go.Scatter(
        x=cluster_log.times[which],
        y=[rows[label] for label in labels],
        name=kind,
        mode="markers",
        marker={"symbol": MARKS[kind], "size": 11, "color": INK, "line": {"color": "#fff", "width": 1}},
        text=[
            f"{label} {kind}{f'{link}{other}' if link else ''}"
            for label, other in zip(labels, others, strict=True)
        ],
        hovertemplate="%{text}<br>%{x}<extra></extra>",
    )


def _times(frames: Sequence[Frame]) -> Any:
    return np.array([frame.time for frame in frames])


def _axis_title(times: Any) -> str:
    return "time (UTC)" if times.dtype.kind == "M" else "step"
