"""The look that every picture shares."""

import html

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

# No grey and no strong red: those are kept for noise and alerts. All show on white and on black.
PALETTE = (
    "#3478cc", "#f08a1d", "#2e9e5b", "#9457c7", "#12aab8", "#d9569f", "#a3a812",
    "#a8683a", "#6f9ff0", "#1b8a7c", "#e3b50b", "#6c5fd6", "#74c476", "#b03a72",
    "#f4a3a0", "#4a7fa0", "#c9a0e8", "#72832a", "#63d6c4", "#c9a26b",
)  # fmt: skip
ACCENT = PALETTE[0]
ALERT = "#d1342f"
MUTED = "#7d8590"
INK = "#1f2328"
GRID = "#e8ebef"


def colour_numbers(labels: NDArray[np.integer]) -> NDArray[np.uint8]:
    """Each label's place in the palette, for life."""
    return (labels % len(PALETTE)).astype(np.uint8)


def literal(text: str) -> str:
    """Text that Plotly shows as it is, although it reads tags and `%{…}` in what it is given."""
    return html.escape(text, quote=False).replace("%{", "%&#123;")


def styled(figure: go.Figure) -> go.Figure:
    """Give the figure the shared fonts, colours and margins."""
    figure.update_layout(
        template="none",
        font={"family": "system-ui, sans-serif", "size": 13, "color": INK},
        colorway=PALETTE,
        margin={"l": 60, "r": 24, "t": 44, "b": 60},
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "itemsizing": "constant"},
        hovermode="closest",
        hoverlabel={"bgcolor": "#fff", "font_color": INK, "bordercolor": MUTED},
        paper_bgcolor="#fff",
        plot_bgcolor="#fff",
    )
    axis = {"gridcolor": GRID, "zeroline": False, "automargin": True, "title_standoff": 8}
    return figure.update_xaxes(**axis).update_yaxes(**axis)


def chart(x_title: str = "", y_title: str = "", height: int = 380) -> go.Figure:
    """An empty figure in the shared style."""
    layout = {"xaxis_title": literal(x_title), "yaxis_title": literal(y_title), "height": height}
    return styled(go.Figure(layout=layout))
