"""The features that `tune` chooses. The `replay` after it must find the two groups in each file."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.cli.test_tune import replayed_labels, tune

GROUP = np.arange(60) % 2
RANDOM = np.random.default_rng(0)
Y, X = (np.array([48.1, 11.5]) + 0.2 * GROUP[:, None] + RANDOM.uniform(0, 0.002, (60, 2))).round(5).T
NOISE = RANDOM.integers(1, 999, 60)
EMBEDDINGS = (np.eye(40)[GROUP] * 90 + RANDOM.integers(-3, 4, (60, 40))).astype(np.int8)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def with_gaps(values, gap, rows=(5, 8, 30)):
    return [gap if row in rows else value for row, value in enumerate(values)]


def tuned(content, *options, **saving):
    Path("in").write_bytes(content if isinstance(content, bytes) else b"")
    if isinstance(content, dict):
        pd.DataFrame(content).to_csv("in", index=False, **saving)
    config, reasons = tune("in", *options)
    labels = replayed_labels("in")
    assert labels[labels >= 0].nunique() == 2 and np.mean(labels < 0) < 0.15
    return config, reasons


def test_a_position_with_gaps_is_kept_and_every_other_column_is_named():
    others = {
        "channel": NOISE % 3,
        "Millisecond": NOISE,
        "name": "a",
        "draft": with_gaps(NOISE, None, range(45)),
    }
    config, reasons = tuned({"Latitude": with_gaps(Y, None), "Longitude": with_gaps(X, None)} | others)
    assert (config["features"], config["metric"], config["skip_bad_rows"]) == (
        ["Latitude", "Longitude"],
        "geo",
        True,
    )
    assert (
        "Left out: channel (a position is taken alone); Millisecond (named as part of a date); "
        "name (no numbers); draft (numbers in only 25% of the rows)."
    ) in reasons


@pytest.mark.parametrize(
    ("columns", "features"),
    [
        ({"power": with_gaps(Y, "?"), "volts": with_gaps(X, "?")}, ["power", "volts"]),
        (
            {
                "year": 2020 + NOISE % 2,
                "month": NOISE % 12,
                "day": NOISE % 28,
                "hour": NOISE % 24,
                "X": X,
                "Y": Y,
            },
            ["X", "Y"],
        ),
        ({"e0": X, "e1": Y}, ["e0", "e1"]),
        ({"x": X, "y": Y, "sparse": with_gaps(NOISE, None, range(20))}, ["x", "y"]),
        ({"lat": Y * 1e5, "lon": X * 1e5}, ["lat", "lon"]),
    ],
)
def test_plain_features(columns, features):
    config, _ = tuned(columns)
    assert config["features"] == features and "metric" not in config


@pytest.mark.parametrize(
    ("columns", "features"),
    [
        ({"longitud": X, "latitud": Y, "edad": NOISE}, ["latitud", "longitud"]),
        ({"startLat": Y, "startLng": X, "endLat": Y, "endLng": X}, ["startLat", "startLng"]),
        ({"size": NOISE, "place": [f"{y},{x}" for y, x in zip(Y, X, strict=True)]}, ["place"]),
    ],
)
def test_a_position_is_found(columns, features):
    config, _ = tuned(columns, sep=";", decimal=",")
    assert (config["features"], config["metric"]) == (features, "geo")


def test_geojson_features_are_positions():
    points = ({"type": "Point", "coordinates": [x, y]} for y, x in zip(Y, X, strict=True))
    rows = [{"geometry": point, "properties": {"mag": at % 7}} for at, point in enumerate(points)]
    config, reasons = tuned("\n".join(map(json.dumps, rows)).encode())
    assert (config["features"], config["metric"]) == (["geometry"], "geo") and "Left out: mag (" in reasons


@pytest.mark.parametrize(
    "save", [pd.DataFrame.to_parquet, lambda frame: frame.to_json(orient="records").encode()]
)
def test_an_embedding_is_taken_with_cosine(save):
    config, _ = tuned(save(pd.DataFrame({"length": NOISE, "v": list(EMBEDDINGS)})))
    assert (config["features"], config["metric"]) == (["v"], "cosine")


def test_the_options_for_reading_are_kept():
    columns = {"a": with_gaps((X * 1e5).astype(int), "NA"), "b": (Y * 1e5).astype(int)}
    options = ("--features", "0,1", "--skip-bad-rows", "--no-header", "--encoding", "utf-16-le")
    config, _ = tuned(columns, *options, header=False, encoding="utf-16-le")
    assert (config["skip_bad_rows"], config["no_header"], config["encoding"]) == (True, True, "utf-16-le")


def test_a_code_for_no_value_is_named_and_sets_no_scale():
    columns = {"humidity": with_gaps(X, -200), "sensor": Y * 1e4, "broken": with_gaps(Y, -200, range(40))}
    config, reasons = tuned(columns)
    assert config["scale"] == pytest.approx([X.std(), Y.std() * 1e4], rel=0.05) and "missing" not in config
    assert re.search(r"broken \(often -200.*in humidity.*--missing -200", reasons, re.DOTALL)
    config, _ = tuned(columns, "--missing", "-200", "--features", "humidity,sensor")
    assert config["missing"] == [-200] and len(replayed_labels("in")) == 57


@pytest.mark.parametrize("kind", ["independent", "moving ids", "one track"])
def test_surges_are_paged_only_for_independent_positions(kind):
    random, count = np.random.default_rng(0), 3000
    places = random.integers(5, size=(count, 2)) + random.standard_t(2, (count, 2)) * 0.02
    places = random.normal(0, 0.001, (count, 2)).cumsum(axis=0) if kind == "one track" else places
    ids = np.arange(count) % (500 if kind == "moving ids" else count)
    columns = {"id": ids, "time": pd.date_range("2024-01-01", periods=count, freq="10min")}
    pd.DataFrame(columns | {"lat": places[:, 0], "lon": places[:, 1]}).to_csv("in.csv", index=False)
    config, reasons = tune("in.csv", "--id", "id", "--time", "time", "--window", "5d")
    assert ("surge" in config.get("page_on", ())) == (kind == "independent")
    assert kind != "independent" or "nothing happens: about 1 a day" in " ".join(reasons.split())
