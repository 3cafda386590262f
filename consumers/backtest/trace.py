"""One replay of a recording, reduced to what a backtest judges."""

import dataclasses
import time

import numpy as np

import incdbscan
from consumers.backtest.recording import Recording
from consumers.pipeline import Pipeline, Records, Settings, paced, preload
from consumers.pipeline.events import Floats, Mask

ABSENT = incdbscan.Role.ABSENT.value


@dataclasses.dataclass
class Trace:
    """The arrays have an entry for each event of the recording."""

    settings: Settings  # with the fitted divisors in place of `standard` or `robust`, where there is one set
    judged: Mask  # it made a point after the warm-up, so it could have raised an alert
    flagged: Mask  # it raised a `noise` alert
    paged: Mask  # it opened an episode
    scores: Floats | None
    steps: int = 0
    alerts: int = 0
    arrivals: int = 0
    noise_arrivals: int = 0
    cluster_steps: int = 0  # the number of clusters, summed over the steps
    relabelled: int = 0
    seconds: float = 0.0

    def add(self, records: Records, clusters_before: int) -> None:
        steps, alerts, points = records.steps, records.alerts, records.points
        arrived = steps.roles != ABSENT
        self.judged[steps.positions] = steps.warm & arrived
        self.flagged[steps.positions[alerts["noise"].at]] = True
        self.paged[steps.positions[alerts["episode_opened"].at]] = True
        if self.scores is not None:
            self.scores[steps.positions] = steps.scores
        self.steps += len(steps)
        self.alerts += len(alerts["noise"]) + len(alerts["new_cluster"])
        self.arrivals += int(np.count_nonzero(arrived))
        self.noise_arrivals += int(np.count_nonzero(steps.roles == incdbscan.Role.NOISE.value))
        gains = np.where(np.isin(incdbscan.EVENT_KINDS, ("born", "split")), 1, -1)[records.clusters.kinds]
        self.cluster_steps += clusters_before * len(steps) + int(gains @ (len(steps) - records.clusters.at))
        stayed = (points.roles != ABSENT) & (points.old_roles != ABSENT)
        self.relabelled += int(np.count_nonzero(stayed & (points.labels != points.old_labels)))


def trace(settings: Settings, recording: Recording, score_all: bool) -> Trace:
    """Replay through the pipeline that the service runs, so that the alerts are the service's own."""
    preload()  # so that the first setting's speed is comparable
    judged, flagged, paged = np.zeros((3, recording.count), np.bool_)
    result = Trace(settings, judged, flagged, paged, np.full(recording.count, np.nan) if score_all else None)
    started = time.perf_counter()
    pipeline = Pipeline(dataclasses.replace(settings, emit=("alerts",)), score_all)
    # The times may have been read for another setting, or for the truth.
    batches = (events if settings.timed else dataclasses.replace(events, times=None) for events in recording)
    clusters = 0
    for outcome in paced(pipeline, batches):
        result.add(outcome.records, clusters)
        clusters = pipeline.stats.clusters
    result.seconds = time.perf_counter() - started
    if isinstance(settings.scale, str) and settings.key is None and settings.baseline is None:
        result.settings = dataclasses.replace(settings, scale=pipeline.divisors())
    return result
