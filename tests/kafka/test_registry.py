import json
import random
import uuid
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.json_schema import JSONSerializer

from consumers.kafka.decoding import Decoder
from consumers.kafka.topics import KEEP_EVERYTHING, ensure_topic
from incdbscan.stream import EventReader, Fields
from tests.cli.calling import call, records_of
from tests.kafka.framing import (
    Writers,
    as_json,
    avro_envelope,
    envelope,
    logical,
    message_types,
    protobuf_envelope,
    record,
)
from tests.kafka.helpers import (
    ON_BROKER,
    publish,
    stream,
)
from tests.kafka.test_decoding import messages

pytestmark = ON_BROKER

FIELDS = Fields(("x", "y"), id="id", time="time", timed=True)
ROW = record("Value", id="string", time="long", site="string", x="double", y="double")
PROTO_ROW = "string id = 1; int64 time = 2; string site = 3; double x = 4; double y = 5;"
EVENT = stream(1)[0]
MOMENT = datetime(2020, 9, 13, 12, 26, 40, 500_000, UTC)
UUID = uuid.UUID(int=2**127 + 5)


def decoded(registry, fields, values, key=None):
    """For each message, its event or the reason for its refusal."""
    events, refusals = Decoder(EventReader(fields), registry).decode(messages(*values, key=key))
    assert (np.diff(events.positions) > 0).all()
    rows = events.to_arrow().drop_columns("positions").to_pylist()
    found = dict(zip(events.positions.tolist(), rows, strict=True)) | {
        each.row: each.reason for each in refusals
    }
    assert len(found) == len(events) + len(refusals)
    return [found.get(row) for row in range(len(values))]


def assert_as_json(registry, fields, values, events):
    expected = decoded(None, fields, list(map(as_json, events)))
    assert any(isinstance(each, dict) for each in expected)
    assert decoded(registry, fields, values) == expected


def test_evolving_schemas_give_the_records_of_json(write, registry_url, broker, one_client, topic):
    first = "string id = 1; int32 time = 2; sint32 x = 4; double y = 5; string site = 3;"
    later = "string id = 1; int64 time = 2; double y = 5; double x = 6; bool new = 7;"
    json_schema = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "E", "type": "object"}
    serializer = JSONSerializer(json.dumps(json_schema), write.client)
    writers = [
        as_json,
        write.avro(record("E", id="string", time="int", site="string", x="int", y="double")),
        write.avro(
            record("E", id="string", time="long", x="long", y=["null", "double"], new=["null", "bytes"])
        ),
        write.avro(record("E", y="double", x="double", id="string", time="long")),
        Writers(registry_url).protobuf(message_types(f"message E {{ {first} }}")["E"]),
        Writers(registry_url).protobuf(message_types(f"message D {{}} message E {{ {later} }}")["E"]),
        lambda event: serializer(event, Writers(registry_url).context),
    ]
    events = [
        {"id": each["id"], "time": each["time"], "x": round(each["x"]), "y": each["y"]}
        for each in stream(200)
    ]
    values = [writers[n % 7](each | {"site": "s"} if n % 7 == 1 else each) for n, each in enumerate(events)]
    publish(one_client, f"{topic}-json", list(map(as_json, events)))
    publish(one_client, topic, values)
    source = ["--bootstrap-servers", broker, "--client", "confluent", "--id", "id", "--time", "time"]
    options = [*source, "--features", "x,y", "--eps", 0.5, "--window", 50, "--from", "2020-01-01"]
    expected = records_of(call("replay", "--topic", f"{topic}-json", *options))
    assert len(expected) > 200
    assert (
        records_of(call("replay", "--topic", topic, *options, "--schema-registry", registry_url)) == expected
    )
    tuned = call("tune", "--topic", topic, *source, env={"INCDBSCAN_SCHEMA_REGISTRY": registry_url})
    assert 'features = ["x", "y"]' in tuned.stdout or 'features = ["y", "x"]' in tuned.stdout


def test_envelopes_of_each_format_give_the_records_of_plain_events(
    write, registry_url, broker, one_client, topic
):
    protobuf = Writers(registry_url).protobuf(message_types(protobuf_envelope(PROTO_ROW))["Envelope"])
    writers = [
        as_json,
        lambda each: as_json({"schema": {}, "payload": each}),
        write.avro(avro_envelope(ROW)),
        protobuf,
    ]
    framed_key = Writers(registry_url).avro(record("Key", id="string"))
    plain, keyed, rows = [], [], stream(150, keys=2)
    for n, row in enumerate(rows):
        op, changed = ("d", rows[n - 3]) if n % 5 == 4 else ("cur"[n % 3], row)
        plain.append(
            changed | {"op": "delete" if op == "d" else None, "source": {"ts_ms": row["time"] * 1000}}
        )
        key = (as_json, framed_key)[n % 2]({"id": changed["id"]})
        keyed += [
            (key, writers[n % 4](envelope(op, changed, row["time"] * 1000))),
            *[(key, None)] * (op == "d"),
        ]
    publish(one_client, f"{topic}-json", plain)
    ensure_topic(one_client, topic, 1, KEEP_EVERYTHING)
    with closing(one_client.writer()) as writer:
        writer.send(topic, None, *zip(*keyed, strict=True))
        writer.flush()
    options = ["--bootstrap-servers", broker, "--client", "confluent", "--schema-registry", registry_url]
    options += ["--features", "x,y", "--id", "id", "--key", "site", "--time", "source.ts_ms", "--eps", 0.5]
    expected, found = (call("replay", "--topic", name, *options) for name in (f"{topic}-json", topic))
    assert records_of(found) == records_of(expected) and '"delete"' in found.stdout
    assert "kipped" not in found.stderr


AVRO_VALUES = {  # the field's use, its type, its values, and their spellings in JSON if those differ
    "nullable": ("x", ["null", "double"], [1.5, None, 0.0]),
    "union": ("x", ["null", "long", "double", "string"], [1, 2.5, "3.5", "many", None]),
    "boolean": ("x", ["boolean", "int"], [True, 1]),
    "array": ("x", ["null", {"type": "array", "items": "float"}], [[1.5, 2], [1], None, [], [3, 4]]),
    "record": ("x.a", ["null", record("Inner", a=["int", "string"])], [{"a": 1}, None, {"a": "2"}]),
    "element": ("x.1", {"type": "array", "items": "long"}, [[1, 2], [1]]),
    "in an element": ("x.0.a", {"type": "array", "items": record("I", a="long")}, [[{"a": 1}], []]),
    "map": ("x.a", {"type": "map", "values": "double"}, [{"b": 1, "a": 2}, {}]),
    "decimal": (
        "x",
        ["null", logical("bytes", "decimal", precision=30, scale=2)],
        [Decimal("-1.25"), None, Decimal("0.00"), Decimal("1.28"), Decimal("-123456789012345678901.25")],
    ),
    "fixed decimal": (
        "x",
        logical("fixed", "decimal", name="F", size=5, precision=9, scale=3),
        [Decimal("-0.001")],
    ),
    "decimals": (
        "x",
        {"type": "array", "items": logical("bytes", "decimal", precision=4, scale=1)},
        [[Decimal(2), Decimal("-0.5")]],
    ),
    "enum": ("id", {"type": "enum", "name": "Kind", "symbols": ["A", "B"]}, ["B", "A"]),
    "long": ("id", "long", [2**62 + 1]),
    "uuid": ("id", logical("string", "uuid"), [UUID]),
    "fixed uuid": ("id", logical("fixed", "uuid", name="U", size=16), [UUID.bytes], [UUID]),
    "bytes": ("id", "bytes", [b"a", b"\xff"], ["a", "\ufffd"]),
    "millis": ("time", ["null", logical("long", "timestamp-millis")], [MOMENT, None]),
    "micros": ("time", logical("long", "timestamp-micros"), [MOMENT]),
    "nanos": ("time", logical("long", "timestamp-nanos"), [5000], ["1970-01-01T00:00:00.000005"]),
    "local": ("time", logical("long", "local-timestamp-millis"), [MOMENT.replace(tzinfo=None)]),
    "date": ("time", logical("int", "date"), [date(2020, 1, 2)]),
}


@pytest.mark.parametrize("case", AVRO_VALUES)
def test_avro_types_read_as_in_json(write, registry, case):
    use, kind, values, *spelt = AVRO_VALUES[case]
    name = use.split(".")[0]
    avro = write.avro(record("E", **{field["name"]: field["type"] for field in ROW["fields"]} | {name: kind}))
    fields = replace(FIELDS, features=(use, "y")) if name == "x" else FIELDS
    events = [EVENT | {name: value} for value in (spelt[0] if spelt else values)]
    assert_as_json(registry, fields, [avro(EVENT | {name: value}) for value in values], events)


def test_protobuf_types_indexes_and_references(write, registry):
    types = message_types(
        """package p; import "place.proto";
        import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
        message Other { double x = 1; }
        message Outer { message A {} message E {
            enum Kind { A = 0; B = 1; }
            Kind id = 1; google.protobuf.Timestamp time = 2; double zero = 3; optional double x = 4;
            google.protobuf.DoubleValue w = 5; repeated float v = 6; q.Place at = 7; E next = 8;
        } }""",
        place="package q; message Place { double y = 1; }",
    )
    full = {"id": "A", "time": MOMENT, "zero": 0, "x": 0, "w": 0, "v": [1.5, 0], "at": {"y": 0}}
    events = [
        full,
        full | {"id": "B", "w": 2},
        *({n: full[n] for n in full if n != gone} for gone in ("x", "w", "v", "at", "time")),
    ]
    protobuf = write.protobuf(types["p.Outer"].E)
    values = [protobuf(each | {"w": {"value": each["w"]}} if "w" in each else each) for each in events]
    values.append(write.protobuf(types["p.Other"])({"x": 1}))
    fields = replace(FIELDS, features=("zero", "x", "w", "v", "at.y"))
    assert_as_json(registry, fields, values, [*events, {"x": 1}])


def test_schemas_registered_as_text_with_references(write, registry):
    def register(text, kind, **references):
        listed = [SchemaReference(name, subject, 1) for name, subject in references.items()]
        return (subject := uuid.uuid4().hex), write.client.register_schema(
            subject, Schema(text, kind, listed)
        )

    place = "package q; message Place { double y = 1; }"
    text = """import "place.proto"; import "google/protobuf/timestamp.proto";
        message E { q.Place at = 1; google.protobuf.Timestamp time = 2; }"""
    imported = {"place.proto": register(f'syntax = "proto3"; {place}', "PROTOBUF")[0]}
    number = register(f'syntax = "proto3"; {text}', "PROTOBUF", **imported)[1]
    event = {"at": {"y": 2.5}, "time": MOMENT}
    protobuf = number.to_bytes(5) + b"\0" + message_types(text, place=place)["E"](**event).SerializeToString()
    subject = register(json.dumps(record("q.Place", y="double")), "AVRO")[0]
    text = json.dumps(record("E", at="q.Place", time=logical("long", "timestamp-millis")))
    avro = write.avro(Schema(text, "AVRO", [SchemaReference("q.Place", subject, 1)]))(event)
    assert_as_json(registry, Fields(("at.y",), time="time", timed=True), [protobuf, avro], [event] * 2)


def test_the_first_event_of_any_format_fixes_an_arrays_length(write, registry):
    avro = write.avro(record("E", v={"type": "array", "items": "double"}))
    events = [{"v": []}, {"v": [1, 2]}, {"v": [1, 2, 3]}, {"v": [3, 4]}]
    values = [(avro, as_json, avro, avro)[n](each) for n, each in enumerate(events)]
    assert_as_json(registry, Fields(("v",)), values, events)


def test_a_bad_message_is_one_refusal(write, registry_url, registry):
    avro = write.avro(ROW)(EVENT)
    protobuf = Writers(registry_url).protobuf(message_types(f"message E {{ {PROTO_ROW} }}")["E"])(EVENT)
    bad = {
        avro[:-1]: "not Avro",
        avro[:5]: "not Avro",
        avro + b"\0": "bytes after the end",
        avro + avro[5:]: "bytes after the end",
        avro.replace(b"e0", b"\xff0"): "UTF8",
        protobuf[:-1]: "not Protobuf",
        protobuf + b"\x7b" * 500_000: "not Protobuf",  # nested groups
        protobuf[:5]: "indexes",
        protobuf[:5] + b"\x02\x08" + protobuf[6:]: "no message type with the index 4",
        (2**30).to_bytes(5) + avro[5:]: f"has no schema {2**30}",
        write.avro(record("E", e=["null", "E"]))({"e": None}): "recursive",
        write.avro(record("E", a={"type": "array", "items": "null"}))({"a": []})[:5]
        + b"\xfe" * 8
        + b"\1": "endless",
        write.avro('"string"')("a"): "no record",
    }
    found = decoded(registry, FIELDS, [value for each in bad for value in (avro, protobuf, each)])
    assert found[::3] == found[1::3] == decoded(None, FIELDS, [as_json(EVENT)] * len(bad))
    assert [
        reason for reason, given in zip(bad.values(), found[2::3], strict=True) if reason not in given
    ] == []


def damaged(value, rng):
    """Cut short, with a byte changed, with a huge number put in, or random. The schema's id stays."""
    at, noise = rng.randrange(5, len(value)), rng.randbytes
    ends = [b"", noise(1) + value[at + 1 :], b"\xfe" * rng.randrange(10) + b"\1" + value[at:], noise(20)]
    return value[:at] + rng.choice(ends)


@pytest.mark.parametrize("kind", ["Avro", "Avro with fixed", "Protobuf"])
def test_damaged_messages_are_judged_alone(write, registry, kind, capfd, count=300):
    if kind == "Protobuf":
        row = """string id = 1; google.protobuf.Timestamp time = 2; repeated double x = 3;
            map<string, double> m = 4; oneof y { double a = 5; string b = 6; } repeated Value more = 7;"""
        types = message_types(f'import "google/protobuf/timestamp.proto"; {protobuf_envelope(row)}')
        writer, more = write.protobuf(types["Envelope"]), {"a": 1, "more": [{"id": "b"}]}
    else:
        decimal = logical(
            "fixed" if "fixed" in kind else "bytes", "decimal", name="F", size=3, precision=6, scale=1
        )
        inner = {"type": "array", "items": ["null", record("Inner", id="bytes", no=record("Empty"))]}
        row = record(
            "Value",
            id=["string", "long"],
            time=logical("long", "timestamp-millis"),
            a=decimal,
            more=inner,
            x={"type": "array", "items": "double"},
            m={"type": "map", "values": "double"},
        )
        writer, more = write.avro(avro_envelope(row)), {"a": Decimal(1), "more": [{"id": b"b", "no": {}}]}
    good = writer(envelope("c", {"id": "a", "time": MOMENT, "x": [1, 2], "m": {"k": 3}} | more, 5))
    rng, fields = random.Random(0), replace(FIELDS, features=("x", "m.k", "a"))
    values = [good, *(damaged(good, rng) for _ in range(count))]
    together = decoded(registry, fields, values)
    assert together == [decoded(registry, fields, [good, value])[1] for value in values]
    assert (
        together[0]["points"] == [1, 2, 3, 1]
        and sum(f"not {kind[:4]}" in each for each in together) > count / 3
    )
    assert "panicked" not in capfd.readouterr().err


def test_without_a_registry_the_option_is_named(write):
    assert "--schema-registry" in decoded(None, FIELDS, [write.avro(ROW)(EVENT)])[0]


def test_only_a_tombstone_with_a_struct_as_its_key_is_ignored(write, registry):
    for key in (b'{"id": 4}', write.avro(record("Key", id="long"))({"id": 4})):
        assert (
            decoded(registry, FIELDS, [None], key)
            == decoded(None, replace(FIELDS, key="k"), [None], key)
            == [None]
        )
    for key in (b"{4}", (4).to_bytes(8), write.avro('"string"')("4")):
        assert decoded(registry, FIELDS, [None], key)[0]["deletes"]
