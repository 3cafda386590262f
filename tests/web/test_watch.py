"""The live view of a file. tests/kafka/test_watch.py has that of a service."""

import json
import os
import socket
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser import IN_BROWSER, MARKUP, leave, watching
from tests.cli.calling import call, records_of
from tests.kafka.helpers import wait_until

pytestmark = IN_BROWSER
MAP = (
    "--features",
    "lat,lon",
    "--metric",
    "geo",
    "--eps",
    "20km",
    "--time",
    "at",
    "--window",
    "5h",
    "--id",
    "name",
)


def get(url, path, **headers):
    connection = HTTPConnection(urlsplit(url).netloc)
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as answer:
        return answer.status, answer.read()


def api(url, name):
    return json.loads(get(url, f"/api/{name}")[1])


def test_a_played_file_ends_as_its_replay_does_and_the_page_outlives_the_server(open_page, faults):
    alerts = records_of(call("replay", "in.csv", *MAP, "--emit", "alerts", "--clusters", "clusters.geojson"))
    with watching("watch", "in.csv", *MAP, "--speed", "20000") as url:
        with socket.create_connection((urlsplit(url).hostname, urlsplit(url).port)) as never_reads:
            never_reads.sendall(b"GET /api/plotly.js HTTP/1.1\r\nHost: localhost\r\n\r\n" * 20)
            page = open_page(url)
            expect(page.locator("#status span")).to_have_text("Finished")
        assert api(url, "clusters") == json.loads(Path("clusters.geojson").read_text())
        assert api(url, "alerts") == alerts[::-1] != []
        assert get(url, "/api/clusters", Host="elsewhere.example")[0] == 400
        assert get(url, "/api/nothing")[0] == 404

        page.locator("#episodes button", has_text="07:30:00").click()
        expect(page.locator("#moment")).to_have_text("2024-01-01 07:30:00 UTC")
        expect(page.locator("#details")).to_contain_text(f"{MARKUP} 450")
        page.get_by_role("button", name="Back to live").click()
        expect(page.locator("#totals")).to_contain_text("events600")
        assert faults == []
    expect(page.locator("#status span")).to_have_text("Stale")
    with watching(
        "watch", "in.csv", "--features", "y", "--eps", "1", "--speed", "1e-3", "--port", urlsplit(url).port
    ):
        expect(page.locator("#status")).to_contain_text("Playingin the warm-up")
        expect(page.locator("#stage .ytitle")).to_have_text("y")
        assert api(url, "clusters") == []
        leave(page)
    faults[:] = [fault for fault in faults if "net::ERR_" not in fault]


def test_the_demo_opens_its_page(open_page):
    Path("browser").write_text('#!/bin/sh\necho "$1" > opened\n')
    Path("browser").chmod(0o755)
    with watching("demo", "--live", env=os.environ | {"BROWSER": str(Path("browser").resolve())}) as url:
        wait_until(lambda: Path("opened").exists() and Path("opened").read_text().strip() == url)
        page = open_page(url, "phone")
        expect(page.locator("#clusters tbody tr").nth(2)).to_be_visible()
        leave(page)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "name a FILE to play, or the --table"),
        (["in.csv", "--table", "clusters"], "either a FILE"),
        (["in.csv", "--port", "0"], "missing --features and --eps"),
        (["in.csv", "--port", "0", "--features", "site", "--eps", "1"], "'site'"),
    ],
)
def test_wrong_use_is_refused(arguments, words):
    assert words in call("watch", *arguments, status=2).stderr


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert (
            f"cannot listen on 127.0.0.1:{port}"
            in call("watch", "in.csv", *MAP, "--port", port, status=1).stderr
        )
