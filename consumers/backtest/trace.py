"""One replay of a recording, reduced to what a backtest judges."""

import dataclasses
import time

import numpy as np

import incdbscan
from consumers.recording import Recording
from incdbscan import Floats, Mask, Records, Stream
from incdbscan.stream import PAGE_KINDS, Settings

ABSENT = incdbscan.Role.ABSENT.value


@dataclasses.dataclass
class Trace:
    """The arrays have an entry for each event of the recording."""

    settings: Settings  # with the fitted divisors in place of `standard` or `robust`, where there is one set
    judged: Mask  # it made a point after the warm-up, so it could have raised an alert
    flagged: Mask  # it raised a `noise` alert
    paged: Mask  # it raised a page
    scores: Floats | None
    steps: int = 0
    alerts: int = 0
    episodes: int = 0
    pages: int = 0
    arrivals: int = 0
    noise_arrivals: int = 0
    cluster_steps: int = 0  # the number of clusters, summed over the steps
    relabelled: int = 0
    seconds: float = 0.0

    def add(self, records: Records, clusters_before: int) -> None:
        steps, points = records.steps, records.of_kind("point")
        positions, arrived = steps["position"], steps["role"] != ABSENT
        self.judged[positions[arrived]] = steps["warm"][arrived]
        self.flagged[positions[records.of_kind("noise")["at"]]] = True
        self.paged[positions[records.of_kind(*PAGE_KINDS)["at"]]] = True
        if self.scores is not None:
            self.scores[positions[arrived]] = steps["score"][arrived]
        self.arrivals += int(np.count_nonzero(arrived))
        self.noise_arrivals += int(np.count_nonzero(steps["role"] == incdbscan.Role.NOISE.value))
        events_from = np.cumsum(records.event_steps[::-1])[::-1]
        opened, closed = (
            events_from[records.of_kind(*kinds)["at"]] for kinds in (("born", "split"), ("merged", "died"))
        )
        self.cluster_steps += clusters_before * int(records.event_steps.sum()) + int(
            opened.sum() - closed.sum()
        )
        stayed = (points["role"] != ABSENT) & (points["old_role"] != ABSENT)
        self.relabelled += int(np.count_nonzero(stayed & (points["label"] != points["old_label"])))


def trace(settings: Settings, recording: Recording, score_all: bool) -> Trace:
    """Replay through the stream that the service runs, so that the alerts are the service's own."""
    incdbscan.precompile()  # so that the first setting's speed is comparable
    judged, flagged, paged = np.zeros((3, recording.count), np.bool_)
    result = Trace(settings, judged, flagged, paged, np.full(recording.count, np.nan) if score_all else None)
    started, stream, clusters = time.perf_counter(), Stream(dataclasses.replace(settings, emit=())), 0
    for records in stream.replay(recording, now=None, keep=["scores"] if score_all else []):
        result.add(records, clusters)
        clusters = stream.stats.clusters
    result.seconds, stats = time.perf_counter() - started, stream.stats
    result.steps, result.alerts = stats.steps, stats.alerts["noise"] + stats.alerts["new_cluster"]
    result.episodes, result.pages = stats.alerts["episode_opened"], stats.pages
    if isinstance(settings.scale, str) and settings.key is None and settings.baseline is None:
        divisors = stream.divisors() or ()
        if len(divisors) == len(settings.features):  # else a feature is an array, which takes only one
            result.settings = dataclasses.replace(settings, scale=divisors)
    return result
