from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from consumers.pipeline import Events, Pipeline, Settings
from consumers.tune.windows import cut_windows
from tests.pipeline.streams import random_events, to_batch

BASE = Settings(features=("x", "y"), eps=0.5, time="time")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"window": 30},
        {"window": timedelta(seconds=40)},
        {"window": 30, "lags": 3, "scale": (2.0, 5.0)},
        {"window": 20, "id": "id"},
        {"window": timedelta(seconds=40), "id": "id"},
        {"id": "id", "key": "key"},
        {"window": 15, "key": "key", "lags": 2},
    ],
    ids=str,
)
def test_a_window_holds_the_points_that_a_replay_has_at_that_moment(options):
    settings = replace(BASE, **options)
    events = usable_events(settings)
    windows = cut_windows(events, settings)
    assert len(windows) >= (3 if settings.window else 1)
    for window in windows:
        last = int(events.positions.searchsorted(window.series.events.positions[window.end - 1]))
        pipeline = Pipeline(settings)
        pipeline.process(events.take(slice(last + 1)))
        model = pipeline.clusterings()[events.keys and events.keys[last].as_py()].model
        np.testing.assert_array_equal(window.points, model.points() if model else np.empty((0, 2)))


def usable_events(settings) -> Events:
    """In order of time, as from a file. A window of a fixed size gets no deletes, which tune rounds over."""
    events = [event for event in random_events(settings, seed=4, count=400) if event["time"]]
    events = [event for event in events if not (event.get("delete") and isinstance(settings.window, int))]
    batch = to_batch(sorted(events, key=lambda event: event["time"]), settings)
    return batch.take(Pipeline(settings).process(batch).accepted)
