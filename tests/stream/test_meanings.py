"""Positions, joined times and codes for no value mean the same in a file, a message, a frame and a dict."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from consumers.event_file import open_events
from consumers.formats.source import Source
from consumers.kafka.from_file import file_messages
from incdbscan import Stream
from incdbscan.stream import EventReader, Fields
from tests.formats.reading import read, write

PLACE = Fields(("geometry",), geo=True)
POINT = {"type": "Point", "coordinates": [11.5, 48.1, 520]}


def read_every_way(rows, fields, folder):
    path = write(folder, "\n".join(map(json.dumps, rows)), "rows.jsonl")
    with open_events(Source(str(path))) as file:
        sent = [json.loads(value) for batch in file_messages(file, fields) for value in batch.values]
    forms = (rows, sent, pa.Table.from_pylist(rows), pd.DataFrame(rows))
    return [read(path, fields), *(EventReader(fields).read(form)[0] for form in forms)]


@pytest.mark.parametrize(
    "cell", [POINT, "48.1,11.5", " (48.1, 11.5)", "POINT (11.5 48.1)", "Point Z(11.5 48.1 3)"]
)
def test_one_field_holds_a_position(tmp_path, cell):
    for events in read_every_way([{"geometry": cell}], PLACE, tmp_path):
        assert events.points.tolist() == [[48.1, 11.5]]


def test_the_properties_of_a_feature_are_fields_and_hide_its_own(tmp_path):
    feature = {
        "type": "Feature",
        "id": 7,
        "geometry": POINT,
        "properties": {"type": "quake", "t": "2020-01-02"},
    }
    fields = Fields(("geometry",), id="id", key="type", time="t", timed=True, geo=True)
    for events in read_every_way([feature], fields, tmp_path):
        assert (events.ids.get(0), events.keys.get(0)) == ("7", "quake")
        assert events.times[0] == np.datetime64("2020-01-02")


@pytest.mark.parametrize("date", ["2021-01-20", "20/01/2021", "2021-01-20 00:00:00"])
def test_a_date_and_a_time_are_joined(tmp_path, date):
    fields = Fields(("x",), time="date, Time", timed=True)
    for events in read_every_way([{"Date": date, "Time": "23:58:00", "x": 1}], fields, tmp_path):
        assert events.times[0] == np.datetime64("2021-01-20T23:58")


@pytest.mark.parametrize(
    ("settings", "bad", "reason"),
    [
        ({"features": "at", "metric": "geo"}, {"at": "48,1"}, "'48,1', not a position"),
        ({"features": "at", "metric": "geo"}, {"at": [11.5, 48.1]}, "not a position"),
        ({"features": "at", "metric": "geo"}, {"at": POINT | {"type": "Polygon"}}, "a Polygon, not a Point"),
        ({"features": "at", "metric": "geo"}, {"at": None}, "is missing"),
        ({"features": "x,y", "metric": "geo"}, {"x": 91, "y": 181}, "no position: AIS"),
        (
            {"features": "x,y", "metric": "geo"},
            {"x": 4810070, "y": 805112},
            "no latitude and longitude in degrees",
        ),
        ({"features": "x,y", "metric": "geo"}, {"x": 139.7, "y": 35.7}, "swapped"),
        ({"features": "x,y", "missing": "-200,-99.9"}, {"x": 1, "y": -200}, "-200, which `missing` says"),
        (
            {"features": "x,y", "missing": -99.9},
            {"x": 1, "y": np.float32(-99.9)},
            "-99.9, which `missing` says",
        ),
    ],
)
def test_what_is_no_value_is_refused_with_its_cause(settings, bad, reason):
    stream, good = Stream(eps=1, **settings), {"at": "1.5,2", "x": 1, "y": 2}
    for records in (stream.process([good, bad]), stream.process_one(bad)):
        (refusal,) = records.refused
        assert reason in refusal.reason
    assert stream.stats.steps == 1


def test_a_saved_stream_of_positions_goes_on_also_with_another_missing_code():
    stream = Stream(features="at", metric="geo", eps="1km", min_samples=2, id="id", time="t", window="1h")
    stream.tick("2020-01-01")
    stream.process([{"id": "a", "t": "2020-01-01", "at": "48.1,11.5"}])
    stream = Stream.from_bytes(stream.to_bytes(), missing=0)
    rows = [{"id": name, "t": "2020-01-01", "at": at} for name, at in (("b", "0.0,0.0"), ("c", "48.1,11.51"))]
    assert len(stream.process(rows).refused) == 1 and stream.stats.clusters == 1
    stream.process([{"id": "a", "op": "delete"}])
    assert stream.stats.points == 1
