"""The page of `replay --report`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from consumers.web import timelines
from consumers.web.charts import coordinate_names
from consumers.web.frames import FRAME_POINTS, ClusterLog, FrameRecorder
from consumers.web.page import Block, Caution, Code, Facts, Section, write_page
from consumers.web.slider import slider_chart
from incdbscan import Floats, Mask, Records, Role, Stream
from incdbscan.plotting import Dots, Projection

FIRST_STEPS = 5_000  # They decide which key is followed, and how wide points are projected.


class ReplayReport:
    """Watches a replay's records. With `--key`, the pictures follow the key that is busiest at the start."""

    def __init__(self, stream: Stream, source: str) -> None:
        self._stream, self._settings, self._source = stream, stream.settings, source
        self._recorder = FrameRecorder()
        self._first: list[Records] | None = []
        self._key: str | None = None
        self._flattening: Projection | None = None

    def observe(self, records: Records) -> None:
        if self._first is None and len(records.steps):
            self._record(records)
        elif self._first is not None and len(records.steps):
            self._first.append(records)
            if sum(len(records.steps) for records in self._first) >= FIRST_STEPS:
                self._begin(self._first)

    def write(self, path: str) -> None:
        """Write the page, once the stream has finished."""
        if self._first:
            self._begin(self._first)
        cluster_log = self._recorder.finish()
        sections = [Section("At the end", list(self._summary()))]
        if any(frame.points for frame in self._recorder.frames):
            sections.append(Section("The stream", list(self._pictures())))
        if any(frame.sizes for frame in self._recorder.frames):
            sections.append(Section("Clusters over time", list(self._clusters(cluster_log))))
        sections.append(Section("Noise and alerts over time", list(self._alerts())))
        sections.append(Section("Settings", [Code(self._settings.to_toml())]))
        write_page(path, f"Replay of {Path(self._source).name}", sections)

    def _begin(self, first: list[Records]) -> None:
        self._first, self._names = None, coordinate_names(self._settings, self._stream.reader.widths)
        keys = [keys for records in first if (keys := records.step_keys()) is not None]
        if keys:
            self._key = Counter(key for batch in keys for key in batch.to_pylist()).most_common(1)[0][0]
        if len(self._names) > 2:
            # Flattened on arrival, so that a long window of wide points is not held twice.
            own = [r.points[self._mine(r) & (r.steps["role"] != Role.ABSENT)] for r in first]
            self._flattening = Projection.fit(np.concatenate(own), self._settings.metric, self._names)
        for records in first:
            self._record(records)

    def _record(self, records: Records) -> None:
        mine = self._mine(records)
        points: Floats = records.points[mine]
        self._recorder.add(records, mine, self._flattening.apply(points) if self._flattening else points)

    def _mine(self, records: Records) -> Mask:
        if (keys := records.step_keys()) is None:
            return np.ones(len(records.steps), np.bool_)
        mine: Mask = pc.equal(keys, self._key).to_numpy(zero_copy_only=False)
        return mine

    def _summary(self) -> Iterator[Block]:
        stats = self._stream.stats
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

    def _pictures(self) -> Iterator[Block]:
        frames, projection = self._recorder.frames, self._flattening
        places = [frame.shown.points for frame in frames]
        if projection is None:
            divisors = (self._stream.divisors(self._key) or ()) * self._settings.lags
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

    def _clusters(self, cluster_log: ClusterLog) -> Iterator[Block]:
        frames = self._recorder.frames
        yield f"The clusters that grew largest, {timelines.FEATURED} at most, at each stop of the slider."
        yield timelines.sizes_chart(frames)
        yield "Their lives. A dotted line ties a cluster to the one that it split from or merged into."
        yield timelines.lineage_chart(frames, cluster_log)

    def _alerts(self) -> Iterator[Block]:
        yield "The share of live points that are noise, and how often alerts came. The warm-up raises none."
        yield timelines.noise_chart(self._recorder.frames)
