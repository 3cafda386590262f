import math
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from consumers.pipeline import Pipeline, Settings
from tests.pipeline.streams import START, to_batch

SETTINGS = Settings(("lat", "lon"), 1, id="name", key="site", time="at", window=timedelta(hours=2))
GOOD = {"x": [1, 2], "id": "p", "key": "a", "time": START}


@pytest.mark.parametrize(
    ("options", "fault", "kind", "reason"),
    [
        ({}, {"x": [1, math.nan]}, "invalid", "'lon' is nan"),
        ({}, {"x": [-math.inf, 1]}, "invalid", "'lat' is -inf"),
        ({}, {"id": None}, "invalid", "its id, 'name', is missing"),
        ({}, {"key": ""}, "invalid", "its key, 'site', is missing"),
        ({}, {"time": None}, "invalid", "time is missing"),
        ({}, {"time": np.datetime64("12000-01-01")}, "invalid", "year"),
        ({}, {"time": START + timedelta(minutes=61)}, "future", "more than 1h ahead"),
        ({}, {"time": START - timedelta(hours=2)}, "late", "outside the 2h window"),
        ({}, {"id": "q", "delete": True}, "unknown_id", "'q'"),
        ({"scale": "standard"}, {"id": "q", "delete": True}, "unknown_id", "'q'"),
        ({"id": None}, {"delete": True}, "invalid", "needs --id"),
        ({"lags": 2}, {"delete": True}, "invalid", "--lags"),
        ({"metric": "geo"}, {"x": [95, 0]}, "invalid", "latitude"),
        ({"metric": "cosine"}, {"x": [0, 0]}, "invalid", "zero"),
        ({"scale": (1e-100, 1.0)}, {"x": [1e300, 0]}, "invalid", ""),
    ],
)
def test_a_bad_event_is_refused_with_its_reason_and_changes_nothing(options, fault, kind, reason):
    settings = replace(SETTINGS, **options)
    pipeline, clean = Pipeline(settings), Pipeline(settings)
    batch = to_batch([GOOD, GOOD | fault, GOOD], settings, first=40)
    outcome = pipeline.process(batch, now=np.datetime64(START))
    [rejection] = outcome.rejected
    assert rejection[:3] == (1, 41, kind)
    assert reason in rejection.reason
    clean.process(batch.take(np.array([0, 2])))
    assert outcome.accepted.tolist() == [True, False, True]
    assert (pipeline.stats, pipeline.final()) == (clean.stats, clean.final())
