import pytest

from tests.backtest.history import EVENTS, OPTIONS, START, invoke, replay, write_history
from tests.browser import IN_BROWSER, MARKUP, SCREENS

pytestmark = IN_BROWSER


def counts_on(page):
    facts = page.locator(".facts").last
    return dict(
        zip(facts.locator("dt").all_inner_texts(), facts.locator("dd").all_inner_texts(), strict=True)
    )


@pytest.mark.parametrize("screen", SCREENS)
def test_the_page_shows_the_winner_and_keeps_markup_as_text(tmp_path, open_page, screen):
    events = write_history(tmp_path / "<img src=y>.csv", header=f"id,time,{MARKUP},y,site,anomaly")
    options = ["--features", f"{MARKUP},y", "--id", "id", "--time", "time", "--window", "200"]
    invoke(
        "backtest", events, *options, "--eps", "0.3,3", "--truth", "anomaly", "--report", tmp_path / "a.html"
    )
    page = open_page(tmp_path / "a.html", screen)
    assert page.inner_text("h1") == "Backtest of <img src=y>.csv"
    assert MARKUP in page.inner_text("pre") and MARKUP in page.text_content(".annotation-text")
    assert page.locator("tr.chosen td").first.inner_text() == "3"


@pytest.mark.parametrize(("min_score", "wrong"), [(1, "false alarms"), (120, "misses")])
def test_thinning_changes_no_outcome(events, tmp_path, open_page, monkeypatch, min_score, wrong):
    monkeypatch.setattr("consumers.web.backtest_timeline.MAX_MARKS", 5)
    options = [events, *OPTIONS, "--window", "200", "--eps", "0.3", "--min-score", min_score]
    invoke("backtest", *options, "--truth", "anomaly", "--report", tmp_path / "a.html")
    anomalies = {line.split(",")[0] for line in events.read_text().splitlines() if line.endswith(",1")}
    alerts = {record["id"] for record in replay(*options) if record.get("kind") == "noise"}
    expected = {"hits": alerts & anomalies, "misses": anomalies - alerts, "false alarms": alerts - anomalies}
    page = open_page(tmp_path / "a.html")
    drawn = dict(page.locator(".chart").evaluate("chart => chart._fullData.map((it) => [it.name, it.x])"))
    for kind, ids in expected.items():
        assert counts_on(page)[kind] == str(len(ids))
        assert {when[:16] for when in drawn.get(kind) or []} <= {str(START + int(id[1:])) for id in ids}
    assert drawn["hits"] and drawn[wrong]


def test_incidents_are_marked_as_caught_or_missed(events, tmp_path, open_page):
    periods = tmp_path / "periods.csv"
    periods.write_text(f"start,end\n{START + 600},{START + 610}\n{START + EVENTS - 20},{START + EVENTS}\n")
    invoke(
        "backtest",
        events,
        *OPTIONS,
        "--window",
        "200",
        "--eps",
        "3",
        "--truth",
        periods,
        "--report",
        tmp_path / "a.html",
    )
    page = open_page(tmp_path / "a.html")
    assert counts_on(page).items() >= {"incidents caught": "1", "incidents missed": "1"}.items()
    assert {"incidents caught", "incidents missed", "false pages"} < set(
        page.locator(".legendtext").all_text_contents()
    )


def test_a_page_without_truth_times_or_warm_events_still_draws(events, tmp_path, open_page):
    options = ["--features", "x", "--eps", "1", "--window", "9999"]
    invoke("backtest", events, *options, "--report", tmp_path / "a.html")
    page = open_page(tmp_path / "a.html")
    assert "warm-up" in page.inner_text(".caution")
    assert page.text_content(".x2title") == "event"
