import pytest

from tests.backtest.history import invoke, write_history

MARKUP = "</script><img src=x onerror=alert(1)><b>%{x}"

pytestmark = pytest.mark.browser


def test_the_page_shows_the_winner_and_keeps_markup_as_text(tmp_path, open_page):
    events = write_history(tmp_path / "<img src=y>.csv", header=f"id,time,{MARKUP},y,site,anomaly")
    events.write_text(events.read_text().replace("\ne", f"\n{MARKUP}"))
    options = ["--features", f"{MARKUP},y", "--id", "id", "--time", "time", "--window", "200"]
    invoke(
        "backtest", events, *options, "--eps", "0.3,3", "--truth", "anomaly", "--report", tmp_path / "a.html"
    )
    page = open_page(tmp_path / "a.html")
    assert page.locator("img, b").count() == 0
    assert "<img src=y>.csv" in page.inner_text("h1")
    assert MARKUP in page.inner_text("pre") and MARKUP in page.text_content(".annotation-text")
    assert page.locator("tr.highlight td").first.inner_text() == "3"
    legend = set(page.locator(".legendtext").all_text_contents())
    assert legend == {"score", "alert", "page", "incident", "later part begins"}


def test_a_page_without_truth_times_or_warm_events_still_draws(events, tmp_path, open_page):
    invoke(
        "backtest",
        events,
        "--features",
        "x",
        "--eps",
        "1",
        "--window",
        "9999",
        "--report",
        tmp_path / "a.html",
    )
    page = open_page(tmp_path / "a.html")
    assert "warm-up" in page.inner_text(".caution")
    assert page.text_content(".x2title") == "event"
