"""The fields that `keep` names."""

import json
import uuid
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from incdbscan import Stream
from tests.cli.calling import call, records_of
from tests.stream.streams import parsed

ROWS = [
    {"x": 0, "mag": 4.25, "place": 'near "A", B', "code": "007", "count": 3},
    {"x": 9, "mag": None, "place": "żółć\\", "code": "1.10x", "count": -1},
]
KEEP = "mag,place,code,count,x,absent"


def fields_of(records):
    return [record["fields"] for record in records]


def kept(rows, keep=KEEP):
    records = Stream(features="x", eps=1, keep=keep).process(rows)
    assert parsed(records) == list(records)
    return fields_of(records)


@pytest.mark.parametrize(
    "form",
    [
        list,
        pa.Table.from_pylist,
        pd.DataFrame,
        lambda rows: pl.DataFrame(rows).cast({"code": pl.Categorical}),
    ],
)
def test_they_keep_their_types_and_a_missing_one_is_null(form):
    assert kept(form(ROWS)) == [row | {"absent": None} for row in ROWS]


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("in.csv", lambda frame, path: frame.to_csv(path, index=False)),
        (
            "in.csv",
            lambda frame, path: (
                frame.assign(x=[0.0, 9.0])
                .rename(columns=str.upper)
                .to_csv(path, index=False, sep=";", decimal=",")
            ),
        ),
        ("in.jsonl", lambda frame, path: frame.to_json(path, orient="records", lines=True)),
        ("in.parquet", pd.DataFrame.to_parquet),
    ],
)
def test_every_file_gives_the_same(tmp_path, name, write):
    write(pd.DataFrame(ROWS), tmp_path / name)
    assert fields_of(
        records_of(call("replay", tmp_path / name, "--features", "x", "--eps", 1, "--keep", KEEP))
    ) == kept(ROWS)


def test_what_json_lacks_becomes_text():
    row = {
        "x": 0,
        "t": datetime(2024, 3, 1),
        "u": uuid.UUID(int=1),
        "d": Decimal("1.5"),
        "n": np.int8(2),
        "v": np.ones(2),
        "nan": np.nan,
        "bad": "\ud800",
    }
    [found] = kept([row], "t,u,d,n,v,nan,bad")
    assert found == {
        "t": "2024-03-01T00:00:00",
        "u": str(row["u"]),
        "d": 1.5,
        "n": 2,
        "v": [1, 1],
        "nan": None,
        "bad": "?",
    }


def test_in_arrow_they_are_text():
    stream = Stream(features="x", eps=1, keep="mag,place")
    table, expected = (
        stream.process(ROWS).to_arrow(),
        [{"mag": row["mag"] and json.dumps(row["mag"]), "place": row["place"]} for row in ROWS],
    )
    assert table["fields"].to_pylist() == stream.points()["fields"].to_pylist() == expected


def test_an_event_with_too_much_in_them_is_refused():
    stream, row = Stream(features="x", eps=1, keep="text"), {"x": 0, "text": "a" * 50_000}
    stream.process_one({"x": 0})
    assert [each.reason for each in stream.process_one(row).refused] == [
        "the fields in `keep` have over 50,000 bytes"
    ]


def test_an_event_whose_kept_fields_differ_is_no_repeat():
    stream, row = (
        Stream(features="x", eps=1, id="id", time="t", keep="mag"),
        {"x": 0, "id": 1, "t": 0, "mag": 1},
    )
    assert [stream.process_one(each).repeats for each in (row, row, row | {"mag": 2})] == [0, 1, 0]


@pytest.mark.parametrize("scale", [None, "standard"], ids=["live", "held"])
def test_another_keep_carries_on_with_what_both_name(scale):
    stream = Stream(features="x", eps=1, keep="mag,place", scale=scale)
    stream.process(ROWS)
    for keep, expected in [
        ("new,place", [{"new": None, "place": row["place"]} for row in ROWS]),
        ([], None),
        ("mag", [{"mag": None}] * 2),
    ]:
        stream = Stream.from_bytes(stream.to_bytes(), keep=keep)
        (copy := Stream.from_bytes(stream.to_bytes())).finish()
        assert copy.points().to_pydict().get("fields") == expected
