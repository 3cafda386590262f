"""Charts of a replay against time."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from consumers.web.playback import Playback, Turn
from consumers.web.scene import Scene, cluster_name
from incdbscan.plotting import ACCENT, ALERT, INK, MUTED, PALETTE, chart, literal, styled
from incdbscan.stream import Stats

FEATURED = 12
MARKS = {"born": "circle", "split": "diamond", "merged": "triangle-right", "died": "x"}
EARLY = "first seen in the warm-up"
SILENT = {"showlegend": False, "hoverinfo": "skip"}


class Stop(NamedTuple):
    at: Any  # its time, or else how many events came before it
    stats: Stats
    sizes: dict[str, int]  # of the largest clusters


class Timeline:
    """The figures at each stop of a playback, and the lives of the clusters that grew largest."""

    def __init__(self, playback: Playback) -> None:
        self._playback = playback
        self._stops: list[Stop] = []
        self._peaks: Counter[str] = Counter()
        self._lives: dict[str, list[Turn]] = {}

    def follow(self, turns: Iterable[Turn]) -> None:
        for turn in turns:
            self._lives.setdefault(turn.cluster, []).append(turn)
            if turn.kind in ("merged", "died") and turn.cluster not in self._peaks:
                del self._lives[turn.cluster]

    def add_stop(self, scene: Scene) -> None:
        largest = [each for each in scene.clusters[: 4 * FEATURED] if isinstance(each, dict)]
        sizes = {cluster_name(each.get("key"), each["label"]): each["size"] for each in largest}
        self._peaks |= Counter(sizes)
        self._stops.append(Stop(self._moment(self._playback.played - 1), self._playback.stream.stats, sizes))

    def colours(self) -> dict[str, str]:
        """Of the featured clusters, oldest first."""
        featured = dict(self._peaks.most_common(FEATURED))
        return dict(zip((name for name in self._lives if name in featured), PALETTE, strict=False))

    def sizes_chart(self) -> go.Figure:
        """Stacked, so that a merge or a split shows as a change of colour and not of height."""
        figure = chart(self._axis_title, "points in clusters")
        others = np.array([stop.stats.points - stop.stats.noise for stop in self._stops])
        for name, shade in self.colours().items():
            sizes = np.array([stop.sizes.get(name, 0) for stop in self._stops])
            others -= sizes
            figure.add_trace(self._band(sizes, literal(name), shade))
        if others.any():
            figure.add_trace(self._band(others, "others", MUTED))
        return self._shade_warm_up(figure).update_layout(legend_traceorder="normal", showlegend=True)

    def lineage_chart(self) -> go.Figure:
        """A line for each cluster's life, tied to the cluster that it split from or merged into."""
        colours = self.colours()
        rows = {name: row for row, name in enumerate(colours)}
        turns = [turn for name in rows for turn in self._lives[name]]
        figure = chart(self._axis_title, "cluster", height=170 + 24 * len(rows))
        for name, row in rows.items():
            life = np.array([*(turn.at for turn in self._lives[name]), self._stops[-1].at][:2])
            figure.add_scatter(
                x=life, y=[row, row], mode="lines", line={"color": colours[name], "width": 7}, **SILENT
            )
        tie = {"mode": "lines", "line": {"color": INK, "width": 1, "dash": "dot"}}
        for turn in turns:
            if turn.other in rows:
                ends = [rows[turn.cluster], rows[turn.other]]
                figure.add_scatter(x=np.array([turn.at] * 2), y=ends, **tie, **SILENT)
        for kind in (EARLY, *MARKS):
            if alike := [turn for turn in turns if _kind(turn) == kind]:
                figure.add_trace(_marks(alike, kind, rows))
        ticks = {"tickvals": list(rows.values()), "ticktext": list(map(literal, rows))}
        return self._shade_warm_up(figure).update_yaxes(**ticks, range=[len(rows) - 0.4, -0.6])

    def noise_chart(self) -> go.Figure:
        """The share of noise at each stop, above the alerts since the stop before."""
        times, stats = self._times, [stop.stats for stop in self._stops]
        figure = styled(make_subplots(2, 1, shared_xaxes=True, vertical_spacing=0.08))
        shares = [each.noise / each.points if each.points else None for each in stats]
        figure.add_scatter(x=times, y=shares, name="share of noise", line_color=MUTED, row=1, col=1)
        events = np.diff([0, *(each.steps for each in stats)]).clip(1)
        for kind, name, shade in (("noise", "noise alerts", ALERT), ("new_cluster", "new clusters", ACCENT)):
            rates = 1000 * np.diff([0, *(each.alerts[kind] for each in stats)]) / events
            line = {"color": shade, "shape": "vh"}
            figure.add_scatter(x=times, y=rates, name=name, mode="lines", line=line, row=2, col=1)
        figure.update_yaxes(title="noise", tickformat=".2~%", rangemode="tozero", row=1)
        figure.update_yaxes(title="per 1,000 events", hoverformat=".3~r", rangemode="tozero", row=2)
        return (
            self._shade_warm_up(figure).update_xaxes(title=self._axis_title, row=2).update_layout(height=440)
        )

    def _shade_warm_up(self, figure: go.Figure) -> go.Figure:
        warm_from = self._playback.warm_from
        if warm_from != 0:
            x0, x1 = (self._moment(event).item() for event in (0, warm_from or self._playback.played - 1))
            look = {
                "fillcolor": MUTED,
                "opacity": 0.2,
                "line_width": 0,
                "name": "warm-up",
                "showlegend": True,
            }
            figure.add_shape(type="rect", x0=x0, x1=x1, yref="paper", y0=0, y1=1, **look)
        return figure

    def _moment(self, event: int) -> Any:
        return np.int64(event) if self._playback.clock is None else self._playback.clock[event]

    @property
    def _times(self) -> Any:
        return np.array([stop.at for stop in self._stops])

    @property
    def _axis_title(self) -> str:
        return "event" if self._playback.clock is None else "time (UTC)"

    def _band(self, sizes: Any, name: str, shade: str) -> go.Scatter:
        return go.Scatter(
            x=self._times, y=sizes, name=name, stackgroup="sizes", mode="lines", fillcolor=shade,
            line={"width": 0.5, "color": "#fff"}, hovertemplate=f"{name}: %{{y:,}}<extra></extra>",
        )  # fmt: skip


def _kind(turn: Turn) -> str:
    """While the window fills, a cluster that was there all along comes into view."""
    return EARLY if turn.kind == "born" and not turn.warm else turn.kind


def _marks(turns: list[Turn], kind: str, rows: dict[str, int]) -> go.Scatter:
    link = {"split": " from ", "merged": " into "}.get(kind)
    return go.Scatter(
        x=np.array([turn.at for turn in turns]),
        y=[rows[turn.cluster] for turn in turns],
        name=kind,
        mode="markers",
        marker={"symbol": MARKS.get(kind, "circle-open"), "size": 10, "color": INK},
        text=[literal(f"{turn.cluster} {kind}{f'{link}{turn.other}' if link else ''}") for turn in turns],
        hovertemplate="%{text}<br>%{x}<extra></extra>",
    )
