import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from benchmarks.shapes import shape
from tests.cli.calling import call, records_of

DATA = Path(__file__).parents[3] / "shared/data"


@pytest.fixture(autouse=True)
def moons(tmp_path, monkeypatch):
    """in.csv: two moons, an event a minute."""
    monkeypatch.chdir(tmp_path)
    X, groups = shape("moons", 2, seed=1, count=1_000)
    frame = pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "moon": groups})
    frame["at"] = pd.date_range("2024-01-01", periods=len(frame), freq="min")
    frame.to_csv("in.csv", index=False)
    return frame


def tune(*arguments, **options):
    """The config and the reasons. The config is also left in tuned.toml."""
    result = call("tune", *arguments, **options)
    Path("tuned.toml").write_text(result.stdout)
    return tomllib.loads(result.stdout), result.stderr


def replayed_labels(file):
    call("replay", file, "--config", "tuned.toml", "--emit", "none", "--final", "final.csv")
    return pd.read_csv("final.csv")["label"]


def test_the_config_is_complete_and_a_replay_with_it_finds_the_moons(moons):
    config, reasons = tune("in.csv", "--truth", "moon")
    assert config["features"] == ["x", "y"] and "knee" in reasons
    assert adjusted_rand_score(moons["moon"], replayed_labels("in.csv")) > 0.9


def test_standard_input_gives_the_same():
    assert tune("-", "--truth", "moon", input=Path("in.csv").read_text()) == tune("in.csv", "--truth", "moon")


def test_columns_that_measure_nothing_are_left_out(moons):
    extra = {"row": range(1_000), "one": 1, "flag": np.arange(1_000) % 2, "user_id": np.arange(1_000) % 7}
    moons[["x", "y"]].assign(**extra).to_csv("in.csv", index=False)
    config, reasons = tune("in.csv")
    assert config["features"] == ["x", "y"]
    assert "user_id (named as an id); row (a counter); one (constant); flag (a flag)" in reasons


def test_latitude_and_longitude_are_recognised_in_either_order(moons):
    moons.rename(columns={"x": "LON", "y": "LAT"}).to_csv("in.csv", index=False)
    config, reasons = tune("in.csv")
    assert (config["features"], config["metric"]) == (["LAT", "LON"], "geo") and " km" in reasons
    assert "metric" not in tune("in.csv", "--features", "LON,LAT", "--metric", "euclidean")[0]


@pytest.mark.parametrize("factor", [20, 5_000])
def test_a_feature_that_drowns_the_other_is_scaled(moons, factor):
    moons.assign(x=moons["x"] * factor).to_csv("in.csv", index=False)
    config, reasons = tune("in.csv", "--features", "x,y")
    assert config["scale"] == pytest.approx([moons["x"].std() * factor, moons["y"].std()], rel=0.01)
    assert "drown" in reasons and adjusted_rand_score(moons["moon"], replayed_labels("in.csv")) > 0.9
    config, reasons = tune("in.csv", "--features", "x,y", "--scale", "none")
    assert "scale" not in config and "--scale standard" in reasons


def test_thin_features_around_a_shape_are_not_blown_up(moons):
    thin = np.random.default_rng(0).normal(0, 0.03, (1_000, 4))
    moons[["x", "y"]].join(pd.DataFrame(thin, columns=list("abcd"))).to_csv("in.csv", index=False)
    assert "scale" not in tune("in.csv")[0]
    assert adjusted_rand_score(moons["moon"], replayed_labels("in.csv")) > 0.9


def test_one_wild_value_does_not_scale_its_feature_away(moons):
    moons.loc[7, "x"] = 999_999
    moons.to_csv("in.csv", index=False)
    tune("in.csv", "--truth", "moon")
    assert adjusted_rand_score(moons["moon"], replayed_labels("in.csv")) > 0.9


def test_a_fitted_scale_is_written_out(moons):
    config, _ = tune("in.csv", "--features", "x,y", "--scale", "robust")
    assert config["scale"][0] == pytest.approx(np.ptp(moons["x"].quantile([0.25, 0.75])), rel=0.001)


@pytest.mark.parametrize(
    "options", [("--window", "200"), ("--window", "200m", "--lags", "2", "--noise", "2%")]
)
def test_the_alerts_a_day_are_those_of_a_replay(options):
    _, reasons = tune("in.csv", "--features", "x,y", "--time", "at", *options)
    records = records_of(call("replay", "in.csv", "--config", "tuned.toml", "--emit", "alerts"))
    a_day = sum(record["kind"] == "noise" for record in records) / 800 * 24 * 60
    assert float(re.search(r"about (\S+) noise alerts a day", reasons)[1]) == pytest.approx(a_day, rel=0.1)


def test_a_window_that_never_fills_gets_a_warning():
    assert "never fills" in tune("in.csv", "--features", "x,y", "--window", "5000")[1]


def test_the_comparison_shows_that_k_means_cannot_find_moons():
    _, reasons = tune("in.csv", "--truth", "moon", "--compare")
    agreement = {line.split()[0]: float(line.split()[-1]) for line in reasons.splitlines()[-4:]}
    assert list(agreement) == ["DBSCAN", "k-means", "OPTICS", "HDBSCAN"]
    assert min(agreement["DBSCAN"], agreement["HDBSCAN"]) > 0.85 and agreement["k-means"] < 0.4


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x\n1\n2\n3\n", (), "too few points"),
        ("x,y\n" + "1,2\n" * 50, (), "all points are in one place"),
        ("name\n" + "ann\n" * 50, (), "no column of numbers"),
        ("x\n1\n", ("--lags", "5"), "too few points"),
        ("x\n1\n", ("--window", "7d"), "needs --time"),
        ("x\n1\n", ("--noise", "0.5"), "such as 0.1%"),
        ("x\n1\n", ("--report", "in.csv"), "in.csv"),
        ("lat,lon\n1,2\n95,2\n", (), "line 3"),
    ],
)
def test_unusable_input_gets_one_message_and_no_config(text, options, message):
    Path("in.csv").write_text(text)
    result = call("tune", "in.csv", *options, status=2)
    assert message in result.stderr and not result.stdout


@pytest.mark.skipif(not DATA.exists(), reason=f"{DATA} is absent")
@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("usgs/all_month_2020-03-03.csv", "--time time --window 7d"),
        ("vessels_hour.csv", "--id mmsi"),
        ("nab/nyc_taxi.csv", "--lags 4 --window 2000"),
        ("skab_valve.csv", ""),
    ],
)
def test_real_data_gets_usable_settings(file, options):
    _, reasons = tune(DATA / file, *options.split())
    labels = replayed_labels(DATA / file)
    assert np.mean(labels < 0) < 0.5
    assert labels[labels >= 0].nunique() > 1 or "one cluster" in reasons


@pytest.mark.kafka
@pytest.mark.xdist_group("kafka")
def test_a_topic_gives_the_same_settings_as_its_file(broker, topic):
    call("produce", "in.csv", "--time", "at", "--topic", topic, "--bootstrap-servers", broker)
    options = ("--truth", "moon", "--window", "4h", "--time", "at")
    config, reasons = tune("--topic", topic, "--bootstrap-servers", broker, *options)
    expected, expected_reasons = tune("in.csv", *options)
    # The first line lists what was left out, and a topic's text fields are not among the candidates.
    assert (config, reasons.splitlines()[1:]) == (expected, expected_reasons.splitlines()[1:])
