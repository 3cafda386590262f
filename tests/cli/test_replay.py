import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN

from incdbscan.stream import Settings
from tests.cli.calling import call, records_of
from tests.stream.oracle import expected
from tests.stream.streams import assert_same_records, random_events

QUAKES = Path(__file__).parents[3] / "shared/data/usgs/all_month_2020-03-03.csv"
EARTH_RADIUS_KM = 6371.0088
TEXTBOOK = "x\n0\n1\n2\n3\n10\n11\n12\n20\n"
OPTIONS = ("--features", "x", "--eps", "1.5", "--min-samples", "3")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text(TEXTBOOK)


@pytest.mark.skipif(not QUAKES.exists(), reason=f"{QUAKES} is absent")
def test_a_month_of_earthquakes_ends_as_scikit_learn_clusters_the_last_week():
    options = "--features latitude,longitude --metric geo --eps 25km --min-samples 5 --id id --time time"
    records = records_of(call("replay", QUAKES, *options.split(), "--window", "7d", "--final", "final.csv"))
    quakes = pd.read_csv(QUAKES, parse_dates=["time"], index_col="id")
    week = quakes[quakes.time > quakes.time.max() - pd.Timedelta(days=7)]
    truth = DBSCAN(25 / EARTH_RADIUS_KM, min_samples=5, metric="haversine")
    labels = truth.fit_predict(np.radians(week[["latitude", "longitude"]]))
    final = pd.read_csv("final.csv", index_col="id")
    assert sorted(final.index) == sorted(week.index)

    final, cores = final.loc[week.index], truth.core_sample_indices_
    assert np.flatnonzero(final.role == "core").tolist() == cores.tolist()
    assert np.array_equal(final.role == "noise", labels < 0)
    pairs = set(zip(final.label.iloc[cores], labels[cores], strict=True))
    assert len(pairs) == final.label.iloc[cores].nunique() == labels.max() + 1 > 10

    state = {}
    for point in (record for record in records if record["type"] == "point"):
        assert state.pop(point["id"], (-1, "absent")) == (point["old_label"], point["old_role"])
        if point["role"] != "absent":
            state[point["id"]] = point["label"], point["role"]
    assert state == {row.Index: (row.label, row.role) for row in final.itertuples()}


def test_a_file_with_keys_and_deletes_gives_the_oracles_records():
    settings = Settings(
        ("x",),
        0.4,
        3,
        window=timedelta(minutes=1),
        id="id",
        time="time",
        key="key",
        scale="robust",
        scale_events=30,
        idle="never",
        warm_up=5,
        episode_gap=timedelta(seconds=9),
    )
    events = [
        event for event in random_events(settings, seed=4) if event["time"] and np.isfinite(event["x"][0])
    ]
    rows = [event | {"x": event["x"][0], "op": "delete" if event["delete"] else ""} for event in events]
    pd.DataFrame(rows).to_csv("in.csv", index=False)
    Path("settings.toml").write_text(settings.to_toml())
    records, refused = expected(sorted(events, key=lambda event: event["time"]), settings)
    result = call("replay", "in.csv", "--config", "settings.toml")
    assert_same_records(records_of(result), records)
    assert f"deletes of an id that is not live: {len(refused)}, first at line " in result.stderr


def test_the_summary_and_the_final_state():
    result = call("replay", "-", *OPTIONS, "--emit", "none", "--final", "final.csv", input=TEXTBOOK)
    assert not result.stdout
    assert Path("final.csv").read_text().split() == [
        "id,label,role,row,x",
        *["0,0,border,0,0", "1,0,core,1,1", "2,0,core,2,2", "3,0,border,3,3"],
        *["4,1,border,4,10", "5,1,core,5,11", "6,1,border,6,12", "7,-1,noise,7,20"],
    ]
    assert result.stderr.splitlines()[1:] == [
        "Now:      8 points, 2 clusters, 12.5% noise",
        "Clusters: 2 born, 0 splits, 0 merges, 0 died",
        "Alerts:   none, as the stream ended within the --warm-up of 1000 events",
    ]


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_out_holds_the_records(suffix):
    records = records_of(call("replay", "in.csv", *OPTIONS))
    assert not call("replay", "in.csv", *OPTIONS, "--out", f"out.{suffix}").stdout
    read = {
        "jsonl": lambda path: pd.read_json(path, lines=True),
        "csv": pd.read_csv,
        "parquet": pd.read_parquet,
    }
    assert read[suffix](f"out.{suffix}").label.tolist() == [record["label"] for record in records]


def test_a_saved_model_is_a_baseline():
    call("replay", "in.csv", *OPTIONS, "--scale", "2", "--eps", "0.75", "--save", "normal.model")
    result = call("replay", "-", "--baseline", "normal.model", input="x\n2\n-6\n11\n")
    found = [(record["kind"], record["id"], record["score"]) for record in records_of(result)]
    assert found == [(kind, "1", pytest.approx(8 / 1.5)) for kind in ("episode_opened", "noise")]


def test_the_last_points_can_be_joined_back_to_a_file_that_is_newest_first():
    Path("in.csv").write_text(
        "t,x,label,note\n2020-01-03,0.3,a,=1+1\n\n2020-01-02,7,b,\n2020-01-01,0.1,c,z\n"
    )
    call(
        "replay",
        "in.csv",
        *OPTIONS,
        "--time",
        "t",
        "--scale",
        "0.7",
        "--keep",
        "label,note,x",
        "--final",
        "final.csv",
    )
    assert Path("final.csv").read_text().split() == [
        "id,label,role,row,fields.label,note,x",
        *["0,-1,noise,2,c,z,0.1", "1,-1,noise,1,b,,7", "2,-1,noise,0,a,'=1+1,0.3"],
    ]


def test_nested_fields_become_columns_in_csv():
    call(
        "replay",
        "in.csv",
        *OPTIONS,
        "--warm-up",
        7,
        "--emit",
        "alerts",
        "--out",
        "out.csv",
        "--clusters",
        "last.csv",
    )
    alerts, clusters = pd.read_csv("out.csv"), pd.read_csv("last.csv")
    assert alerts[["values.x", "why.0.feature", "why.0.expected"]].values.tolist() == [[20, "x", 11]] * 2
    assert clusters[["centroid.x", "bounds.x.0", "bounds.x.1", "example.id"]].values.tolist() == [
        [1.5, 0, 3, 1],
        [11, 10, 12, 5],
    ]


def test_a_table_with_no_records_has_its_columns_and_geojson_needs_two_features():
    call("replay", "in.csv", *OPTIONS, "--emit", "alerts", "--out", "out.parquet")
    assert {"kind", "values"} <= set(pd.read_parquet("out.parquet"))
    assert (
        "needs two --features"
        in call("replay", "in.csv", *OPTIONS, "--clusters", "c.geojson", status=2).stderr
    )


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("x\n1\nNaN\n", OPTIONS, "line 3"),
        ("y\n1\n", OPTIONS, "'x'"),
        ("x\n1\n0\n", (*OPTIONS, "--metric", "cosine"), "line 3 of in.csv"),
        ("x,t\n1,2020-01-01\n1,2999-01-01\n", (*OPTIONS, "--time", "t"), "ahead of the wall clock"),
        ("x,id,op\n1,a,delete\n", (*OPTIONS, "--id", "id"), "no usable events"),
        (TEXTBOOK, ("--features", "x"), "missing --eps"),
        (TEXTBOOK, (*OPTIONS, "--eps", "2km"), "needs --metric geo"),
        (TEXTBOOK, (*OPTIONS, "--metric", "minkowski", "--p", "1e9"), "p must be"),
        (TEXTBOOK, (*OPTIONS, "--window", "7d"), "needs --time"),
        (TEXTBOOK, (*OPTIONS, "--topic", "events"), "a FILE is read whole"),
        (TEXTBOOK, (*OPTIONS, "--save", "in.csv"), "named twice"),
        (TEXTBOOK, (*OPTIONS, "--save", "nowhere/model"), "no folder"),
        (TEXTBOOK, ("--baseline", "in.csv"), "was not written by"),
    ],
)
def test_unusable_input_gets_one_line_and_changes_nothing(text, arguments, message):
    files = {"in.csv": text, "out.jsonl": "earlier", "final.csv": "earlier"}
    for name, content in files.items():
        Path(name).write_text(content)
    result = call("replay", "in.csv", *arguments, "--out", "out.jsonl", "--final", "final.csv", status=2)
    [line] = result.stderr.splitlines()
    assert message in line
    assert {path.name: path.read_text() for path in Path().iterdir()} == files


def test_skipped_rows_are_counted():
    options = (*OPTIONS, "--metric", "cosine", "--skip-bad-rows")
    unreadable, unusable = call("replay", "-", *options, input="x\n1\nn/a\n0\n0\n").stderr.splitlines()[-2:]
    assert unreadable == "Skipped unreadable rows: 1"
    assert unusable.startswith("Skipped unusable events: 2, first at line 4")


def test_a_closed_pipe_ends_the_replay_without_a_word():
    Path("in.csv").write_text("x\n" + "1\n" * 20_000)
    arguments = [sys.executable, "-m", "consumers.cli", "replay", "in.csv", *OPTIONS]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b'{"type":"point"')
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
