import gzip
import io
import json
import os
import tempfile
import threading
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from consumers.event_file import open_events
from consumers.formats import sql
from consumers.formats.source import Source
from consumers.kafka.from_file import file_messages
from incdbscan import InputError
from incdbscan.stream import Fields
from tests.formats.reading import XY, numeric_columns, read, write

NESTED = Fields(("position.lat", "Speed"), id="id", time="at", timed=True)
OBJECTS = [
    {"id": 2**63 - 1, "at": "2020-01-02T00:00:00Z", "position": {"lat": 1.5}, "speed": 2, "odd": True},
    {"id": 7, "at": "2020-01-01T00:00:00Z", "position": {"lat": -0.1}, "speed": 3, "odd": None},
]
JSON_LINES = "".join(json.dumps(row) + "\n" for row in OBJECTS)


def parquet(rows):
    sink = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), sink)
    return sink.getvalue()


FORMS = {
    "json lines": JSON_LINES,
    "gzipped json lines": gzip.compress(JSON_LINES.encode()),
    "json array": json.dumps(OBJECTS, indent=2),
    "parquet": parquet(OBJECTS),
    "parquet with timestamps": parquet([{**row, "at": datetime.fromisoformat(row["at"])} for row in OBJECTS]),
    "gzipped parquet": gzip.compress(parquet(OBJECTS)),
    "csv": f"id,at,position.lat,speed,odd\n{2**63 - 1},2020-01-02,1.5,2,true\n7,2020-01-01,-0.1,3,\n",
}


def published(path, fields):
    with open_events(Source(str(path))) as table:
        return [value for batch in file_messages(table, fields) for value in batch.values]


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_same_events_also_through_messages(tmp_path, monkeypatch, form):
    path = write(tmp_path, FORMS[form], "no-extension")
    again = write(tmp_path, b"\n".join(published(path, NESTED)), "messages.jsonl")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    for source in (path, "-", again):
        events = read(source, NESTED, ["odd"])
        assert events.points.tolist() == [[-0.1, 3], [1.5, 2]]
        assert events.ids.to_arrow().to_pylist() == ["7", str(2**63 - 1)]
        assert events.times[0] == np.datetime64("2020-01-01")
        assert events.extra["odd"].to_pylist() == [None, "true"]


def test_messages_keep_the_spelling_of_what_may_be_an_id(tmp_path):
    path = write(tmp_path, 'a;b;c;d;"e""";op\n007;1.10;2,5;;x y;DELETE\n')
    assert published(path, Fields(())) == [
        b'{"a":"007","b":1.10,"c":2.5,"d":null,"e\\"":"x y","op":"delete"}'
    ]


def test_a_number_as_a_json_id_is_kept_as_written(tmp_path):
    path = write(tmp_path, '{"id": 1.1, "x": 1}\n{"id": 1.10, "x": 1}\n{"id": 1e3, "x": 1}\n')
    fields = Fields(("x",), id="id")
    assert read(path, fields).ids.to_arrow().to_pylist() == ["1.1", "1.10", "1e3"]


def test_fields_and_deletes_that_first_appear_late_are_found(tmp_path):
    lines = '{"x": 1, "y": 2}\n' * 2000 + '{"op": "delete", "late": 1}\n'
    path = write(tmp_path, lines, "events.jsonl")
    assert read(path).deletes.nonzero()[0].tolist() == [2000]
    assert read(path, extra=["late"]).extra["late"].null_count == 2000


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"x": 1, "y": 2', "not a JSON object"),
        ("[1, 2]", "not a JSON object"),
        ('{"x": true, "y": 2}', "'x' is 'true', not a finite number"),
        ('{"x": [1, 2], "y": 2}', "'x' has length 2, not 1"),
        ('{"x": 1}', "'y' is missing"),
        ('{"x": ' + "[" * 100_000 + "]" * 100_000 + "}", "nested too deeply"),
    ],
    ids=["cut", "array", "boolean", "vector", "missing", "deep"],
)
def test_a_bad_json_line_is_named(tmp_path, line, message):
    path = write(tmp_path, f'{{"x": 1, "y": 2}}\n\n{line}\n{{"x": 3, "y": 4}}\n', "events.jsonl")
    with pytest.raises(InputError, match=f"line 3 of .*{message}"):
        read(path)
    assert read(path, skip_bad_rows=True).points.tolist() == [[1, 2], [3, 4]]


def test_one_row_without_the_nested_object_is_just_a_bad_row(tmp_path):
    path = write(tmp_path, '{"at": {"x": 1}}\n{"at": "unknown"}\n')
    with pytest.raises(InputError, match=r"line 2 .* 'at.x' is missing"):
        read(path, Fields(("at.x",)))


def test_numeric_columns_leave_out_text_times_and_flags(tmp_path):
    row = {"x": 1, "name": "a", "at": datetime.now(UTC), "flag": True, "inner": {"y": 0.5}, "list": [1]}
    with open_events(Source(str(write(tmp_path, parquet([row]))))) as table:
        assert numeric_columns(table) == ["x", "inner.y"]


@pytest.mark.parametrize("encode", [json.dumps, parquet])
def test_the_elements_of_an_array_are_fields(tmp_path, encode):
    path = write(tmp_path, encode([{"at": {"xy": [1.5, 2.5]}}, {"at": {"xy": [3.0, 4.0]}}]))
    assert read(path, Fields(("at.xy.1", "AT.xy.0"))).points.tolist() == [[2.5, 1.5], [4, 3]]
    with pytest.raises(InputError, match="is missing"):
        read(path, Fields(("at.xy.2",)))


def test_a_numpy_matrix_has_numbered_columns(tmp_path):
    matrix = np.random.default_rng(0).random((5, 3), np.float32)
    np.save(tmp_path / "good.npy", matrix)
    np.testing.assert_array_equal(read(tmp_path / "good.npy", Fields(("2", "0"))).points, matrix[:, [2, 0]])
    for unusable in (matrix[0], matrix.astype(object)):
        np.save(tmp_path / "bad.npy", unusable)
        with pytest.raises(InputError, match=r"bad\.npy"):
            read(tmp_path / "bad.npy")


def test_rows_as_wide_as_embeddings_are_read(tmp_path):
    names, matrix = tuple(f"d{column}" for column in range(1536)), np.random.default_rng(0).random((3, 1536))
    np.savetxt(tmp_path / "wide.csv", matrix, delimiter=",", header=",".join(names), comments="")
    np.testing.assert_array_equal(read(tmp_path / "wide.csv", Fields(names)).points, matrix)


def test_a_path_is_no_pattern(tmp_path):
    folder = tmp_path / "x=9"
    folder.mkdir()
    write(folder, parquet([{"x": 0, "y": 0}]), "it's1.parquet")
    assert read(write(folder, parquet([{"x": 1, "y": 2}]), "it's[1].parquet")).points.tolist() == [[1, 2]]


def test_a_named_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["x,y\n1,2\n"], daemon=True).start()
    assert read(pipe).points.tolist() == [[1, 2]]


def test_scratch_files_are_removed_after_a_failure(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with pytest.raises(InputError):
        read(write(tmp_path, "x,y\n1,a\n"), XY)
    assert not list(scratch.iterdir())


def test_a_file_larger_than_the_memory_limit_is_sorted_on_disk(tmp_path, monkeypatch):
    rows, path = 1_000_000, tmp_path / "large.parquet"
    with sql.connect(tmp_path) as database:
        database.execute(f"""COPY (SELECT -range AS t, range AS x, repeat('a', 150) || range AS id
                             FROM range({rows})) TO '{path}'""")
    monkeypatch.setattr(sql, "MAX_THREADS", 1)
    monkeypatch.setattr(sql, "MAX_MEMORY_BYTES", 120_000_000)
    with open_events(Source(str(path))) as table:
        read_back = [
            events.points[:, 0] for events in table.events(Fields(("x",), id="id", time="t", timed=True))
        ]
    np.testing.assert_array_equal(np.concatenate(read_back), np.arange(rows)[::-1])


@pytest.mark.parametrize("encode", [json.dumps, parquet])
def test_a_feature_may_be_a_whole_array_also_after_deletes_and_through_a_sort(tmp_path, monkeypatch, encode):
    monkeypatch.setattr("consumers.formats.format.CHUNK_ROWS", 1)
    rows = [
        {"op": "delete", "v": None, "t": 9},
        {"op": "", "v": [1.5, 2], "t": 5},
        {"op": "", "v": [3, 4], "t": 1},
    ]
    path, fields = write(tmp_path, encode(rows)), Fields(("v",), time="t", timed=True)
    events = read(path, fields)
    assert (events.points[:2].tolist(), events.deletes.tolist()) == ([[3, 4], [1.5, 2]], [False, False, True])
    assert [json.loads(value)["v"] for value in published(path, fields)] == [[3, 4], [1.5, 2], None]


def test_an_unknown_field_of_json_gets_the_nearest_names(tmp_path):
    with pytest.raises(InputError, match="no column 'lat'; did you mean 'latitude'"):
        read(write(tmp_path, '{"latitude": 1}'), Fields(("lat",)))
