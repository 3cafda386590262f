"""Opens report pages in Chromium, offline. `python -m tests.browser PAGE.html OUT.png` takes a screenshot."""

import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        yield browser
        browser.close()


def load(browser, path, faults):
    """The page with every chart drawn. Errors and requests for anything else are added to `faults`."""
    address = Path(path).resolve().as_uri()
    page = browser.new_page(offline=True, viewport={"width": 1100, "height": 800})
    page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: faults.append(request.url) if request.url != address else None)
    page.goto(address)
    page.wait_for_selector("body[data-drawn]")
    return page


@pytest.fixture
def open_page():
    """A function that opens a page. The test fails on any console error or network request."""
    if CHROMIUM is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    faults = []
    with chromium() as browser:
        yield lambda path: load(browser, path, faults)
    assert faults == []


if __name__ == "__main__":
    faults = []
    with chromium() as browser:
        load(browser, sys.argv[1], faults).screenshot(path=sys.argv[2], full_page=True)
    sys.exit("\n".join(faults) or None)
