"""The guides' own commands finish their jobs."""

import json
import re
import shlex
import shutil
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from consumers.kafka.connection import Connection
from tests.cli.calling import call
from tests.kafka.helpers import ON_SECOND_BROKER, incdbscan, read_table
from tests.library.second_opinion import data_file

pytestmark = ON_SECOND_BROKER
DOCS = Path(__file__).parents[2] / "docs"
NAMING = {"--topic", "--input", "--output", "--table", "--group"}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def follow(guide, broker=None, prefix="", url=None):
    """Topics and groups get a prefix, since the broker is shared."""
    text = (DOCS / "guides" / guide).read_text(encoding="utf-8")
    for name, config in re.findall(r"Save this as `(.*?)`:\s*```toml\n(.*?)```", text, re.S):
        Path(name).write_text(config)
    for line in re.findall(r"^incdbscan (.*)", text, re.M):
        words = shlex.split(line)
        words[1:] = [
            url if flag == "--to" else prefix * (flag in NAMING) + word for flag, word in pairwise(words)
        ]
        words += ["--bootstrap-servers", broker] * bool(NAMING.intersection(words))
        if "--stop-at-end" in words:
            assert (result := incdbscan(*words)).returncode == 0, result.stderr
        else:
            call(*words)


def test_hot_spots(broker, topic):
    shutil.copy(data_file("vessels_hour.csv"), ".")
    follow("hot-spots.md", broker, topic)
    features, ships = json.loads(Path("hot-spots.geojson").read_text())["features"], pd.read_csv("ships.csv")
    assert len(features) >= 5
    for feature in features:
        spot, corners = feature["properties"], np.reshape(feature["geometry"]["coordinates"], (-1, 2))
        members = ships[ships.label == spot["label"]]
        assert spot["size"] == len(members) and spot["example"]["fields"]["VesselName"] in {
            *members.VesselName,
            None,
        }
        assert set(map(tuple, corners)) <= set(zip(members.LON, members.LAT, strict=True))
    with closing(Connection(broker).open()) as client:
        table = read_table(client, f"{topic}hot-spots")
    assert table == {
        b"%d" % each["properties"]["label"]: each["properties"]
        | {"type": "summary", "outline": each["geometry"]}
        for each in features
    }


def test_paging(broker, topic, webhook):
    values = 40.0 + np.arange(2000) % 21
    values[1800] = 97.4
    pd.DataFrame(
        {"timestamp": pd.date_range("2024-03-01", periods=2000, freq="5min"), "value": values}
    ).to_csv("cpu.csv")
    shutil.copy(DOCS / "examples" / "metric.toml", ".")
    follow("paging.md", broker, topic, webhook.url)
    [message] = pd.read_json("pages.jsonl", lines=True).message.dropna()
    assert f"`{message}`" in (DOCS / "guides" / "paging.md").read_text()
    assert [each["message"].splitlines()[0] for each in webhook.received] == [message]


def test_topics():
    table = pd.read_parquet(data_file("utterances.parquet"))[:5600]
    table.iloc[5300::3] = table.iloc[[7] * 100].to_numpy()
    table.to_parquet("utterances.parquet")
    follow("topics.md")
    topics, pages = pd.read_csv("topics.csv"), pd.read_json("trending.jsonl", lines=True)
    assert len(topics) > 10 and topics["size"].min() >= 10
    assert topics["example.fields.text"].tolist() == table.text.iloc[topics["example.id"]].tolist()
    assert {"text": table.text[7]} in pages.fields.tolist()
