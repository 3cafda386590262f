"""One HTML page of text, tables and charts that needs no network."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeAlias

import jinja2
import plotly.graph_objects as go

from consumers.formats.writers import replacing
from consumers.web.resources import shared
from incdbscan.plotting import GRID, INK, PALETTE

# The variables of the style sheet that stand in for a figure's colours, so that it follows the theme.
THEMED_COLOURS = {INK: "ink", GRID: "grid", "#fff": "surface"}


@dataclass(frozen=True)
class Facts:
    """A row of headline figures, by caption."""

    figures: Mapping[str, str]


@dataclass(frozen=True)
class TableBlock:
    """Rows of formatted cells. `highlight` is the number of a row to stand out."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    highlight: int | None = None


@dataclass(frozen=True)
class Code:
    """Text whose spaces and lines matter."""

    text: str


@dataclass(frozen=True)
class Caution:
    """A paragraph that the reader must not miss."""

    text: str


@dataclass(frozen=True)
class Viewer:
    """The map or plot, with its clusters and alerts. Without `stops` in its options, it is live."""

    options: Mapping[str, Any]
    tiles: str | None


Block: TypeAlias = str | Caution | Facts | TableBlock | Code | Viewer | go.Figure


@dataclass(frozen=True)
class Section:
    """A heading, unless it is empty, and what stands under it. A plain string is a paragraph."""

    title: str
    blocks: Sequence[Block]


def write_page(
    path: str | Path,
    title: str,
    sections: Sequence[Section],
    lead: str = "",
    resources: Mapping[str, bytes] | None = None,
) -> None:
    """An existing file is replaced only on success."""
    page = render_page(title, sections, lead, {"plotly.js": shared("plotly.js"), **(resources or {})})
    with replacing(Path(path)) as temporary:
        temporary.write_text(page, encoding="utf-8")


def render_page(title: str, sections: Sequence[Section], lead: str, resources: Mapping[str, bytes]) -> str:
    """With all text escaped. The page asks its server for any resource that it does not hold."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("consumers.web", "static"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["base64"] = _base64
    viewers = [block for section in sections for block in section.blocks if isinstance(block, Viewer)]
    options: dict[str, Any] = {"palette": PALETTE, "themedColours": THEMED_COLOURS, "tiles": None}
    for viewer in viewers:
        options |= {"tiles": viewer.tiles, **viewer.options}
    return environment.get_template("page.html").render(
        title=title, lead=lead, sections=sections, resources=resources, options=options, modules=_modules()
    )


def _modules() -> dict[str, str]:
    """An import map that holds the scripts themselves, so that one file needs no build step."""
    scripts = [file for file in (files("consumers.web") / "static").iterdir() if file.name.endswith(".js")]
    named = {file.name: file.read_bytes() + f"//# sourceURL={file.name}".encode() for file in scripts}
    return {name: f"data:text/javascript;base64,{_base64(script)}" for name, script in named.items()}


def _base64(data: bytes) -> str:
    return b64encode(data).decode()
