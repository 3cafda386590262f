"""What the pager promises, on streams that are too long for the oracle."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from benchmarks import paging
from incdbscan import Stream
from tests.library.second_opinion import data_file

HOUR = 3600


def episode_records(values, times=None, **settings):
    columns = {"x": values} | ({} if times is None else {"t": 1.6e9 + times})
    given = {"features": "x", "eps": 1, "window": 1000, "time": None if times is None else "t"} | settings
    return list(Stream(**given, emit="pages").process(pa.table(columns), situation="sorted"))


def pages(*arguments, **settings):
    return [record for record in episode_records(*arguments, **settings) if record.get("page")]


def calm(count, seed=0):
    return np.random.default_rng(seed).normal(50, 1, count)


def test_something_far_worse_pages_inside_an_episode():
    values = calm(2000)
    values[1500], values[1550] = 54.5, 5000
    first, second = pages(values)[-2:]
    assert [(page["step"], page["kind"]) for page in (first, second)] == [
        (1500, "episode_opened"),
        (1550, "episode_escalated"),
    ]
    assert second["episode"] == first["episode"] and second["values"] == {"x": 5000}
    assert second["message"].startswith("Outlier again: x is 5000 (expected 52.")


def test_no_run_of_pages_makes_the_pager_deaf():
    values = calm(30_000)
    values[1200:20_000:150] += np.arange(126) * 10 + 100
    values[20_001] = 10**5
    assert pages(values)[-1]["step"] == 20_001


STEADY = {
    "Gaussian": lambda random, count: random.normal(0, 30, count),
    "heavy-tailed": lambda random, count: random.standard_cauchy(count),
    "seasonal": lambda random, count: 40 * np.sin(np.arange(count) / 50) + random.normal(0, 5, count),
    "random walk": lambda random, count: random.normal(0, 2, count).cumsum(),
}


@pytest.mark.parametrize("name", STEADY)
@pytest.mark.parametrize(("interval", "budget"), [(None, None), (60, None), (0.001, "10s")])
def test_a_steady_stream_keeps_to_its_budget(name, interval, budget):
    length = {None: 2000, 60: 1440, 0.001: 10_000}[interval]
    values = STEADY[name](np.random.default_rng(1), 1000 + 20 * length)
    records = episode_records(values, interval and np.arange(len(values)) * interval, page_budget=budget)
    later = [record["kind"] for record in records if record["step"] >= 1000 + 5 * length]
    assert 0 < later.count("episode_opened") <= len(later) - later.count("episode_closed") <= 1.5 * 15
    assert later.count("episode_closed") >= later.count("episode_opened") - 1


def test_a_calm_stream_is_silent():
    assert pages(np.random.default_rng(0).random(20_000) * 10) == []


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("before", [1, 3000], ids=["a leading event", "a gap"])
def test_a_window_that_refills_does_not_page(before, seed):
    values = np.random.default_rng(seed).random(before + 1000) * 30
    times = np.r_[np.arange(before) - 10.0**6, np.arange(1000)]
    stream = Stream(features="x", eps=1, window="1000s", time="t", emit="alerts")
    alerts = list(stream.process(pa.table({"x": values, "t": 1.6e9 + times}), situation="sorted"))
    assert {alert["kind"] for alert in alerts} <= {"noise", "new_cluster", "retracted"}
    assert alerts


@pytest.mark.parametrize("minute", [6, 240, 479])
def test_a_spike_pages_although_the_window_empties_every_night(minute):
    times = (np.arange(3)[:, None] * 24 * HOUR + np.arange(0, 8 * HOUR, 60)).ravel()
    values = calm(len(times))
    values[960 + minute] = 5000
    assert [page["step"] for page in pages(values, times, window="12h")] == [960 + minute]


def test_a_lasting_shift_is_absorbed_and_a_spike_is_not():
    values = np.random.default_rng(0).random(3000) * 3
    values[1500] = 40
    values[2000:] += 80
    assert [record.get("absorbed") for record in episode_records(values)] == [None, False, None, True]


@pytest.mark.parametrize(("factor", "eps"), [(1e-6, 1), (1e9, 1), (1, 1e-3), (1, 100)])
def test_with_a_share_as_the_floor_neither_eps_nor_the_magnitude_matters(factor, eps):
    values = np.random.default_rng(0).standard_t(3, 6000)
    usual, found = (
        [
            (record["step"], record["kind"], pytest.approx(record["score"]))
            for record in episode_records(values * by, eps=radius, page_floor="2%")
        ]
        for by, radius in [(1, 1), (factor, eps)]
    )
    assert len(usual) > 5 and found == usual


def test_a_share_is_of_the_range_of_all_earlier_points_also_after_loading():
    stream = Stream(features="x", eps=1, min_samples=2, window=3, page_floor="10%", emit="pages")
    stream.process([{"x": x} for x in (0, 100, 50, 50, 50)])
    stream = Stream.from_bytes(stream.to_bytes())
    assert [page["score"] for page in stream.process([{"x": 59}, {"x": 79}])] == [pytest.approx(2)]


def test_keys_have_budgets_of_their_own():
    rows = [{"k": key, "x": 0 if step < 20 else 9} for step in range(21) for key in "abc"]
    found = Stream(features="x", eps=1, key="k", warm_up=10, emit="pages").process(rows)
    assert [(page["key"], page["episode"]) for page in found] == [("a", 0), ("b", 0), ("c", 0)]


def test_a_message_is_one_short_line():
    stream = Stream(features="x", eps=1, min_samples=2, id="id", keep="note", warm_up=2, emit="pages")
    rows = [{"id": number, "x": 0} for number in range(5)] + [
        {"id": "a\nb", "x": 9, "note": "\x1b[0m\u2028" + "y" * 9000}
    ]
    [page] = stream.process(rows)
    assert page["message"] == f"Outlier: x is 9 (expected 0), score 9.0; note: [0m {'y' * 115}…; id a b"


@pytest.mark.parametrize("scale", [None, "standard"], ids=["at work", "waiting for its scale"])
def test_each_outage_pages_once(scale):
    stream = Stream(features="x", eps=1, time="t", window=timedelta(minutes=5), scale=scale, emit="pages")
    assert not len(stream.process(stream.outage(1)))
    stream.process([{"x": 0, "t": 1.6e9}])
    page, *_ = stream.process(stream.outage(1))
    assert (page["reason"], page["id"], page["message"]) == (
        "silence",
        None,
        "Silence: no event has come for 5m",
    )
    stream = Stream.from_bytes(stream.to_bytes())
    assert not len(stream.process(stream.outage(1))) and len(stream.process(stream.outage(2)))


def test_a_month_of_earthquakes_pages_in_every_week():
    for path in sorted(data_file("usgs").glob("*.csv")):
        days = paging.usgs_page_days(path)
        assert 5 <= len(days) <= 60 and set(days // 7) >= {1, 2, 3}


def test_injected_surges_are_caught():
    caught, others = paging.injected_surges(pd.read_parquet(data_file("shuttle.parquet")))
    assert caught >= 18 and others <= 5


def test_near_copies_of_a_message_page_with_their_cluster_and_text():
    table, random = pd.read_parquet(data_file("utterances.parquet"))[:4000], np.random.default_rng(0)
    vectors, texts = np.stack(table.embedding).astype(float), table.text.to_numpy(object)
    rows = 2500 + random.choice(1500, 300, replace=False)
    vectors[rows], texts[rows] = vectors[7] + random.normal(0, 0.5, (300, 384)), texts[7]
    stream = Stream(
        features="v", metric="cosine", eps=0.2, window=2000, keep="text", page_on="surge", emit="pages"
    )
    records = stream.process(
        pa.table({"v": pa.FixedSizeListArray.from_arrays(vectors.ravel(), 384), "text": texts})
    )
    page = next(page for page in records if page.get("fields") == {"text": texts[7]})
    assert page["reason"] == "surge" and texts[7] in page["message"]
    assert page["step"] <= np.sort(rows)[10] and page["label"] == stream.model().labels([rows.max()])[0]


def test_a_fault_pages_in_its_first_minute_and_its_episode_lasts():
    readings = pd.read_csv(data_file("skab_valve.csv"), sep=";")
    fault = np.flatnonzero(readings.anomaly[paging.SKAB_BASELINE_ROWS :])
    records = list(paging.against_baseline(readings, eps=3.2).only("pages"))
    page = next(record for record in records if record.get("page") and record["step"] >= fault[0])
    assert page["step"] < fault[0] + 55  # a row a second, or a little less
    assert not [
        each
        for each in records
        if each["kind"] == "episode_closed" and page["step"] < each["step"] <= fault[-1]
    ]
