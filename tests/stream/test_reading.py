"""Events from Python. tests/kafka/test_one_reader.py compares them with files and topics."""

import uuid
from collections import OrderedDict
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from incdbscan import InputError, Stream
from incdbscan.stream import EventReader, Fields, Settings
from incdbscan.stream.kernels.state import NO_TIME
from incdbscan.stream.plain_events import PlainReader

SETTINGS = {"features": "at.x,v", "eps": 1, "min_samples": 2, "id": "id", "time": "t", "key": "k"}
ROWS = [
    {
        "id": f"p{n % 5}",
        "K": n % 2,
        "t": datetime(2024, 1, 1, 0, n, tzinfo=UTC),
        "at": {"x": n / 9},
        "v": [n % 3, 0.5],
    }
    for n in range(20)
]
CONTAINERS = {
    "Arrow table": lambda: pa.concat_tables([pa.Table.from_pylist(ROWS[:7]), pa.Table.from_pylist(ROWS[7:])]),
    "sliced Arrow batch": lambda: pa.RecordBatch.from_pylist(ROWS[:3] + ROWS)[3:],
    "pandas": lambda: pd.DataFrame(ROWS).assign(unused=[object()] * len(ROWS)),
    "pandas with an index and categories": lambda: (
        pd.DataFrame(ROWS).astype({"id": "category"}).set_index("t")
    ),
    "pandas with vectors": lambda: pd.DataFrame(
        [row | {"v": np.array(row["v"], np.float32)} for row in ROWS]
    ),
    "polars": lambda: pl.DataFrame(ROWS, strict=False),
    "a generator of mappings": lambda: map(OrderedDict, ROWS),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_records_of_dicts(container):
    records, expected = (
        Stream(**SETTINGS).process(CONTAINERS[container]()),
        list(Stream(**SETTINGS).process(ROWS)),
    )
    assert (list(records), records.refused) == (expected, [])
    assert len(expected) > len(ROWS) / 2


def ids_of(rows):
    events, refused = EventReader(Fields(id="id")).read(rows)
    return events.ids.to_arrow().to_pylist(), [refusal.row for refusal in refused]


def test_uuids_are_names():
    name = uuid.UUID("00112233-4455-6677-8899-aabbccddeeff")
    raw = pa.array([bytes(16), name.bytes, None], pa.binary(16))[1:]
    typed = pa.ExtensionArray.from_storage(pa.uuid(), raw)
    for rows in (
        [{"id": name}, {}],
        pd.DataFrame({"id": [name, None]}),
        pa.table({"id": raw}),
        pa.table({"id": typed}),
    ):
        assert ids_of(rows) == ([str(name)], [1])


def test_a_gap_in_a_frames_integer_ids_does_not_respell_the_others():
    assert ids_of(pd.DataFrame({"id": [7, None, 8]})) == (["7", "8"], [1])


VALUES = [
    *(
        None,
        True,
        0,
        7,
        -3,
        2**53 + 1,
        2**70,
        20200314,
        1584198540,
        1584198540123,
        1584198540123456789,
        1.0,
        1.234,
    ),
    *(
        1584198540.25,
        1584198540123.5,
        1e300,
        float("nan"),
        float("inf"),
        np.float32(0.5),
        np.int64(4),
        Decimal("1.10"),
    ),
    *(
        "",
        " ",
        "7",
        " 7 ",
        "1.234",
        "1,234",
        "1,5",
        "1.234,5",
        "x",
        "é",
        "\ud800",
        "\ufffd",
        "20200314",
        "delete",
    ),
    *(
        "2020-03-14",
        "2020-03-14T15",
        "2020-03-14 15:09:00.5+01:00",
        "2020-03-14T15:09Z",
        "2020-02-30",
        "0000-01-01",
    ),
    *(
        "13/04/2020",
        "03/04/2020",
        "2020-03-14T24:00:00",
        "0001-01-01T00:00+01:00",
        date(2020, 3, 14),
        datetime(2020, 3, 14),
    ),
    *(
        datetime(2020, 3, 14, tzinfo=timezone(timedelta(hours=2))),
        pd.Timestamp("2020-03-14 01:02:03.000004"),
        pd.NaT,
    ),
    *(np.datetime64("2020-03-14T01"), pd.NA, b"bytes", [], [1], [1.5], ["2"], [None], [[1]], {"a": 1}),
]


def outcome(events, refused):
    return events.to_arrow().drop_columns("positions").to_pylist(), [refusal.kind for refusal in refused]


@pytest.mark.parametrize("field", ["x", "id", "t", "op"])
@pytest.mark.parametrize(
    "formats", [{}, {"time_format": "%Y%m%d", "decimal": ("comma",)}, {"time_format": "ms"}], ids=str
)
def test_a_value_reads_the_same_alone_among_any_others_and_on_the_short_path(field, formats):
    reader = EventReader(Fields(("x",), id="id", time="t", timed=True, **formats))
    rows = [{"x": 1, "id": "a", "t": "2020-01-01", field: value} for value in VALUES]
    reader.widths = (1,)
    alone = [outcome(*reader.read([row])) for row in rows]
    random = np.random.default_rng(0)
    for chosen in [range(len(rows)), *(random.choice(len(rows), 2) for _ in range(60))]:
        expected = tuple([each for row in chosen for each in alone[row][part]] for part in range(2))
        assert outcome(*reader.read([rows[row] for row in chosen])) == expected, [
            VALUES[row] for row in chosen
        ]
    plain = PlainReader(Settings(("x",), 1, id="id", time="t", **formats), (1,))
    short = {row: outcome(plain.events, []) for row in range(len(rows)) if plain.read(rows[row], NO_TIME)}
    assert short == {row: alone[row] for row in short}
    assert short or formats


def test_the_first_readable_event_fixes_an_arrays_length_for_good():
    stream = Stream(features="v", eps=1, id="id")
    rows = [{"op": "delete", "id": "a"}, {"v": [1, 2, 3]}, {"id": "a", "v": [1, 2]}, {"id": "b", "v": [1]}]
    assert [refusal.row for refusal in stream.process(rows).refused] == [0, 1, 3]
    [refusal] = Stream.from_bytes(stream.to_bytes()).process_one({"id": "c", "v": 5}).refused
    assert refusal.reason == "the feature 'v' has length 1, not 2 as before"


def test_an_exact_name_wins_within_each_event():
    events, refused = EventReader(Fields(("Tt",))).read(
        [{"Tt": 1, "tt": 2}, {"tt": 3}, {"Tt": None, "tt": 4}, {"tt": 5, "TT": 6}]
    )
    assert (events.points.ravel().tolist(), [refusal.row for refusal in refused]) == ([1, 3], [2, 3])


def test_wrong_use_is_an_error_and_applies_nothing():
    stream = Stream(features="lat", eps=1, id="id")
    with pytest.raises(InputError, match="no column 'lat'; did you mean 'latitude'"):
        stream.process(pd.DataFrame({"latitude": [1], "id": [1]}))
    for wrong in ({"lat": 1, "id": 1}, np.ones((2, 2)), "events.csv", [{"lat": 1, "id": 1}, None]):
        with pytest.raises(TypeError, match="list of dicts"):
            stream.process(wrong)
    assert stream.stats.steps == 0
    assert stream.process(pd.DataFrame({"op": ["delete"], "id": [1]})).refused[0].kind == "unknown_id"
    with pytest.raises(InputError, match="needs `time`"):
        Stream(features="x", eps=1, window="5m").process_one({"x": 1})
