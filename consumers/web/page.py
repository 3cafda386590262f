"""One HTML page of text, tables and charts that needs no network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import jinja2
import plotly.graph_objects as go
import plotly.offline

from consumers.formats.writers import replacing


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


Block: TypeAlias = str | Caution | Facts | TableBlock | Code | go.Figure


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it. A plain string is a paragraph."""

    title: str
    blocks: Sequence[Block]


def write_page(path: str | Path, title: str, sections: Sequence[Section], lead: str = "") -> None:
    """Write the page, with all text escaped. An existing file is replaced only on success."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("consumers.web", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    page = environment.get_template("page.html").render(
        title=title, lead=lead, sections=sections, plotly_js=plotly.offline.get_plotlyjs()
    )
    with replacing(Path(path)) as temporary:
        temporary.write_text(page, encoding="utf-8")
