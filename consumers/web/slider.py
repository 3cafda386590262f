"""A replay's frames on a time slider."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from consumers.web.frames import Frame
from consumers.web.timelines import featured
from incdbscan.plotting import Dots, Projection, View, chart, legend

FRAME_MILLISECONDS = 250


def slider_chart(
    frames: Sequence[Frame], dots: Sequence[Dots], projection: Projection
) -> tuple[go.Figure, list[str]]:
    """The figure, standing at the last frame, and notes on its view."""
    view = View(projection, np.concatenate([some.places for some in dots]), featured(frames))
    pictures = [
        go.Frame(name=str(frame.steps), data=view.traces(some), layout={"title": {"text": _caption(frame)}})
        for frame, some in zip(frames, dots, strict=True)
    ]
    figure = view.frame(chart(*projection.titles, height=720)).add_traces([*pictures[-1].data, *legend()])
    steps = [
        {"label": label, "method": "animate", "args": [[picture.name], _timing(0)]}
        for label, picture in zip(_labels(frames), pictures, strict=True)
    ]
    buttons = [
        {"label": "Play", "method": "animate", "args": [None, _timing(FRAME_MILLISECONDS)]},
        {"label": "Pause", "method": "animate", "args": [[None], _timing(0)]},
    ]
    below = {"y": 0, "yanchor": "top", "xanchor": "left", "x": 0}
    figure.update(frames=pictures).update_layout(
        title={"text": _caption(frames[-1]), "x": 0.02, "font_size": 15},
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
    """With no transition: a dot of one frame is not the same point in the next."""
    frame = {"duration": milliseconds, "redraw": True}
    return {"mode": "immediate", "fromcurrent": True, "frame": frame, "transition": {"duration": 0}}


def _caption(frame: Frame) -> str:
    when = f"{_moment(frame.time, 's')} UTC · " if isinstance(frame.time, np.datetime64) else ""
    counts = f"points: {frame.points:,} · clusters: {frame.clusters:,} · noise: {frame.noise:,}"
    return f"{when}events so far: {frame.steps:,} · {counts}"


def _labels(frames: Sequence[Frame]) -> list[str]:
    """As short as tells the frames apart."""
    if not isinstance(frames[0].time, np.datetime64):
        return [f"{frame.steps:,}" for frame in frames]
    span = frames[-1].time - frames[0].time
    if span > np.timedelta64(20, "D"):
        return [_moment(frame.time, "D") for frame in frames]
    if span > np.timedelta64(1, "D"):
        return [_moment(frame.time, "m")[len("2000-") :] for frame in frames]
    return [_moment(frame.time, "s")[len("2000-01-01 ") :] for frame in frames]


def _moment(time: np.datetime64, unit: Any) -> str:
    return str(np.datetime_as_string(time, unit)).replace("T", " ")
