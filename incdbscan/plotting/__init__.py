"""Pictures of clusters, drawn with Plotly."""

try:
    from incdbscan.plotting.projection import FIT_POINTS, Projection
    from incdbscan.plotting.scatter import MAX_POINTS, Dots, View, draw, plot
    from incdbscan.plotting.style import (
        ACCENT,
        ALERT,
        GRID,
        INK,
        MUTED,
        PALETTE,
        chart,
        colour_numbers,
        literal,
        styled,
    )
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f'plots need {error.name}: in a clone of incdbscan, run pip install ".[report]"', name=error.name
    ) from error

__all__ = [
    "ACCENT",
    "ALERT",
    "FIT_POINTS",
    "GRID",
    "INK",
    "MAX_POINTS",
    "MUTED",
    "PALETTE",
    "Dots",
    "Projection",
    "View",
    "chart",
    "colour_numbers",
    "draw",
    "literal",
    "plot",
    "styled",
]
