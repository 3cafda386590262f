import itertools
import json
import tomllib
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from consumers.event_file import open_events
from consumers.formats.source import Source
from consumers.kafka.from_file import file_messages
from incdbscan import InputError, Stream
from incdbscan.stream import EventReader, Fields, Settings
from incdbscan.stream.plain_events import PlainReader
from tests.cli.calling import call, records_of
from tests.kafka.framing import envelope

FIELDS = Fields(("x", "at.y"), id="id", key="at.site", time="t", timed=True)
START = 1_600_000_000_000
ROWS = [{"id": n, "x": n / 4, "at": {"y": n % 3, "site": f"s{n % 2}"}, "t": START + n} for n in range(12)]
CHANGES = [*zip("rrrcccccuuuu", ROWS, strict=True), ("d", ROWS[3]), ("d", ROWS[0]), ("c", ROWS[-1])]
ENVELOPES = [envelope(op, row, START + 100 * n) for n, (op, row) in enumerate(CHANGES)]
PLAIN = [
    row
    | {name: each[name] for name in ("source", "ts_ms")}
    | ({"op": "delete", "t": None} if op == "d" else {"op": ""})
    for (op, row), each in zip(CHANGES, ENVELOPES, strict=True)
]
WRAPPED = {
    "bare": ENVELOPES,
    "payload": [{"schema": {"type": "struct"}, "payload": each} for each in ENVELOPES],
}
CONTAINERS = {"dicts": list, "Arrow": pa.Table.from_pylist, "pandas": pd.DataFrame}


def read(fields, rows):
    events, refusals = EventReader(fields).read(rows)
    return events.to_arrow().to_pylist(), refusals


@pytest.mark.parametrize("time", ["t", "ts_ms", "source.ts_ms"])
@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("wrapping", WRAPPED)
def test_envelopes_read_as_plain_events(wrapping, container, time):
    for debezium in (None, True, False):
        fields = replace(FIELDS, time=time, debezium=debezium)
        assert read(fields, CONTAINERS[container](WRAPPED[wrapping])) == (read(fields, PLAIN)[0], [])


@pytest.mark.parametrize("wrapping", WRAPPED)
@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_files_of_envelopes(tmp_path, wrapping, suffix):
    def written(name, rows):
        if suffix == "parquet":
            pq.write_table(pa.Table.from_pylist(rows), path := tmp_path / f"{name}.parquet")
        else:
            (path := tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return path

    plain, wrapped = written("plain", PLAIN), written("wrapped", WRAPPED[wrapping])
    for time in ("t", "source.ts_ms"):
        options = ["--features", "x,at.y", "--id", "id", "--time", time, "--eps", 1, "--min-samples", 2]
        assert records_of(call("replay", wrapped, *options)) == records_of(call("replay", plain, *options))
    with open_events(Source(str(wrapped))) as file:  # as `produce` sends it, with no field named
        sent = [json.loads(value) for batch in file_messages(file, Fields()) for value in batch.values]
    assert read(FIELDS, sent) == read(FIELDS, PLAIN)
    inserts = [each for each, (op, _) in zip(WRAPPED[wrapping], CHANGES, strict=True) if op != "d"]
    tuned = call("tune", written("inserts", inserts * 2), "--time", "t", "--eps", 1)
    assert sorted(tomllib.loads(tuned.stdout)["features"]) == ["at.y", "x"] and "ts_ms" not in tuned.stdout


@pytest.mark.parametrize("container", CONTAINERS)
def test_the_row_comes_before_the_envelope_but_never_gives_the_operation(container):
    row = {"id": "a", "ts_ms": 7, "op": "delete", "__deleted": "true"}
    fields = Fields(("ts_ms", "after.ts_ms", "source.ts_ms"), id="after.id", debezium=True)
    events, _ = read(fields, CONTAINERS[container]([envelope("c", row, 5), envelope("d", row, 5)]))
    assert [(each["ids"], each["deletes"]) for each in events] == [("a", False), ("a", True)]
    assert events[0]["points"] == [7, 7, 5]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(("op", "word"), [("t", "truncate"), ("m", "message")])
def test_what_changes_no_row_is_refused_by_name(container, op, word):
    events, refusals = read(FIELDS, CONTAINERS[container]([ENVELOPES[0], envelope(op, None, START)]))
    assert len(events) == 1 and word in refusals[0].reason


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("mark", [{"op": "d"}, {"__deleted": "true"}, {"__deleted": True, "op": "u"}])
def test_a_flat_delete_needs_the_setting(container, mark):
    kept = {"op": "u", "__deleted": False if mark.get("__deleted") is True else "false"}
    rows = CONTAINERS[container]([ROWS[0] | kept, ROWS[0] | mark])

    def deletes(**settings):
        return [each["deletes"] for each in read(replace(FIELDS, **settings), rows)[0]]

    assert deletes(debezium=True) == [False, True]
    assert deletes(debezium=False) == deletes(id=None) == [False, False]
    [(row, _, reason)] = read(FIELDS, rows)[1]
    assert row == 1 and "--debezium or --no-debezium" in reason


def test_the_quick_reader_agrees_and_still_takes_plain_events():
    operations = [{}, *({"op": op} for op in ("d", "D", "c", "t", "delete")), {"Op": "d"}]
    others = [{}, {"__deleted": "true"}, {"__Deleted": True}, {"after": {"x": 9}}, {"before": {"id": "b"}}]
    others += [{"payload": envelope("d", {"id": "b"}, 0)}, {"payload": {"__deleted": True}}]
    for debezium, operation, other in itertools.product((None, True, False), operations, others):
        reader, event = EventReader(Fields(("x",), id="id", debezium=debezium)), {"id": "a", "x": 1}
        reader.read([event])
        plain = PlainReader(Settings(("x",), 1, id="id", debezium=debezium), (1,))
        assert plain.read(event | {"payload": {"a": 1}, "before": 1, "op": "c"}, 0)
        assert plain.read(event | {"payload": {"a": 1}, "before": 1, "after": 1}, 0)
        if plain.read(event := event | operation | other, 0):
            assert plain.events.to_arrow() == reader.read([event])[0].to_arrow()


def test_a_saved_stream_goes_on_with_another_value():
    stream = Stream(features="x", eps=1, id="id")
    stream.process(ROWS)
    stream = Stream.from_bytes(stream.to_bytes(), debezium=True)
    assert not stream.process_one({"op": "d", "id": 3}).refused and stream.stats.points == len(ROWS) - 1
    with pytest.raises(InputError, match="`debezium`"):
        Stream(features="x", eps=1, debezium="perhaps")


def test_the_flags_and_the_config(tmp_path):
    (config := tmp_path / "c.toml").write_text('features = "x"\neps = 1\nid = "id"\ndebezium = false')
    (events := tmp_path / "in.csv").write_text("id,x,op\na,1,c\na,1,d\n")
    assert '"delete"' not in call("replay", events, "--config", config).stdout
    assert '"delete"' in call("replay", events, "--config", config, "--debezium").stdout
    refused = call("replay", events, "--features", "x", "--eps", 1, "--id", "id", status=2)
    assert "--debezium or --no-debezium" in refused.stderr
