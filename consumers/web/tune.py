"""The page of `tune --report`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

import incdbscan
from consumers.web import diagnostics as charts
from consumers.web.charts import coordinate_names
from consumers.web.land import shores
from consumers.web.page import Block, Caution, Code, Facts, Section, TableBlock, write_page
from incdbscan import Floats, Role
from incdbscan.plotting import MAX_POINTS, MUTED, Dots, Projection, View, draw, literal, styled
from incdbscan.tuning import WIDE, Evidence, Tuning, distance_text, sample, share_text

if TYPE_CHECKING:  # It needs scikit-learn, which this page does not.
    from consumers.comparison import Comparison

SCORE = (
    "The score is persistence² × share of the points clustered × √entropy of the cluster sizes. A cluster "
    "has full persistence if it stays apart while eps grows by 40%, or more if it is small."
)
WIDE_SCORE = " If none lasts, as is usual for embeddings, the score is share clustered × entropy."


def write_tune_page(
    path: str, source: str, tuning: Tuning, config: str, comparison: "Comparison | None"
) -> None:
    sections = [
        Section("The suggestion", [*_suggestion(tuning), Code(config), *tuning.reasons]),
        Section("The clusters", list(_clusters(tuning))),
        Section("Why this eps and min_samples", list(_why_eps(tuning))),
    ]
    if comparison is not None:
        sections.append(Section("Other methods", list(_other_methods(comparison, tuning))))
    write_page(path, f"Settings for {Path(source).name}", sections)


def _suggestion(tuning: Tuning) -> Iterator[Block]:
    suggestion = tuning.suggestion
    figures = {
        "eps": distance_text(suggestion.eps, tuning.settings.metric),
        "min_samples": f"{suggestion.min_samples:,}",
        "clusters of 1% or more": f"{suggestion.clusters:,}",
        "noise": share_text(suggestion.noise),
    }
    if tuning.alerts is not None:
        figures["events that alert"] = share_text(tuning.alerts.share)
    yield Facts(figures)
    yield from map(Caution, tuning.warnings)


def _clusters(tuning: Tuning) -> Iterator[Block]:
    settings, evidence, window = tuning.settings, tuning.suggestion.evidence, tuning.example.points
    points = sample(window, round(len(window) / evidence.thinning))
    model = incdbscan.IncrementalDBSCAN(settings.eps, evidence.k, metric=settings.metric, p=settings.p)
    model.insert(points)
    rows = sample(np.arange(len(points)), MAX_POINTS)
    projection = _projection(points[rows], tuning)
    dots = Dots(projection.apply(points[rows], rows), model.labels()[rows], model.roles()[rows])
    figure, notes = draw(dots, projection)
    if settings.on_sphere:
        x, y = shores(figure.layout.xaxis.range, figure.layout.yaxis.range).T
        look = {
            "line": {"color": MUTED, "width": 0.6},
            "hoverinfo": "skip",
            "showlegend": False,
            "zorder": -1,
        }
        figure.add_scatter(x=x, y=y, mode="lines", **look)
    shown = f", of which a sample of {len(rows):,} is shown" if len(rows) < len(window) else ""
    yield " ".join([f"One window of {len(window):,} points{shown}.", *notes])
    yield figure


def _why_eps(tuning: Tuning) -> Iterator[Block]:
    suggestion, metric = tuning.suggestion, tuning.settings.metric
    yield SCORE + WIDE_SCORE * (tuning.example.points.shape[1] > WIDE)
    if suggestion.evidence.plateau is None:
        yield "No score is convincing, so there is no range to choose from."
    else:
        yield "The highest score picks the shaded range, over which the number of clusters holds still."
    yield charts.trials_chart(suggestion, metric)
    if suggestion.evidence.runners_up:
        yield "The runners-up at other scales, shaded grey:"
        yield _runners_up(suggestion.evidence, metric)
    yield (
        "A point's k-distance is the eps from which it is core, so the sorted curve bends where the clusters "
        "end. Within a range, eps lies as near to this knee as it can once the clusters have filled out."
    )
    yield charts.k_distance_chart(suggestion, metric)


def _runners_up(evidence: Evidence, metric: str) -> TableBlock:
    rows = [
        [
            distance_text(best.eps, metric),
            f"{evidence.min_samples(best.k):,}",
            f"{best.clusters}",
            share_text(best.noise),
            f"{score:.2f}",
        ]
        for _, _, score, best in evidence.runners_up
    ]
    return TableBlock(["eps", "min_samples", "clusters", "noise", "score"], rows)


def _other_methods(comparison: "Comparison", tuning: Tuning) -> Iterator[Block]:
    yield comparison.caption
    yield TableBlock(*comparison.table(), highlight=0)
    yield (
        "k-means finds round groups and knows no noise. OPTICS and HDBSCAN allow each cluster its own "
        "density: where they find groups that DBSCAN misses, one eps does not suit the data."
    )
    yield _side_by_side(comparison, _projection(comparison.points, tuning))
    yield (
        "OPTICS's reachability plot, in DBSCAN's colours. Each valley is a cluster, and DBSCAN cuts all of "
        "them at the one height eps. Valleys that no level line parts need a method with many densities."
    )
    labels, reachability = comparison.results[0].labels, comparison.reachability
    order = comparison.ordering
    yield charts.reachability_chart(
        reachability[order], labels[order], comparison.eps, tuning.settings.metric
    )


def _side_by_side(comparison: "Comparison", projection: Projection) -> go.Figure:
    titles = [result.method for result in comparison.results]
    figure = styled(make_subplots(2, 2, subplot_titles=titles, horizontal_spacing=0.06, vertical_spacing=0.1))
    places = projection.apply(comparison.points)
    view = View(projection, places)
    for number, result in enumerate(comparison.results):
        roles = np.where(result.labels < 0, Role.NOISE, Role.CORE) if number else comparison.roles
        row, col = number // 2 + 1, number % 2 + 1
        figure.add_traces(view.traces(Dots(places, result.labels, roles), named=0), rows=row, cols=col)
        view.frame(figure, row=row, col=col)
    x_title, y_title = map(literal, projection.titles)
    return (
        figure.update_xaxes(title=x_title, row=2).update_yaxes(title=y_title, col=1).update_layout(height=820)
    )


def _projection(points: Floats, tuning: Tuning) -> Projection:
    settings = tuning.settings
    scale = (
        np.repeat(settings.scale, tuning.widths or 1).tolist() if isinstance(settings.scale, tuple) else None
    )
    divisors = scale and scale * settings.lags
    return Projection.fit(points, settings.metric, coordinate_names(settings, tuning.widths), divisors)
