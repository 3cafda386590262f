"""The live view of a running service."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from confluent_kafka.admin import AdminClient
from playwright.sync_api import expect

from consumers.kafka.topics import COMPACTED, ensure_topic
from consumers.web.service_records import axes_of
from consumers.web.topic_feed import TopicFeed
from incdbscan import InputError, Stream
from incdbscan.stream import Settings
from tests.browser import MARKUP, SCREENS, leave, watching
from tests.kafka.helpers import ON_SECOND_BROKER, job_for, publish, running, stream, wait_until
from tests.web.test_watch import api

pytestmark = ON_SECOND_BROKER
SETTINGS = Settings(
    ("x", "y"), 40_000, 4, "geo", window=150, id="id", time="time", key="site", keep=("note",)
)


def by_name(summaries):
    return {(each["key"], each["label"]): each["size"] for each in summaries}


@pytest.mark.browser
def test_the_page_follows_two_workers(one_client, topic, open_page):
    events = [event | {"id": f"{MARKUP}{event['id']}", "note": MARKUP} for event in stream(900, keys=3)]
    stray = events[-1] | {"id": f"{MARKUP}stray", "x": 60, "y": 100}
    job = job_for(topic, SETTINGS, table=f"{topic}.table", stop_at_end=False)
    publish(one_client, topic, events[:600], 3)
    reference, reach = Stream(SETTINGS), ["--bootstrap-servers", one_client.connection.bootstrap_servers]
    reference.process(events[:600])
    with running(one_client, job) as (first, _), running(one_client, job) as (second, _):
        wait_until(lambda: all(each.get_sample_value("incdbscan_ready") for each in (first, second)))
        with watching("watch", "--table", job.table, "--alerts", job.output, *reach) as url:
            pages = [open_page(url, screen) for screen in SCREENS]
            publish(one_client, topic, [*events[600:], stray])
            *_, alert = reference.process([*events[600:], stray]).only("pages")
            expected = by_name(reference.summaries())
            wait_until(
                lambda: by_name(each["properties"] for each in api(url, "clusters")["features"]) == expected,
                0.2,
            )
            for page in pages:
                expect(page.locator("#status span")).to_have_text("Live")
                sizes = sorted(expected.values(), reverse=True)
                expect(page.locator("#clusters td:nth-child(2)")).to_have_text(list(map(str, sizes)))
                expect(page.locator("#clusters td:last-child").first).to_have_text(MARKUP)
                page.select_option("#key", "s1")
                expect(page.locator("#clusters tbody tr")).to_have_count(
                    sum(key == "s1" for key, _ in expected)
                )
                page.select_option("#key", "all")
                page.locator("#episodes button", has_text="stray").click()
                expect(page.locator("#details")).to_contain_text(stray["id"])
                expect(page.locator("#stage canvas").first).to_be_visible()
                leave(page)
            assert alert in api(url, f"alerts?key={stray['site']}")


@contextmanager
def following(feed):
    stopping = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(feed.run, stopping)
        try:
            yield
        finally:
            stopping.set()
        running.result()


def test_a_table_that_goes_away_is_stale_until_it_is_back(client, topic):
    with pytest.raises(InputError, match=f"there is no topic {topic}"):
        TopicFeed(client.connection, topic, None, False)
    reference = Stream(SETTINGS)
    reference.process(stream(300, keys=2))
    summaries = [each | {"site": each["key"]} for each in reference.summaries()][:1]
    ensure_topic(client, topic, 1, COMPACTED)
    publish(
        client,
        topic,
        [*summaries, b"no summary", b"[" * 100_000, b'{"type":"summary","label":0,"size":1,"x":1e999}'],
    )
    with following(feed := TopicFeed(client.connection, topic, None, False)):
        wait_until(lambda: feed.status().state == "live")
        assert feed.summaries() == summaries and "no summaries" in feed.status().detail
        admin = AdminClient({"bootstrap.servers": client.connection.bootstrap_servers})
        admin.delete_topics([topic])[topic].result()
        wait_until(lambda: feed.status().state == "stale")
        assert feed.summaries() == summaries
        ensure_topic(client, topic, 2, COMPACTED)
        wait_until(lambda: feed.status().state == "live" and not feed.summaries())


@pytest.mark.parametrize(
    ("metric", "features", "kind", "degrees"),
    [
        ("geo", "x,y", "map", 1),
        ("haversine", "x,y", "map", 57.29578),
        ("euclidean", "x,y", "plane", 1),
        ("euclidean", "x", "series", 1),
        ("euclidean", "wide", "sizes", 1),
    ],
)
def test_a_summary_tells_which_picture_suits_it(metric, features, kind, degrees):
    reference = Stream(features=features, metric=metric, eps=1e5, min_samples=1)
    reference.process([{"x": x, "y": 0.7 - x, "wide": [x] * 40} for x in (0.1, 0.2)])
    (axes,) = (axes_of(summary, geographic=False) for summary in reference.summaries())
    assert (axes.kind, axes.degrees) == (kind, pytest.approx(degrees))
