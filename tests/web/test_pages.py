from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from consumers.web.charts import peaks
from tests.browser import IN_BROWSER, MARKUP, SCREENS
from tests.cli.calling import call, records_of

pytestmark = IN_BROWSER
REPLAY = ("replay", "in.csv", "--emit", "none", "--report", "page.html")
TIMED = ("--time", "at", "--window", "5h", "--id", "name", "--keep", "site")
PLANE = ("--features", f"{MARKUP},y", "--eps", "0.2", *TIMED)
MAP = ("--features", "lat,lon", "--metric", "geo", "--eps", "20km", *TIMED)


def swipe_up(page, locator):
    """Returns how far the page scrolled."""
    locator.scroll_into_view_if_needed()
    box, before = locator.bounding_box(), page.evaluate("scrollY")
    touch, x, y = page.context.new_cdp_session(page), box["x"] + 150, max(box["y"], 0) + 280
    for kind, rise in [("touchStart", 0), *(("touchMove", 20 * step) for step in range(1, 9))]:
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y - rise}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    return page.evaluate("scrollY") - before


@pytest.mark.parametrize("screen", SCREENS)
def test_the_tune_page(open_page, screen):
    options = ["--features", f"{MARKUP},y", "--truth", "moon", "--compare"] if screen == "desktop" else []
    call("tune", "in.csv", *options, "--report", "page.html")
    page = open_page("page.html", screen)
    assert page.locator(".js-plotly-plot").count() == (5 if options else 3)
    if options:
        assert page.locator(".xtitle").first.text_content() == MARKUP and MARKUP in page.text_content("pre")
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.get_by_role("button", name="Copy").click()
        assert page.evaluate("navigator.clipboard.readText()") == page.text_content("pre")
    else:
        assert page.locator(".chart").first.locator(".js-line").count(), "it has a coast"
        assert page.locator(".main-svg").first.evaluate("svg => svg.style.background") == "rgb(22, 27, 34)"
        assert swipe_up(page, page.locator(".chart").first) > 50


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("options", [PLANE, MAP], ids=["plane", "map"])
def test_a_replays_page_answers_what_happened(open_page, options, screen):
    records = records_of(call(*REPLAY, *options, "--emit", "pages", "--clusters", "clusters.csv"))
    page, clusters = open_page("page.html", screen), pd.read_csv("clusters.csv").sort_values("size")
    expect(page.locator("#totals")).to_contain_text("events600points300")
    assert page.locator("#slider").bounding_box()["width"] > 250
    if screen == "phone":
        assert swipe_up(page, page.locator("#stage")) > 50

    page.get_by_role("button", name="Size").click()
    assert page.locator("#clusters td:nth-child(2)").all_inner_texts() == list(map(str, clusters["size"]))
    expect(page.locator("#clusters td:nth-child(4)").first).to_have_text("in the warm-up")
    page.locator("#clusters tbody button").first.click()
    expect(page.locator("#details")).to_contain_text(clusters["example.id"].iloc[0])

    (outlier,) = (record for record in records if record.get("id") == f"{MARKUP} 450")
    page.locator("#episodes button", has_text="2024-01-01 07:30:00").click()
    expect(page.locator("#moment")).to_have_text("2024-01-01 07:30:00 UTC")
    expect(page.locator("#totals")).to_contain_text("events451")
    expect(page.locator("#details")).to_contain_text(outlier["id"])
    expect(page.locator("#details .why td").first).to_have_text(outlier["why"][0]["feature"])
    if screen == "desktop":
        (page.locator("#stage .point").last if options == PLANE else page.locator("#stage")).hover(force=True)
        expect(page.locator("#tooltip")).to_contain_text(f"{MARKUP} 450")

    page.locator("#slider").press("Home")
    expect(page.locator("#totals")).to_contain_text("events9points9")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#totals")).not_to_contain_text("events9points9")
    page.keyboard.press("Enter")
    expect(page.locator("#play")).to_have_text("Play")


def test_a_metric_is_a_series_and_a_key_can_be_chosen(open_page):
    call(*REPLAY, "--features", "y", "--eps", "0.1", "--lags", "2", "--time", "at", "--key", "site")
    page = open_page("page.html")
    assert page.locator("#stage .xtitle").text_content() == "time (UTC)"
    assert page.locator("#key option").all_inner_texts() == ["all", MARKUP, "plain"]
    page.select_option("#key", MARKUP)
    expect(page.locator("#totals")).to_contain_text(
        f"points{(pd.read_csv('in.csv').site == MARKUP).sum() - 1}"
    )
    names = page.locator("#clusters tbody button").all_inner_texts()
    assert names and all(name.startswith(f"{MARKUP}/") for name in names)
    assert "All of this history lies within the warm-up" in page.inner_text(".caution")


def test_a_page_tells_of_its_baseline_and_of_skipped_rows(open_page):
    features = ("--features", "lat,lon,y")
    call(*REPLAY[:4], *features, "--eps", "0.03", "--save", "normal.model")
    Path("in.csv").write_text(Path("in.csv").read_text() + "1,none,0,39,-10,2024-01-02,late,plain\n")
    call(*REPLAY, "--baseline", "normal.model", "--skip-bad-rows")
    page = open_page("page.html")
    baseline, skipped = page.locator(".caution").all_inner_texts()
    assert "baseline normal.model" in baseline and "Skipped" in skipped and ": 1" in skipped
    assert (
        "3 dimensions are projected" in page.inner_text("#note") and page.locator("#stage .point").count() > 9
    )


def test_a_page_with_no_point_at_all(open_page):
    call(*REPLAY, "--features", "y,lat", "--eps", "1", "--lags", "700")
    assert open_page("page.html").text_content("#totals") == "events600points0clusters0noise0"


def test_tiles_are_asked_for_only_when_named(open_page, faults, webhook):
    refused = call(*REPLAY, *MAP, "--tiles", "https://example.org/tiles?key=sesame", status=2).stderr
    assert "{z}/{x}/{y}" in refused and "sesame" not in refused
    call(*REPLAY, *MAP, "--tiles", f"{webhook.url}/{{z}}/{{x}}/{{y}}.png")
    assert open_page("page.html").locator(".leaflet-tile").count()
    assert any(fault.startswith(webhook.url) for fault in faults)
    faults.clear()  # the page is offline, so no tile loads


def test_the_largest_page_is_under_15_megabytes():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(0, 9, size=(12_000, 2)), columns=["lat", "lon"])
    frame["text"] = [random.bytes(150).hex() for _ in frame.index]
    frame.to_parquet("in.parquet")
    options = [
        "--features",
        "lat,lon",
        "--metric",
        "geo",
        "--eps",
        "90km",
        "--window",
        "800",
        "--keep",
        "text",
    ]
    call("replay", "in.parquet", *REPLAY[2:], *options)
    assert 8e6 < Path("page.html").stat().st_size < 15e6


def test_peaks_keep_the_greatest_value_of_each_stretch():
    assert peaks(np.array([1, 9, np.nan, np.nan, np.nan, 2, 7.0]), 3).tolist() == [1, 5, 6]
