"""Points in their clusters' colours, with a mark for each role."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

import incdbscan
from incdbscan import Role
from incdbscan.plotting.projection import Floats, Projection
from incdbscan.plotting.style import INK, MUTED, PALETTE, chart, colour_numbers

MAX_POINTS = 10_000  # SVG needs no graphics card, but a browser slows down beyond this.
NAMED_CLUSTERS = 12
NAME_CLEARANCE = 0.05  # of the view; a smaller cluster's label gives way
MAX_SHAPE = 20  # the longer side of a picture over the shorter
WILD_SHARE = 0.01
MARKERS: dict[Role, dict[str, Any]] = {
    Role.NOISE: {"symbol": "x-thin", "size": 5, "line": {"width": 1, "color": MUTED}},
    Role.CORE: {"symbol": "circle", "size": 5, "opacity": 0.75},
    Role.BORDER: {"symbol": "circle-open", "size": 6, "line": {"width": 1.2}},
}
# Marks are coloured by number, which takes a byte each where a colour's name takes ten.
COLOURS = {
    "colorscale": [[number / (len(PALETTE) - 1), shade] for number, shade in enumerate(PALETTE)],
    "cmin": 0,
    "cmax": len(PALETTE) - 1,
}


class Dots(NamedTuple):
    """Clustered points on the plane."""

    places: Floats  # (points, 2)
    labels: NDArray[np.integer]
    roles: NDArray[np.integer]

    def take(self, rows: NDArray[np.integer] | NDArray[np.bool_]) -> "Dots":
        return Dots(self.places[rows], self.labels[rows], self.roles[rows])


def plot(
    model: "incdbscan.IncrementalDBSCAN | incdbscan.SlidingWindow", names: Sequence[str] = ()
) -> go.Figure:
    """The present state of a model or a window, as a Plotly figure. `names` are those of the features.

    A notebook shows the figure by itself; elsewhere, call its `show()` or `write_html(path)`.
    """
    if isinstance(model, incdbscan.SlidingWindow):
        model = model.model
    rows = np.sort(np.random.default_rng(0).choice(len(model), min(len(model), MAX_POINTS), replace=False))
    ids = model.ids[rows]
    points = model.points(ids) if len(model) else np.empty((0, 2))
    if len(model) and names and len(names) != points.shape[1]:
        raise ValueError(f"names has {len(names)} entries, but the points have {points.shape[1]} features")
    projection = Projection.fit(points, str(model.metric), names)
    dots = Dots(projection.apply(points, rows), model.labels(ids), model.roles(ids))
    figure, notes = draw(dots, projection)
    if len(rows) < len(model):
        notes.insert(0, f"A random sample of {len(rows):,} points is shown.")
    title = f"points: {len(model):,} · clusters: {model.cluster_count:,} · noise: {model.noise_count:,}"
    return figure.update_layout(
        title={
            "text": title,
            "subtitle": {"text": "<br>".join(notes)},
            "x": 0.02,
            "y": 0.96,
            "yanchor": "top",
        },
        margin_t=84 + 18 * len(notes),
    )


def draw(dots: Dots, projection: Projection, height: int = 600) -> tuple[go.Figure, list[str]]:
    """A figure of the dots, and what a reader should be told about the view."""
    view = View(projection, dots.places)
    figure = view.frame(chart(*projection.titles, height=height))
    return figure.add_traces([*view.traces(dots), *_legend()]), view.notes


class View:
    """Axes that suit some places, and traces that suit those axes."""

    def __init__(self, projection: Projection, places: Floats) -> None:
        self._wraps = projection.crosses_date_line(places)
        self._aspect = projection.aspect(places)
        self._ranges, cropped = _ranges(self._unwrapped(places))
        self.notes = [projection.note] if projection.note else []
        width, height = np.ptp(self._ranges, axis=1)
        if self._aspect is not None and not 1 / MAX_SHAPE < self._aspect * height / width < MAX_SHAPE:
            self._aspect = None
            self.notes.append("The axes are not to one scale: the points would form a thin line.")
        if self._wraps:
            self.notes.append("Longitudes run on past 180 across the date line.")
        if cropped:
            self.notes.append("A few points lie far outside the view; zoom out to see them.")

    def frame(self, figure: go.Figure, **cell: int) -> go.Figure:
        """Set the axes of the figure, or of the subplot at `row` and `col`."""
        figure.update_xaxes(range=self._ranges[0], constrain="domain", **cell)
        for axis in figure.select_yaxes(**cell):
            axis.range = self._ranges[1]
            if self._aspect is not None:
                axis.update(scaleanchor=axis.anchor or "x", scaleratio=self._aspect, constrain="domain")
        return figure

    def traces(self, dots: Dots, named: int = NAMED_CLUSTERS) -> list[go.Scatter]:
        """A trace for each role, and one with the labels of the largest clusters. Always these four."""
        dots = dots._replace(places=self._unwrapped(dots.places))
        roles = [_role_trace(dots.take(dots.roles == role), role) for role in MARKERS]
        return [*roles, _names(dots, named, clearance=NAME_CLEARANCE * np.ptp(self._ranges, axis=1))]

    def _unwrapped(self, places: Floats) -> Floats:
        return np.column_stack([places[:, 0] % 360, places[:, 1]]) if self._wraps else places


def _legend() -> list[go.Scatter]:
    """Entries in a neutral colour, since a role belongs to no one cluster. A click hides the role."""
    return [
        go.Scatter(
            x=[None],
            y=[None],
            mode="markers",
            name=role.name.lower(),
            legendgroup=role.name,
            marker=MARKERS[role] | {"color": INK},
        )
        for role in (Role.CORE, Role.BORDER, Role.NOISE)
    ]


def _role_trace(dots: Dots, role: Role) -> go.Scatter:
    trace = go.Scatter(
        x=dots.places[:, 0],
        y=dots.places[:, 1],
        mode="markers",
        marker=MARKERS[role],
        legendgroup=role.name,
        showlegend=False,
        hovertemplate="noise<br>%{x}, %{y}<extra></extra>",
    )
    if role != Role.NOISE:
        trace.marker.update(COLOURS, color=colour_numbers(dots.labels))
        hover = f"cluster %{{customdata}}, {role.name.lower()}<br>%{{x}}, %{{y}}<extra></extra>"
        trace.update(customdata=dots.labels, hovertemplate=hover)
    return trace


def _names(dots: Dots, count: int, clearance: Floats) -> go.Scatter:
    """Each label stands on the member nearest to the middle, which for a ring is not the middle itself."""
    labels, sizes = np.unique(dots.labels[dots.labels >= 0], return_counts=True)
    spots: dict[str, Floats] = {}
    for label in labels[np.argsort(-sizes, kind="stable")[:count]]:
        places = dots.places[dots.labels == label]
        spot = places[np.abs(places - np.median(places, axis=0)).sum(axis=1).argmin()]
        if all((np.abs(spot - other) > clearance).any() for other in spots.values()):
            spots[str(label)] = spot
    return go.Scatter(
        x=[spot[0] for spot in spots.values()],
        y=[spot[1] for spot in spots.values()],
        mode="text",
        text=list(spots),
        textfont={
            "size": 13,
            "weight": 700,
            "color": INK,
            "shadow": "auto",
        },
        textposition="top right",
        hoverinfo="skip",
        showlegend=False,
    )


def _ranges(places: Floats) -> tuple[list[tuple[float, float]], bool]:
    """Each axis's range, and whether it leaves out wild points that would shrink the rest to a dot."""
    if not len(places):
        return [(0.0, 1.0), (0.0, 1.0)], False
    low, inner_low, inner_high, high = np.quantile(places, [0, WILD_SHARE, 1 - WILD_SHARE, 1], axis=0)
    inner = inner_high - inner_low
    wild = (high - low > 3 * inner) & (inner > 0)
    low = np.where(wild, np.maximum(low, inner_low - inner / 2), low)
    high = np.where(wild, np.minimum(high, inner_high + inner / 2), high)
    margin = np.where(high > low, 0.04 * (high - low), np.ptp(places, axis=0).max() / 10 or 1.0)
    return list(zip((low - margin).tolist(), (high + margin).tolist(), strict=True)), bool(wild.any())
