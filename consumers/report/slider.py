"""A replay's stills on a time slider."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from consumers.report.charts import chart
from consumers.report.film import Still
from consumers.report.timelines import featured
from incdbscan.plotting.projection import Projection
from incdbscan.plotting.scatter import Dots, View, legend

FRAME_MILLISECONDS = 250


def slider_chart(
    stills: Sequence[Still], dots: Sequence[Dots], projection: Projection
) -> tuple[go.Figure, list[str]]:
    """The figure, standing at the last still, and notes on its view."""
    view = View(projection, np.concatenate([some.places for some in dots]), featured(stills))
    frames = [
        go.Frame(name=str(still.steps), data=view.traces(some), layout={"title": {"text": _caption(still)}})
        for still, some in zip(stills, dots, strict=True)
    ]
    figure = view.frame(chart(*projection.titles, height=720)).add_traces([*frames[-1].data, *legend()])
    steps = [
        {"label": label, "method": "animate", "args": [[frame.name], _timing(0)]}
        for label, frame in zip(_labels(stills), frames, strict=True)
    ]
    buttons = [
        {"label": "Play", "method": "animate", "args": [None, _timing(FRAME_MILLISECONDS)]},
        {"label": "Pause", "method": "animate", "args": [[None], _timing(0)]},
    ]
    below = {"y": 0, "yanchor": "top", "xanchor": "left", "x": 0}
    figure.update(frames=frames).update_layout(
        title={"text": _caption(stills[-1]), "x": 0.02, "font_size": 15},
        margin={"t": 76, "b": 130},
        sliders=[
            below | {"steps": steps, "active": len(steps) - 1, "pad": {"t": 60, "l": 170, "r": 40}}
            | {"currentvalue": {"visible": False}, "font": {"size": 11}}
        ],
        updatemenus=[
            below | {"type": "buttons", "direction": "left", "buttons": buttons, "pad": {"t": 58}}
            | {"showactive": False}
        ],
    )  # fmt: skip
    return figure, view.notes


def _timing(milliseconds: int) -> dict[str, Any]:
    """With no transition: a dot of one still is not the same point in the next."""
    frame = {"duration": milliseconds, "redraw": True}
    return {"mode": "immediate", "fromcurrent": True, "frame": frame, "transition": {"duration": 0}}


def _caption(still: Still) -> str:
    when = f"{_moment(still.time, 's')} UTC · " if isinstance(still.time, np.datetime64) else ""
    counts = f"points: {still.points:,} · clusters: {still.clusters:,} · noise: {still.noise:,}"
    return f"{when}events so far: {still.steps:,} · {counts}"


def _labels(stills: Sequence[Still]) -> list[str]:
    """As short as tells the stills apart."""
    if not isinstance(stills[0].time, np.datetime64):
        return [f"{still.steps:,}" for still in stills]
    span = stills[-1].time - stills[0].time
    if span > np.timedelta64(20, "D"):
        return [_moment(still.time, "D") for still in stills]
    if span > np.timedelta64(1, "D"):
        return [_moment(still.time, "m")[len("2000-") :] for still in stills]
    return [_moment(still.time, "s")[len("2000-01-01 ") :] for still in stills]


def _moment(time: np.datetime64, unit: Any) -> str:
    return str(np.datetime_as_string(time, unit)).replace("T", " ")
