import math
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from incdbscan import Stream
from incdbscan.stream import Settings
from tests.stream.streams import START, as_rows

SETTINGS = Settings(("lat", "lon"), 1, id="name", key="site", time="at", window=timedelta(hours=2))
GOOD = {"x": [1, 2], "id": "p", "key": "a", "time": START}


@pytest.mark.parametrize(
    ("options", "fault", "kind", "reason"),
    [
        ({}, {"x": [1, math.nan]}, "invalid", "'lon' is missing"),
        ({}, {"x": [-math.inf, 1]}, "invalid", "'lat' is '-inf', not a finite"),
        ({}, {"id": None}, "invalid", "its id, 'name', is missing"),
        ({}, {"key": ""}, "invalid", "its key, 'site', is missing"),
        ({}, {"time": None}, "invalid", "time is missing"),
        ({}, {"time": np.datetime64("12000-01-01")}, "invalid", "is not a time"),
        ({}, {"time": START + timedelta(minutes=61)}, "future", "more than 1h ahead"),
        ({}, {"time": START - timedelta(hours=2)}, "late", "outside the 2h window"),
        ({}, {"id": "q", "delete": True}, "unknown_id", "'q'"),
        ({"scale": "standard"}, {"id": "q", "delete": True}, "unknown_id", "'q'"),
        ({"id": None}, {"delete": True}, "invalid", "needs `id`"),
        ({"lags": 2}, {"delete": True}, "invalid", "`lags`"),
        ({"metric": "geo"}, {"x": [95, 0]}, "invalid", "latitude"),
        ({"metric": "cosine"}, {"x": [0, 0]}, "invalid", "zero"),
        ({"scale": (1e-100, 1.0)}, {"x": [1e300, 0]}, "invalid", ""),
    ],
)
def test_a_bad_event_is_refused_with_its_reason_and_changes_nothing(options, fault, kind, reason):
    settings = replace(SETTINGS, **options)
    stream, clean = Stream(settings), Stream(settings)
    [refusal] = stream.process(as_rows([GOOD, GOOD | fault, GOOD], settings), now=START).refused
    assert refusal[:2] == (1, kind)
    assert reason in refusal.reason
    clean.process(as_rows([GOOD, GOOD], settings))
    assert (stream.stats, stream.points()) == (clean.stats, clean.points())
