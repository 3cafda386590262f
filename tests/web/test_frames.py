from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from consumers.web.frames import MAX_FRAMES, FrameRecorder
from incdbscan import EVENT_KINDS, Stream
from incdbscan.stream import Settings
from tests.stream.streams import accepted, random_events

BASE = Settings(features=("x", "y"), eps=0.5, min_samples=4, window=40)


def recorded(events, settings, size):
    stream, recorder = Stream(settings), FrameRecorder()
    for start in range(0, len(events), size):
        records = stream.process(events.take(slice(start, start + size)), keep=["points"])
        recorder.add(records, np.ones(len(records.steps), bool), records.points)
    return recorder.finish(), recorder.frames


def accepted_events(settings):
    return accepted(random_events(settings, seed=2, count=600), settings)


@pytest.mark.parametrize("size", [37, 1_000])
@pytest.mark.parametrize(
    "options", [{}, {"id": "id", "time": "time", "window": timedelta(seconds=90)}, {"window": None}], ids=str
)
def test_each_frame_is_the_state_of_a_replay_that_stops_there(monkeypatch, options, size):
    monkeypatch.setattr("consumers.web.frames.MAX_PENDING", 5)
    settings = replace(BASE, **options)
    events = accepted_events(settings)
    _, frames = recorded(events, settings, size)
    assert MAX_FRAMES // 2 <= len(frames) <= MAX_FRAMES and frames[-1].steps == len(events)
    stream = Stream(settings)
    for frame in frames:
        stream.process(events.take(slice(stream.stats.steps, frame.steps)))
        model = stream.model()
        np.testing.assert_array_equal(frame.shown.points, model.points())
        assert (frame.labels.tolist(), frame.roles.tolist()) == (
            model.labels().tolist(),
            model.roles().tolist(),
        )
        assert frame.sizes == {label: cluster.size for label, cluster in model.clusters().items()}
        assert (frame.noise, dict(frame.alerts)) == (model.noise_count, stream.stats.alerts)


def test_every_cluster_in_a_frame_keeps_its_whole_story():
    events = accepted_events(BASE)
    turns, frames = recorded(events, BASE, 50)
    records = Stream(BASE).process(events).of_kind(*EVENT_KINDS)
    labels = {label for frame in frames for label in frame.sizes}
    assert len(labels) > 5
    for label in labels:
        assert (
            turns.steps[turns.labels == label].tolist() == records["at"][records["label"] == label].tolist()
        )


def test_a_frame_shows_a_sample_but_counts_all(monkeypatch):
    monkeypatch.setattr("consumers.web.frames.FRAME_POINTS", 10)
    last = recorded(accepted_events(BASE), BASE, 100)[1][-1]
    assert (len(last.labels), last.points) == (10, 40)
