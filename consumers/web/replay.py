"""The page of `replay --report`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from consumers.web.page import Block, Caution, Code, Facts, Section, Viewer, write_page
from consumers.web.playback import Playback
from consumers.web.resources import FOR_MAPS, packed, shared
from consumers.web.scene import MOMENT_BYTES, AlertLog, Room
from consumers.web.survey import Survey
from consumers.web.timelines import FEATURED, Timeline
from incdbscan import Stream
from incdbscan.stream import format_span

MAX_STOPS = 64
# With the libraries and the map, and in base64, these make under 15 MB.
STOPS_BYTES = 3_300_000
LAST_STOP_BYTES = 1_300_000  # it is the one that opens
MOMENTS_BYTES = 2_500_000
EPISODES_BYTES = 300_000


def write_report(
    path: str, survey: Survey, source: str, skipped: Sequence[str], baseline: str | None, tiles: str | None
) -> None:
    stops = np.unique(np.linspace(0, survey.recording.count, MAX_STOPS + 1).astype(int))[1:].tolist()
    moment_bytes = min(MOMENTS_BYTES // (len(survey.highest_pages()) or 1), MOMENT_BYTES)
    stream, playback = survey.stream, Playback(survey, moment_bytes)
    timeline = Timeline(playback)
    resources = {name: shared(name) for name in FOR_MAPS if playback.axes.kind == "map"}
    for number, stop in enumerate(stops):
        timeline.follow(playback.advance(stop))
        budget = STOPS_BYTES // len(stops) if stop < stops[-1] else LAST_STOP_BYTES
        timeline.add_stop(scene := playback.scene(room=Room.within(budget)))
        resources[f"stops/{number}"] = scene.packed(budget)
    resources |= {f"moments/{number}": scene for number, scene in playback.alerts.moments.items()}
    resources["episodes"] = _episodes(playback.alerts)
    viewer = Viewer({"stops": stops, "colours": timeline.colours()}, tiles)
    sections = [
        Section("", [*map(Caution, cautions(stream, skipped, baseline)), viewer]),
        Section("The whole replay", [_figures(stream)]),
        *_charts(timeline),
        Section("Settings", [Code(stream.settings.to_toml(baseline=baseline))]),
    ]
    write_page(path, f"Replay of {Path(source).name}", sections, resources=resources)


def cautions(stream: Stream, skipped: Sequence[str], baseline: str | None) -> Iterator[str]:
    """What a reader of a history's pictures would otherwise misjudge."""
    if stream.settings.baseline is not None:
        yield (
            f"Events were scored against the baseline {baseline}. They join no cluster, so the picture has "
            "only the latest that were noise."
        )
    if not stream.stats.warm_steps:
        span = stream.settings.warm_up_span
        yield (
            f"All of this history lies within the warm-up of {format_span(span)}"
            f"{' events' * isinstance(span, int)}, so no alert could be raised. Try a shorter --warm-up."
        )
    yield from skipped


def _episodes(alerts: AlertLog) -> bytes:
    """The lowest scores are left out if they do not fit."""
    alerts.episodes.sort(key=lambda record: -(record.get("score") or 0))
    while len(data := packed(alerts.listing())) > EPISODES_BYTES:
        del alerts.episodes[len(alerts.episodes) // 2 :]
    return data


def _figures(stream: Stream) -> Facts:
    stats = stream.stats
    figures = {"events": f"{stats.steps:,}"}
    if stream.settings.key:
        figures["keys"] = f"{stats.keys:,}"
    if stream.settings.baseline is None:
        figures["born / died"] = f"{stats.born:,} / {stats.died:,}"
        figures["splits / merges"] = f"{stats.split:,} / {stats.merged:,}"
    counts = {
        "noise alerts": stats.alerts["noise"],
        "pages": stats.pages,
        "episodes": stats.alerts["episode_opened"],
    }
    return Facts(figures | {name: f"{count:,}" for name, count in counts.items()})


def _charts(timeline: Timeline) -> Iterator[Section]:
    if timeline.colours():
        blocks: list[Block] = [
            f"The clusters that grew largest, {FEATURED} at most, at each stop of the slider.",
            timeline.sizes_chart(),
            "Their lives. A dotted line ties a cluster to the one that it split from or merged into.",
            timeline.lineage_chart(),
        ]
        yield Section("Clusters over time", blocks)
    text = "The share of live points that are noise, and how often alerts came. The warm-up raises none."
    yield Section("Noise and alerts over time", [text, timeline.noise_chart()])
