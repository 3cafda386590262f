import json
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from jsonschema import Draft202012Validator

from incdbscan import Stream
from incdbscan.stream import RECORD_KINDS, Settings
from tests.stream.oracle_pager import iso
from tests.stream.streams import START, as_rows, feed, parsed, random_events
from tests.stream.test_stream import CASES

SCHEMA = Path(__file__).parents[2] / "docs" / "records.schema.json"
SETTINGS = Settings(("x",), 0.5, 3, window=20, id="id", key="k", time="t", warm_up=5, episode_gap=3)


def records_of(settings):
    return Stream(settings).process(as_rows(random_events(settings, seed=1), settings))


def test_the_exact_text_of_a_step():
    settings = replace(SETTINGS, min_samples=1, warm_up=0)
    events = [{"x": [0], "id": "007", "key": "a", "time": datetime(2024, 3, 1, 12, 0, 5, 120000)}]
    head = '"key":"a","step":0,"time":"2024-03-01T12:00:05.120000Z"'
    assert Stream(settings).process(as_rows(events, settings)).to_json().to_pylist() == [
        f'{{"type":"point",{head},"id":"007","label":0,"role":"core","old_label":-1,"old_role":"absent",'
        '"cause":"insert"}',
        f'{{"type":"cluster",{head},"kind":"born","label":0,"other":null,"size":1,"centroid":{{"x":0}}}}',
        f'{{"type":"alert",{head},"kind":"new_cluster","label":0,"size":1,"episode":null,'
        '"centroid":{"x":0}}',
    ]


@pytest.mark.parametrize("text", ['a"b', "back\\slash", "line\nbreak\x00\x1f", "żółć 🌋", '","label":9'])
def test_any_id_or_key_stays_text(text):
    [record] = feed(Stream(SETTINGS), [{"x": [0], "id": text, "key": text, "time": START}])
    assert (record["id"], record["key"], record["label"]) == (text, text, -1)


def test_every_encoding_holds_the_same_records():
    found = records_of(SETTINGS)
    records, table = parsed(found), found.to_arrow()
    assert len(found) == len(records)
    assert [json.loads(text) for text in found.to_json().to_pylist()] == list(found) == records
    assert [list(record) for record in found] == list(map(list, records))
    assert table.schema == found.schema
    for row, record in zip(table.to_pylist(), records, strict=True):
        times = {
            name: iso(value.replace(tzinfo=None))
            for name, value in row.items()
            if isinstance(value, datetime)
        }
        assert row | times == dict.fromkeys(row) | record


@pytest.mark.parametrize("size", [1, 50, 10**6])
def test_the_pieces_add_up_to_the_whole(size):
    records = records_of(SETTINGS)
    pieces = [piece.to_json().to_pylist() for piece in records.pieces(size)]
    assert [text for piece in pieces for text in piece] == records.to_json().to_pylist()
    assert (len(pieces) > 1) == (size < len(records))


@pytest.mark.parametrize("emit", [(), ("points",), ("alerts", "clusters")])
def test_emit_only_filters(emit):
    everything = parsed(records_of(SETTINGS))
    assert parsed(records_of(replace(SETTINGS, emit=emit))) == [
        record for record in everything if f"{record['type']}s" in emit
    ]


def test_every_record_fits_the_published_schema():
    validator = Draft202012Validator(json.loads(SCHEMA.read_text()))
    validator.check_schema(validator.schema)
    records, stream = [], None
    for settings in [
        *(CASES[name] for name in ("everything", "kept fields", "keep all")),
        replace(CASES["young clusters"], idle=timedelta(seconds=9)),
    ]:
        stream = Stream(settings)
        records += parsed(stream.process(as_rows(random_events(settings, seed=1), settings)), stream.finish())
    records += parsed(stream.process(stream.outage(1)), stream.summaries())
    samples = {
        json.dumps({name: type(value).__name__ for name, value in each.items()}) + each.get("kind", ""): each
        for each in records
    }
    for record in samples.values():
        validator.validate(record)
    assert {record.get("kind", record["type"]) for record in records} == set(RECORD_KINDS)
    assert {name for record in records for name in record} == set(validator.schema["properties"])
    page = next(record for record in records if record.get("page"))
    for wrong in [
        page | {"reason": "whim"},
        page | {"unknown": 1},
        {name: page[name] for name in page if name != "message"},
    ]:
        assert not validator.is_valid(wrong)


@pytest.mark.parametrize("width", [32, 33])
def test_values_centroids_and_bounds_are_left_out_above_32_features(width):
    stream = Stream(features="v", eps=1, min_samples=2, warm_up=2, emit="clusters,alerts,summaries")
    rows = [{"v": [0] * (width - 1) + [last]} for last in (0, 0, 7)]
    found = {name for record in parsed(stream.process(rows), stream.finish()) for name in record}
    assert {"why", "example"} <= found
    assert found & {"values", "centroid", "bounds"} == (
        {"values", "centroid", "bounds"} if width == 32 else set()
    )


def test_a_cluster_across_the_date_line_has_its_place_there():
    stream = Stream(features="lat,lon", metric="geo", eps="300km", min_samples=3, window=3, emit="clusters")
    rows = [{"lat": lat, "lon": lon} for lat, lon in [(0, 179), (0, -179), (1, 180), (50, 0)]]
    [born], [summary], [died] = stream.process(rows[:3]), stream.summaries(), stream.process(rows[3:])
    for record in (born, summary, died):
        assert (record["centroid"]["lat"], abs(record["centroid"]["lon"])) == pytest.approx(
            (1 / 3, 180), abs=1e-3
        )
    assert summary["bounds"] == {"lat": [0, 1], "lon": [179, -179]}
    assert np.mod(summary["outline"]["coordinates"][0], 360).tolist() == [
        [179, 0],
        [181, 0],
        [180, 1],
        [179, 0],
    ]


@pytest.mark.parametrize(
    ("points", "kind", "coordinates"),
    [
        ([(1, 1)] * 3, "Point", [1, 1]),
        ([(1, 1), (0, 0), (2, 2)], "LineString", [[0, 0], [2, 2]]),
        (
            [(x, y) for x in (1, 0, 2) for y in (1, 0, 2)],
            "Polygon",
            [[[0, 0], [2, 0], [2, 2], [0, 2], [0, 0]]],
        ),
    ],
)
def test_an_outline_has_only_true_corners(points, kind, coordinates):
    stream = Stream(features="x,y", eps=2, min_samples=1)
    stream.process([{"x": x, "y": y} for x, y in points])
    assert [each["outline"] for each in stream.summaries()] == [{"type": kind, "coordinates": coordinates}]


def test_the_outline_of_a_ring_is_thinned():
    stream, turns = Stream(features="x,y", eps=1, min_samples=1), np.arange(5000) * 2 * np.pi / 5000
    stream.process(pa.table({"x": np.cos(turns), "y": np.sin(turns)}))
    assert [len(each["outline"]["coordinates"][0]) for each in stream.summaries()] == [1001]


@pytest.mark.parametrize("dimensions", [2, 3, 40])
def test_why_names_the_nearest_core_however_far_and_whatever_the_index(dimensions):
    """Most points are noise, and cores come and go, so that trees change under the search."""
    random = np.random.default_rng(dimensions)
    points = random.normal(size=(6000, dimensions)) * (40 if dimensions < 9 else 1)
    for start in range(0, 6000, 150):
        points[start + 1 : start + 6] = points[start] + random.normal(size=(5, dimensions)) * 0.01
    stream, checked = Stream(features="v", eps=0.5, window=1500, emit="alerts"), 0
    for part in np.split(points, 120):
        *_, alert = stream.process(
            pa.table({"v": pa.FixedSizeListArray.from_arrays(part.ravel(), dimensions)})
        ) or [{}]
        if alert.get("kind") == "noise":
            model = stream.model()
            cores = model.points()[model.roles() == 3]
            nearest = cores[np.linalg.norm(cores - part[-1], axis=1).argmin()]
            axes = np.argsort(-np.abs(nearest - part[-1]))[:3]
            assert alert["why"] == [
                {"feature": f"v.{at}", "value": part[-1, at], "expected": nearest[at]} for at in axes
            ]
            checked += 1
    assert checked > 50
