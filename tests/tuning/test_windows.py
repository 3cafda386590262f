from dataclasses import replace
from datetime import timedelta

import pytest

from incdbscan import Stream
from incdbscan.stream import Events, Settings
from incdbscan.tuning.windows import cut_windows
from tests.stream.streams import accepted, random_events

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
        stream = Stream(settings)
        stream.process(events.take(slice(last + 1)))
        model = stream.model(events.keys and events.keys.get(last))
        assert window.points.tolist() == model.points().tolist()


def usable_events(settings) -> Events:
    """In order of time, as from a file."""
    events = [event for event in random_events(settings, seed=4, count=400) if event["time"]]
    return accepted(sorted(events, key=lambda event: event["time"]), settings)
