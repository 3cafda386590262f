import tomllib
from collections import Counter
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from benchmarks.rows import DATA
from consumers.backtest.trace import trace
from consumers.cli.backtest_input import read_input
from consumers.cli.history import Origin
from consumers.formats.source import Source
from incdbscan.stream import Settings
from tests.backtest.history import (
    EVENTS,
    INCIDENTS,
    MINUTE,
    OPTIONS,
    START,
    backtest,
    csv_rows,
    invoke,
    replay,
)
from tests.cli.calling import call


def write_periods(path, incidents=INCIDENTS):
    path.write_text(
        "start,end\n" + "".join(f"{START + a * MINUTE},{START + (b - 1) * MINUTE}\n" for a, b in incidents)
    )
    return path


@pytest.mark.parametrize(
    "options",
    [
        {"window": 200},
        {"window": timedelta(hours=3), "min_score": 1.5, "episode_gap": timedelta(minutes=20)},
        {"window": 150, "key": "site", "scale": "robust", "scale_events": 300},
        {"window": 300, "lags": 2, "scale": "standard"},
    ],
)
def test_the_same_events_raise_alerts_as_in_a_replay(events, tmp_path, options):
    settings = Settings(("x", "y"), eps=0.6, id="id", time="time", **options)
    (config := tmp_path / "config.toml").write_text(settings.to_toml())
    alerts = replay(events, "--config", config, "--emit", "alerts")
    inputs, _ = read_input(Origin(Source(str(events))), [settings], None, 0.7, tmp_path)
    result = trace(settings, inputs.recording, score_all=True)
    noise = {int(alert["id"][1:]): alert["score"] for alert in alerts if alert["kind"] == "noise"}
    opened = [np.datetime64(alert["time"][:-1]) for alert in alerts if alert.get("page")]
    assert len(noise) > 20
    assert {row: result.scores[row] for row in np.flatnonzero(result.flagged)} == noise
    np.testing.assert_array_equal(inputs.recording.times[result.paged], sorted(opened))


def test_every_figure_follows_from_a_replays_records(events):
    options = [events, *OPTIONS, "--eps", "0.4", "--window", "200", "--warm-up", "240"]
    (row,), records = backtest(*options, "--truth", "anomaly"), replay(*options)
    kinds = Counter(record.get("kind") for record in records)
    flagged = np.isin(
        np.arange(EVENTS), [record["step"] for record in records if record.get("kind") == "noise"]
    )
    truth = np.array([int(event["anomaly"]) for event in csv_rows(events)])
    points = [record for record in records if record["type"] == "point"]
    stayed = [point for point in points if "absent" not in (point["role"], point["old_role"])]
    gains = np.zeros(EVENTS)
    for record in (record for record in records if record["type"] == "cluster"):
        gains[record["step"]] += 1 if record["kind"] in ("born", "split") else -1
    expected = {
        "events": EVENTS,
        "alerts": kinds["noise"] + kinds["new_cluster"],
        "episodes": kinds["episode_opened"],
        "pages": kinds["episode_opened"] + kinds["episode_escalated"],
        "episodes_per_day": kinds["episode_opened"] / ((EVENTS - 241) / 1440),
        "clusters": gains.cumsum().mean(),
        "noise_share": sum(point["cause"] == "insert" and point["role"] == "noise" for point in points)
        / EVENTS,
        "churn": sum(point["label"] != point["old_label"] for point in stayed) / EVENTS,
        "f1": metrics.f1_score(truth[240:], flagged[240:]),
        "later_precision": metrics.precision_score(truth[1400:], flagged[1400:]),
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_a_sweep_ranks_every_combination_and_its_winner_can_be_replayed(events, tmp_path):
    out, config = tmp_path / "out.csv", tmp_path / "winner.toml"
    sweep = ["--eps", "0.05,0.3", "--window", "200,5h", "--scale", "standard,robust", "--lags", "1,2"]
    invoke("backtest", events, *OPTIONS, *sweep, "--truth", "anomaly", "--out", out, "--write-config", config)
    rows = csv_rows(out)
    assert len({(row["eps"], row["window"], row["scale"], row["lags"]) for row in rows}) == len(rows) == 16
    earlier = [float(row["earlier_f1"]) for row in rows]
    assert earlier == sorted(earlier, reverse=True) and earlier[0] > 0.8 > earlier[-1]
    assert len(tomllib.loads(config.read_text())["scale"]) == 2  # divisors, which need no wait
    kinds = Counter(alert["kind"] for alert in replay(events, "--config", config, "--emit", "alerts"))
    assert kinds["noise"] + kinds["new_cluster"] == int(rows[0]["alerts"])


def test_the_winners_config_names_its_baseline(events, tmp_path):
    model, config = tmp_path / "normal.model", tmp_path / "winner.toml"
    invoke("replay", events, *OPTIONS, "--eps", "0.3", "--scale", "robust", "--emit", "none", "--save", model)
    invoke("backtest", events, "--baseline", model, "--truth", "anomaly", "--write-config", config)
    assert replay(events, "--config", config) == replay(events, "--baseline", model) != []


def test_incidents_are_ranked_by_catches_within_the_false_episodes(events, tmp_path):
    periods = write_periods(tmp_path / "periods.csv", [(300, 500), *INCIDENTS])  # the first has nothing odd
    options = [events, *OPTIONS, "--eps", "0.4,3,500", "--window", "200", "--episode-gap", "5"]
    strict, lenient = (backtest(*options, "--truth", periods, "--max-false-episodes", n)[0] for n in (0, 999))
    assert (strict["eps"], strict["earlier_caught"], strict["false_episodes"]) == (3, 2, 0)
    assert (strict["later_caught"], strict["delay_seconds"]) == (1, 0)
    assert (lenient["eps"], lenient["earlier_caught"]) == (0.4, 3)


def test_no_winner_is_picked_by_looking_at_the_later_part(events):
    options = [events, *OPTIONS, "--eps", "1,3", "--window", "200", "--truth", "anomaly", "--split", "0.2"]
    assert [row["rank"] for row in backtest(*options)] == [None, None]
    assert "no winner" in invoke("backtest", *options).stdout


def test_a_setting_that_mostly_warms_up_does_not_win(events):
    rows = backtest(events, *OPTIONS, "--eps", "0.8", "--window", "1095,200,9999", "--truth", "anomaly")
    assert [row["window"] for row in rows] == ["200", "1095", "9999"]
    assert rows[1]["earlier_f1"] > rows[0]["earlier_f1"]


def test_a_bad_event_stops_the_sweep_unless_it_is_skipped(tmp_path):
    (path := tmp_path / "places.csv").write_text("lat,lon\n1,2\n95,2\n3,4\n")
    options = [path, "--features", "lat,lon", "--metric", "geo", "--eps", "1km"]
    assert "line 3" in invoke("backtest", *options, status=2).stderr
    assert backtest(*options, "--skip-bad-rows")[0]["events"] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--truth", "anomoly"], "did you mean 'anomaly'"),
        (["--truth", "site"], "line 2 of"),
        (["--truth", "X"], "give the answer away"),
        (["--truth", "missing.csv"], "no file missing.csv"),
        (["--truth", "events.csv"], "needs --time"),
        (["--out", "events.csv"], "named twice"),
        (["--write-config", "winner.toml"], "needs --truth"),
    ],
)
def test_wrong_use_gets_one_message(events, monkeypatch, options, message):
    monkeypatch.chdir(events.parent)
    assert message in invoke("backtest", events, "--features", "x,y", "--eps", "1", *options, status=2).stderr


@pytest.mark.skipif(not (DATA / "shuttle.parquet").exists(), reason="the Shuttle data set is absent")
def test_shuttle_anomalies_are_found():
    features = ",".join(f"x{index}" for index in range(9))
    sweep = ["--eps", "1.5,2,3", "--min-samples", "30", "--window", "300,3000", "--scale", "standard"]
    rows = backtest(DATA / "shuttle.parquet", "--features", features, *sweep, "--truth", "anomaly")
    assert max(row["f1"] for row in rows) >= 0.9
    assert max(row["auc"] for row in rows) >= 0.99


def test_page_settings_are_swept(events):
    options = [
        events,
        *OPTIONS,
        "--eps",
        "0.4",
        "--window",
        "200",
        "--page-floor",
        "1,5,20%",
        "--page-budget",
        "1h,30d",
    ]
    rows = backtest(*options, "--page-on", "outlier;none")
    pages = {(row["page_on"], row["page_floor"], row["page_budget"]): row["pages"] for row in rows}
    assert len(pages) == 12 and pages["none", "1", "1h"] == 0
    assert pages["outlier", "1", "1h"] > pages["outlier", "1", "30d"] > pages["outlier", "5", "30d"] > 0


def test_eps_is_swept_against_a_baseline_and_the_winners_config_runs(events, tmp_path):
    replay(events, *OPTIONS, "--eps", "0.4", "--window", "200", "--save", model := tmp_path / "model")
    options = ["--baseline", model, "--eps", "0.1,2,500", "--truth", "anomaly"]
    rows = backtest(events, *options, "--write-config", config := tmp_path / "best.toml")
    assert [row["eps"] for row in rows] == [2, 0.1, 500]
    assert (
        sum(record["kind"] == "noise" for record in replay(events, "--config", config)) == rows[0]["alerts"]
    )


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_winner_that_is_no_better_than_chance_is_called_so(events, tmp_path, shuffled):
    table = pd.read_csv(events)
    table["anomaly"] = np.random.default_rng(0).permutation(table.anomaly) if shuffled else table.anomaly
    table.to_csv(path := tmp_path / "marked.csv", index=False)
    result = call("backtest", path, *OPTIONS, "--eps", "0.2,0.4,3", "--window", "200", "--truth", "anomaly")
    assert ("no better than chance" in result.stdout) == shuffled
