import json
from dataclasses import replace
from datetime import datetime

import pytest

from incdbscan import Stream
from incdbscan.stream import Settings
from tests.stream.oracle_pager import iso
from tests.stream.streams import START, as_rows, feed, parsed, random_events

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
        f'{{"type":"cluster",{head},"kind":"born","label":0,"other":null,"size":1}}',
        f'{{"type":"alert",{head},"kind":"episode_opened","episode":0}}',
        f'{{"type":"alert",{head},"kind":"new_cluster","label":0,"size":1}}',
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
