"""Other settings in mid-stream."""

import pickle
from dataclasses import replace
from datetime import timedelta

import pytest

from incdbscan import InputError, Stream
from tests.stream.oracle import expected
from tests.stream.streams import as_rows, assert_same_records, feed, parsed, random_events
from tests.stream.test_stream import CASES

CHANGES = {
    "count window": [
        {"eps": 1.4},
        {"min_samples": 6, "window": 12},
        {"eps": 0.3, "min_samples": 2, "window": None},
    ],
    "summaries": [{"eps": 0.35}, {"min_score": 2.0}, {"eps": 1.5, "window": 9}],
    "keys": [
        {"window": timedelta(seconds=12), "eps": 1.2},
        {"window": 7},
        {"window": timedelta(seconds=60), "min_samples": 1},
    ],
    "everything": [{"eps": 0.6}, {"min_samples": 4, "eps": 2.0}, {"episode_gap": 3, "page_floor": 1.5}],
}


@pytest.mark.parametrize("name", CHANGES)
@pytest.mark.parametrize("seed", range(3))
def test_it_equals_the_oracles_one_step_and_all_that_follows(name, seed):
    settings = CASES[name]
    events, stream, history, records = random_events(settings, seed, 280), Stream(settings), [], []
    for number, changes in enumerate([*CHANGES[name], {}]):
        part = events[70 * number : 70 * (number + 1)]
        records += parsed(stream.process(as_rows(part, settings), situation="sorted"))
        before, settings = settings, replace(settings, **changes)
        step = sorted(parsed(stream.reconfigure(settings)), key=lambda record: record.get("key", ""))
        assert "alert" not in {record["type"] for record in step}
        reclusters = any(
            getattr(before, name) != getattr(settings, name) for name in ("eps", "min_samples", "window")
        )
        history, records = [*history, *part, (settings, reclusters)], records + step
        stream = pickle.loads(pickle.dumps(stream)) if number == seed else stream
    assert_same_records(records + parsed(stream.finish()), expected(history, CASES[name])[0])
    points = stream.points()
    assert (stream.stats.points, stream.stats.noise) == (len(points), points["label"].to_pylist().count(-1))
    assert stream.stats.clusters == len(stream.clusters())


def test_keywords_are_read_as_at_the_start_and_the_rest_stays():
    stream = Stream(
        features="lat,lon", metric="geo", eps="200m", min_samples=2, window="1h", time="t", emit="clusters"
    )
    stream.process([{"lat": 0, "lon": lon, "t": 1.6e9} for lon in (0, 0.005)])
    before = stream.settings
    assert [record["kind"] for record in stream.reconfigure(eps="1km", page_floor="2%")] == ["born"]
    assert stream.settings == replace(before, eps=1000.0, page_floor="2%")
    assert not len(stream.reconfigure(eps=1000))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"features": "y,x"}, "`features` x,y, not y,x"),
        ({"scale": "standard"}, "`scale` unset, not standard"),
        ({"id": "name"}, "`id` unset, not name"),
        ({"eps": -1}, "`eps` must be a positive number"),
        ({"page_on": "whim"}, "`page_on` takes"),
        ({"window": "1h"}, "cannot bring times"),
    ],
)
def test_what_cannot_change_is_refused_and_changes_nothing(changes, message):
    stream = Stream(settings := CASES["count window"])
    feed(stream, random_events(settings, 0))
    before = stream.to_bytes()
    with pytest.raises(InputError, match=message):
        stream.reconfigure(**changes)
    assert stream.to_bytes() == before


def test_a_stream_with_no_events_yet():
    stream = Stream(features="x", eps=1, min_samples=2, emit="clusters")
    assert not len(stream.reconfigure(eps=5))
    assert len(stream.process([{"x": 0}, {"x": 4}])) == 1
