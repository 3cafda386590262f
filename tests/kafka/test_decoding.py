import json
from dataclasses import replace

import numpy as np
import pytest

from consumers.formats.json_objects import parse_objects
from consumers.kafka import decoding
from consumers.kafka.decoding import MAX_EVENT_BYTES, Decoder
from consumers.kafka.messages import Messages
from incdbscan.stream import EventReader, Fields

FIELDS = Fields(("x", "at.y"), id="id", time="t", timed=True)
GOOD = b'{"id": "a", "t": 5, "x": 1, "at": {"y": 2}}'


def decoder(fields):
    return Decoder(EventReader(fields))


def messages(*values, key=None):
    count = len(values)
    return Messages.of([0] * count, range(count), [7] * count, [key] * count, values)


def with_field(name, spelling):
    return GOOD[:-1] + f', "{name}": {spelling}}}'.encode()


def test_a_dotted_name_is_a_flat_or_a_nested_field():
    flat = b'{"id": "b", "t": 5, "x": "3.5", "at.y": 4, "at": null}'
    events, refusals = decoder(FIELDS).decode(messages(GOOD, flat))
    assert (events.points.tolist(), refusals) == ([[1, 2], [3.5, 4]], [])


def test_the_elements_of_an_array_are_fields():
    values = b'{"at": [1, 2]}', b'{"at": {"0": 3, "1": 4}}', b'{"at": [5]}'
    events, refusals = decoder(Fields(("at.1", "at.0"))).decode(messages(*values))
    assert (events.points.tolist(), refusals) == (
        [[2, 1], [4, 3]],
        [(2, "invalid", "the feature 'at.1' is missing")],
    )


def test_escaped_names_are_matched():
    events, _ = decoder(Fields(("größe",))).decode(messages(json.dumps({"größe": 3}).encode()))
    assert events.points.tolist() == [[3]]


@pytest.mark.parametrize("spelling", ['"007"', '"NA"', "1.10", "1234567890123456789012", "true"])
def test_ids_are_kept_as_written(spelling):
    events, _ = decoder(FIELDS).decode(messages(with_field("id", spelling)))
    assert events.ids.to_arrow().to_pylist() == [spelling.strip('"')]


@pytest.mark.parametrize(
    ("spelling", "time_format"),
    [
        ('"2020-09-13T12:26:40.5Z"', None),
        ('"2020-09-13 14:26:40.5+02:00"', None),
        ('"2020-09-13T12:26:40.500"', "%d/%m/%Y"),
        ('"13/09/2020 12:26:40.5"', "%d/%m/%Y %H:%M:%S.%f"),
        ("1600000000.5", None),
        ("1600000000500", None),
        ('"1600000000500000"', "us"),
        ("1600000000500000000", None),
    ],
)
def test_spellings_of_one_time(spelling, time_format):
    events, _ = decoder(replace(FIELDS, time_format=time_format)).decode(messages(with_field("t", spelling)))
    assert events.times[0] == np.datetime64("2020-09-13T12:26:40.5")


def test_without_a_time_field_the_timestamp_is_used():
    events, _ = decoder(Fields(("x",), timed=True)).decode(messages(GOOD))
    assert events.times[0] == np.datetime64(7, "ms")


BAD = {
    "cut short": (GOOD[:-5], "not a JSON object"),
    "array": (b"[1, 2]", "not a JSON object"),
    "binary": (b"\x00\xff\xfe", "not a JSON object"),
    "not UTF-8": (GOOD.replace(b'"a"', b'"\xff"'), "not UTF-8"),
    "empty": (b"", "0 bytes"),
    "oversized": (with_field("pad", '"' + "x" * MAX_EVENT_BYTES + '"'), "bytes"),
    "deep": (with_field("pad", "[" * 100_000 + "]" * 100_000), "nested too deeply"),
    "missing": (b'{"id": "a", "t": 5, "x": 1}', "'at.y' is missing"),
    "not finite": (with_field("x", '"NaN"'), "not a finite number"),
    "overflow": (with_field("x", "1e999"), "not a finite number"),
    "text": (with_field("x", '"many"'), "not a finite number"),
    "boolean": (with_field("x", "true"), "not a finite number"),
    "listed id": (with_field("id", "[1]"), "'id'"),
    "long id": (with_field("id", '"' + "x" * 20_000 + '"'), "'id'"),
    "no time": (with_field("t", '"soon"'), "`time_format`"),
    "NaN time": (with_field("t", '"NaN"'), "`time_format`"),
    "huge time": (with_field("t", "1e400"), "`time_format`"),
    "nameless tombstone": (None, "tombstone"),
}


@pytest.mark.parametrize(("value", "reason"), BAD.values(), ids=BAD)
def test_a_bad_message_gets_a_reason_and_spares_its_neighbours(value, reason):
    events, refusals = decoder(FIELDS).decode(messages(GOOD, value, GOOD))
    assert [refusal.row for refusal in refusals] == [1]
    assert reason in refusals[0].reason
    assert (events.positions.tolist(), events.points.tolist()) == ([0, 2], [[1, 2], [1, 2]])


def test_deletes_need_no_features():
    events, refusals = decoder(FIELDS).decode(messages(b'{"op": "delete", "id": 3}', None, GOOD, key=b"4"))
    assert refusals == []
    assert (events.ids.to_arrow().to_pylist(), events.deletes.tolist()) == (
        ["3", "4", "a"],
        [True, True, False],
    )


def test_with_a_key_a_tombstone_is_refused():
    _, refusals = decoder(Fields(("x",), id="id", key="site")).decode(messages(None, key=b"4"))
    assert "tombstone" in refusals[0].reason


def test_a_message_whose_time_was_read_for_merging_is_not_parsed_again(monkeypatch):
    parsed = []
    monkeypatch.setattr(decoding, "parse_objects", lambda texts: parsed.extend(texts) or parse_objects(texts))
    reading, batch = decoder(FIELDS), messages(GOOD, b"broken", GOOD)
    assert np.isnat(reading.times(batch)).tolist() == [False, True, False]
    events, refusals = reading.decode(Messages.concat([batch.take(slice(1)), batch.take(np.array([1, 2]))]))
    assert (len(events), len(refusals), len(parsed)) == (2, 1, 3)
