from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from consumers.pipeline import Pipeline, Settings
from consumers.report import film
from tests.pipeline.streams import random_events, to_batch

BASE = Settings(features=("x", "y"), eps=0.5, min_samples=4, window=40)


def filmed(events, settings, size):
    pipeline, reel = Pipeline(settings), film.Film()
    for start in range(0, len(events), size):
        records = pipeline.process(events.take(slice(start, start + size))).records
        reel.add(records, np.ones(len(records.steps), bool), records.steps.points)
    return reel.finish(), reel.stills


def accepted_events(settings):
    events = to_batch(random_events(settings, seed=2, count=600), settings)
    return events.take(Pipeline(settings).process(events).accepted)


@pytest.mark.parametrize("size", [37, 1_000])
@pytest.mark.parametrize(
    "options", [{}, {"id": "id", "time": "time", "window": timedelta(seconds=90)}, {"window": None}], ids=str
)
def test_each_still_is_the_state_of_a_replay_that_stops_there(monkeypatch, options, size):
    monkeypatch.setattr(film, "MAX_PENDING", 5)
    settings = replace(BASE, **options)
    events = accepted_events(settings)
    _, stills = filmed(events, settings, size)
    assert film.MAX_STILLS // 2 <= len(stills) <= film.MAX_STILLS and stills[-1].steps == len(events)
    pipeline = Pipeline(settings)
    for still in stills:
        pipeline.process(events.take(slice(pipeline.stats.steps, still.steps)))
        model = pipeline.clusterings()[None].model
        np.testing.assert_array_equal(still.shown.points, model.points())
        assert (still.labels.tolist(), still.roles.tolist()) == (
            model.labels().tolist(),
            model.roles().tolist(),
        )
        assert still.sizes == {label: cluster.size for label, cluster in model.clusters().items()}
        assert (still.noise, dict(still.alerts)) == (model.noise_count, pipeline.stats.alerts)


def test_every_cluster_in_a_still_keeps_its_whole_story():
    events = accepted_events(BASE)
    turns, stills = filmed(events, BASE, 50)
    records = Pipeline(BASE).process(events).records.clusters
    labels = {label for still in stills for label in still.sizes}
    assert len(labels) > 5
    for label in labels:
        assert turns.steps[turns.labels == label].tolist() == records.at[records.labels == label].tolist()


def test_a_still_shows_a_sample_but_counts_all(monkeypatch):
    monkeypatch.setattr(film, "STILL_POINTS", 10)
    last = filmed(accepted_events(BASE), BASE, 100)[1][-1]
    assert (len(last.labels), last.points) == (10, 40)
