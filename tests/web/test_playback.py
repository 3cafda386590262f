import gzip
import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from consumers.web.playback import Playback
from consumers.web.scene import MAX_EPISODE_RECORDS, MAX_MOMENTS, MAX_RECENT_ALERTS, AlertLog, Axes, Scene
from consumers.web.survey import Survey
from incdbscan import Stream
from incdbscan.stream import Settings
from tests.stream.streams import random_events, read

BASE = Settings(features=("x", "y"), eps=0.5, min_samples=4, window=40, page_budget=20, episode_gap=5)
TIMED = {"id": "id", "time": "time", "window": timedelta(seconds=90)}


def played(settings, scratch):
    """A playback, and the records of the replay that it follows."""
    events, stream = read(random_events(settings, seed=2, count=600), settings), Stream(settings)
    batches = (events.take(slice(start, start + 97)) for start in range(0, len(events), 97))
    replay = list(stream.replay(batches, keep=["points"]))
    return Playback(Survey(stream, replay, scratch)), [record for part in replay for record in part]


def state_after(records, steps):
    """By the rule of the docs: the last record of each id. `steps` counts the steps of each key."""
    points = {
        (record.get("key"), record["id"]): (record["label"], record["role"])
        for record in records
        if record["type"] == "point" and record["step"] < steps.get(record.get("key"), 0)
    }
    return {name: state for name, state in points.items() if state[1] != "absent"}


def points_in(columns):
    names = zip(columns.get("key", [None] * len(columns["id"])), columns["id"], strict=True)
    return dict(zip(names, zip(columns["label"], columns["role"], strict=True), strict=True))


@pytest.mark.parametrize(
    "options",
    [
        {},
        TIMED,
        {"scale": "standard", "key": "key"},
        {"scale": "robust", "features": ("x", "y", "z"), "eps": 1},
    ],
    ids=str,
)
def test_each_scene_is_the_state_that_the_replays_records_give(options, tmp_path):
    playback, records = played(replace(BASE, **options), tmp_path)
    keys = [
        key
        for events in playback.recording
        for key in (events.keys.to_arrow().to_pylist() if events.keys else [None] * len(events))
    ]
    for stop in range(50, playback.recording.count, 50):
        list(playback.advance(stop))
        scene, expected = (
            playback.scene(),
            state_after(records, {key: keys[:stop].count(key) for key in keys}),
        )
        assert points_in(scene.points) == expected != {}
        members = [(key, label) for (key, _), (label, _) in expected.items() if label >= 0]
        sizes = {(cluster.get("key"), cluster["label"]): cluster["size"] for cluster in scene.clusters}
        assert sizes == {name: members.count(name) for name in members}


def test_a_page_has_the_scene_of_its_own_step(tmp_path):
    playback, records = played(replace(BASE, scale="standard"), tmp_path)
    list(playback.advance(playback.recording.count))
    pages = [record for record in playback.alerts.episodes if record.get("page")]
    assert [page["message"] for page in pages] == [
        record["message"] for record in records if record.get("page")
    ]
    assert len(pages) > 5
    for page in pages:
        points = json.loads(gzip.decompress(playback.alerts.moments[page["number"]]))["points"]
        assert points_in(points) == state_after(records, {None: page["step"] + 1})
        assert points["id"][0] == page["id"]


def test_only_clusters_from_the_warm_up_are_early(tmp_path):
    playback, records = played(replace(BASE, window=150), tmp_path)
    opened = {each["label"]: each["step"] for each in records if each.get("kind") in ("born", "split")}
    seen = set()
    for stop in range(10, playback.recording.count, 10):
        list(playback.advance(stop))
        seen |= {(opened[each["label"]] < 150, "early" in each) for each in playback.scene().clusters}
    assert seen == {(True, True), (False, False)}


def test_a_scene_gives_up_points_before_clusters():
    noise = np.random.default_rng(0).random(20_000).tolist()
    clusters = [{"label": value} for value in noise[:200]]
    scene = Scene(Axes("plane"), None, {"": {}}, clusters, [], {"x": noise})
    for budget, keeps_clusters in ((20_000, True), (2_000, False)):
        thinned = json.loads(gzip.decompress(data := scene.packed(budget)))
        assert budget / 2 < len(data) <= budget and (thinned["clusters"] == clusters) == keeps_clusters


def test_the_log_of_alerts_is_bounded():
    log, scene = AlertLog(lambda alert: alert["number"]), Scene(Axes("plane"), None, {"": {}}, [], [])
    for _ in range(250):
        log.keep_moment(log.add([{"kind": "episode_opened", "page": True}] * 20)[-1], scene)
    assert (len(log.recent), len(log.episodes), len(log.moments)) == (
        MAX_RECENT_ALERTS,
        MAX_EPISODE_RECORDS,
        MAX_MOMENTS,
    )
    assert log.pages == log.episodes[-1]["number"] == 5000
