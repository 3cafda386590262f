"""A keyed file with ticks and idle keys, through every command that reads one."""

import tomllib
from pathlib import Path

import pandas as pd

from incdbscan import Stream
from tests.cli.calling import call, records_of

SETTINGS = {"features": "x", "time": "t", "key": "k", "window": "5m", "id": "id"}
FLAGS = [word for name, value in SETTINGS.items() for word in (f"--{name}", value)]


def test_ticks_and_idle_keys_pass_through_every_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        {"t": n, "op": "tick"}
        if n % 4 == 3
        else {
            "t": n,
            "id": str(n),
            "k": f"k{n // 900}",
            "x": n * 7 % 23 / 9 + 50 * (n % 200 == 0),
            "bad": int(n % 200 == 0),
        }
        for n in range(3000)
    ]
    rows += [{"t": 9000, "op": "tick"}]
    pd.DataFrame(rows).to_csv("in.csv", index=False)
    replayed = call("replay", "in.csv", *FLAGS, "--eps", 0.2, "--idle", "2m", "--report", "page.html")
    assert records_of(replayed) == list(Stream(**SETTINGS, eps=0.2, idle="2m").process(rows))
    assert b'"idle":true' in replayed.stdout_bytes and "0 points, 0 clusters" in replayed.stderr
    assert "2,250" in Path("page.html").read_text(encoding="utf-8")
    assert tomllib.loads(call("tune", "in.csv", *FLAGS, "--idle", "2m").stdout)["idle"] == "2m"
    call("backtest", "in.csv", *FLAGS, "--eps", 0.2, "--idle", "2m", "--truth", "bad", "--out", "scores.csv")
    assert pd.read_csv("scores.csv").loc[0, ["events", "skipped", "recall"]].tolist() == [2250, 0, 1]
