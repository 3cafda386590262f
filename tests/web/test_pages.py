from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.shapes import shape
from consumers.web.charts import peaks
from tests.cli.calling import call

MARKUP = "<b>x</b> %{y} </script><img src=x onerror=alert(1)>"
REPLAY = ("replay", "in.csv", "--emit", "none", "--report", "page.html")


@pytest.fixture(autouse=True)
def moons(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, groups = shape("moons", 2, seed=1, count=600)
    frame = pd.DataFrame({MARKUP: X[:, 0], "y": X[:, 1], "moon": groups})
    frame["at"] = pd.date_range("2024-01-01", periods=len(frame), freq="min")
    frame.to_csv("in.csv", index=False)


@pytest.mark.browser
def test_the_tune_page_draws_every_chart_and_keeps_markup_as_text(open_page):
    call("tune", "in.csv", "--truth", "moon", "--compare", "--report", "page.html")
    page = open_page("page.html")
    assert page.locator(".js-plotly-plot").count() == 5
    assert page.locator(".xtitle").first.text_content() == MARKUP
    assert MARKUP in page.locator("pre").text_content() and not page.locator("img, b").count()


@pytest.mark.browser
def test_the_slider_of_the_replay_page_changes_the_picture(open_page):
    call(*REPLAY, "--features", f"{MARKUP},y", "--eps", "0.2", "--time", "at", "--window", "5h")
    page = open_page("page.html")
    stream = page.locator(".js-plotly-plot").first
    dots = stream.locator(".scatterlayer path.point")
    assert page.locator(".js-plotly-plot").count() == 4
    assert "events so far: 600" in stream.locator(".gtitle").text_content() and dots.count() == 300
    stream.locator(".slider-rail-touch-rect").click(position={"x": 2, "y": 10})
    stream.locator(".gtitle", has_text="events so far: 16 ").wait_for()
    assert dots.count() == 16 and stream.locator(".xtitle").text_content() == MARKUP
    stream.locator(".updatemenu-button", has_text="Play").click()
    page.wait_for_function("!document.querySelector('.gtitle').textContent.includes('so far: 16 ')")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--features y --eps 0.1", "order of arrival"),
        ("--features y --eps 0.1 --lags 5 --scale standard", "5 dimensions are projected"),
        ("--features y --eps 0.1 --key moon", "follow one"),
        ("--features y --eps 1e-9", "The stream"),
        ("--features y --eps 1 --lags 700", "Noise and alerts"),
    ],
)
def test_unusual_replays_get_a_page(options, words):
    call(*REPLAY, *options.split())
    assert words in Path("page.html").read_text()


def test_a_replay_against_a_baseline_shows_its_alerts():
    call(*REPLAY[:4], "--features", "y", "--eps", "0.01", "--save", "normal.model")
    call(*REPLAY, "--baseline", "normal.model")
    page = Path("page.html").read_text()
    assert "noise alerts" in page and "The stream" not in page


def test_the_largest_page_is_under_15_megabytes_and_says_that_it_shows_a_sample():
    points = np.random.default_rng(0).normal(size=(64 * 1_024, 2))
    pd.DataFrame(points, columns=["x", "y"]).to_parquet("in.parquet")
    call("replay", "in.parquet", *REPLAY[2:], "--features", "x,y", "--eps", "0.1", "--window", "4000")
    assert Path("page.html").stat().st_size < 15e6 and "a sample of at most" in Path("page.html").read_text()


def test_peaks_keep_the_greatest_value_of_each_stretch():
    assert peaks(np.array([1, 9, np.nan, np.nan, np.nan, 2, 7.0]), 3).tolist() == [1, 5, 6]
