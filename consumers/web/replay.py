"""The page of `replay --report`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from consumers.pipeline import Outcome, Pipeline, Records, Settings
from consumers.pipeline.events import Floats, Mask
from consumers.web import timelines
from consumers.web.charts import coordinate_names
from consumers.web.frames import FRAME_POINTS, FrameRecorder, Turns
from consumers.web.page import Block, Caution, Code, Facts, Section, write_page
from consumers.web.slider import slider_chart
from incdbscan import Role
from incdbscan.plotting.projection import Projection
from incdbscan.plotting.scatter import Dots

FIRST_STEPS = 5_000  # They decide which key is followed, and how wide points are projected.


class ReplayReport:
    """Watches a replay's outcomes. With `--key`, the pictures follow the key that is busiest at the start."""

    def __init__(self, settings: Settings, source: str) -> None:
        self._settings, self._source = settings, source
        self._names = coordinate_names(settings)
        self._recorder = FrameRecorder()
        self._first: list[Records] | None = []
        self._key: str | None = None
        self._flattening: Projection | None = None

    def observe(self, outcome: Outcome) -> None:
        if self._first is None:
            self._record(outcome.records)
        elif len(outcome.steps):
            self._first.append(outcome.records)
            if sum(len(records.steps) for records in self._first) >= FIRST_STEPS:
                self._begin(self._first)

    def write(self, path: str, pipeline: Pipeline) -> None:
        """Write the page, once the pipeline has finished."""
        if self._first:
            self._begin(self._first)
        turns = self._recorder.finish()
        sections = [Section("At the end", list(self._summary(pipeline)))]
        if any(frame.points for frame in self._recorder.frames):
            sections.append(Section("The stream", list(self._stream(pipeline))))
        if any(frame.sizes for frame in self._recorder.frames):
            sections.append(Section("Clusters over time", list(self._clusters(turns))))
        sections.append(Section("Noise and alerts over time", list(self._alerts())))
        sections.append(Section("Settings", [Code(self._settings.to_toml())]))
        write_page(path, f"Replay of {Path(self._source).name}", sections)

    def _begin(self, first: list[Records]) -> None:
        self._first = None
        keys = [records.steps.keys for records in first if records.steps.keys is not None]
        if keys:
            self._key = Counter(key for batch in keys for key in batch.to_pylist()).most_common(1)[0][0]
        if len(self._names) > 2:
            # Flattened on arrival, so that a long window of wide points is not held twice.
            own = [r.steps.points[self._mine(r) & (r.steps.roles != Role.ABSENT)] for r in first]
            self._flattening = Projection.fit(np.concatenate(own), self._settings.metric, self._names)
        for records in first:
            self._record(records)

    def _record(self, records: Records) -> None:
        mine = self._mine(records)
        points: Floats = records.steps.points[mine]
        self._recorder.add(records, mine, self._flattening.apply(points) if self._flattening else points)

    def _mine(self, records: Records) -> Mask:
        if records.steps.keys is None:
            return np.ones(len(records.steps), np.bool_)
        mine: Mask = pc.equal(records.steps.keys, self._key).to_numpy(zero_copy_only=False)
        return mine

    def _summary(self, pipeline: Pipeline) -> Iterator[Block]:
        stats = pipeline.stats
        figures = {
            "events": f"{stats.steps:,}",
            "live points": f"{stats.points:,}",
            "clusters": f"{stats.clusters:,}",
            "noise": f"{stats.noise / max(stats.points, 1):.1%}",
            "splits / merges": f"{stats.split:,} / {stats.merged:,}",
            "noise alerts": f"{stats.alerts['noise']:,}",
            "episodes": f"{stats.alerts['episode_opened']:,}",
        }
        if self._settings.baseline is not None:
            figures = {name: figures[name] for name in ("events", "noise alerts", "episodes")}
        yield Facts(figures)
        if stats.keys > 1:
            yield Caution(
                f"These figures are of all {stats.keys:,} keys. The charts follow one, the busiest at the "
                f"start: {self._settings.key} = {self._key}."
            )

    def _stream(self, pipeline: Pipeline) -> Iterator[Block]:
        frames, projection = self._recorder.frames, self._flattening
        places = [frame.shown.points for frame in frames]
        if projection is None:
            divisors = (pipeline.divisors(self._key) or ()) * self._settings.lags
            projection = Projection.fit(places[-1], self._settings.metric, self._names, divisors)
            places = [projection.apply(frame.shown.points, frame.shown.steps) for frame in frames]
        dots = [Dots(spots, frame.labels, frame.roles) for spots, frame in zip(places, frames, strict=True)]
        figure, notes = slider_chart(frames, dots, projection)
        if any(frame.points > FRAME_POINTS for frame in frames):
            notes.append(
                f"Each picture shows a sample of at most {FRAME_POINTS:,} points; counts are of all."
            )
        yield " ".join(
            [
                "Move the slider or press Play; drag over the points to zoom. A cluster keeps its colour "
                "and its number for life; colours repeat when there are many.",
                *notes,
            ]
        )
        yield figure

    def _clusters(self, turns: Turns) -> Iterator[Block]:
        frames = self._recorder.frames
        yield f"The clusters that grew largest, {timelines.FEATURED} at most, at each stop of the slider."
        yield timelines.sizes_chart(frames)
        yield "Their lives. A dotted line ties a cluster to the one that it split from or merged into."
        yield timelines.lineage_chart(frames, turns)

    def _alerts(self) -> Iterator[Block]:
        yield "The share of live points that are noise, and how often alerts came. The warm-up raises none."
        yield timelines.noise_chart(self._recorder.frames)
