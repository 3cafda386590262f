"""Opens pages in Chromium. `python -m tests.browser PAGE.html OUT.png` takes a screenshot."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
IN_BROWSER = [pytest.mark.browser, pytest.mark.xdist_group("browser")]
SCREENS = {
    "desktop": {"viewport": {"width": 1400, "height": 900}},
    "phone": {
        "viewport": {"width": 390, "height": 844},
        "is_mobile": True,
        "has_touch": True,
        "color_scheme": "dark",
    },
}
MARKUP = "<b>x</b> %{y} </script><img src=x onerror=alert(1)>"
PATIENCE_MILLISECONDS = 90_000  # only a failing test waits this long


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        yield browser
        browser.close()


def load(browser, target, faults, screen="desktop"):
    """A file or a local URL, fully drawn. Errors and requests for anything else are added to `faults`."""
    is_file = "://" not in str(target)
    address = Path(target).resolve().as_uri() if is_file else target
    page = browser.new_page(offline=is_file, **SCREENS[screen])
    page.set_default_timeout(PATIENCE_MILLISECONDS)
    page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on(
        "request", lambda request: None if request.url.startswith(address) else faults.append(request.url)
    )
    page.goto(address)
    page.wait_for_selector("body[data-drawn]")
    return page


def leave(page):
    """Close it, as one must before its server stops. No markup came alive, and it fits the screen."""
    assert not page.locator("b, img:not(.leaflet-tile)").count()
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    page.close()


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def faults():
    return []


@pytest.fixture
def open_page(browser, faults):
    """The test fails on any console error or outside request."""
    pages = []

    def open_page(target, screen="desktop"):
        pages.append(load(browser, target, faults, screen))
        return pages[-1]

    yield open_page
    for page in pages:
        if not page.is_closed():
            leave(page)
    assert faults == []


@contextmanager
def watching(*arguments, **options):
    """A command that serves the live view, on a free port unless they name one. Yields its URL."""
    command = [sys.executable, "-m", "consumers.cli", arguments[0], "--port", "0", *map(str, arguments[1:])]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            line = process.stderr.readline()
            assert " at http" in line, line + process.stderr.read()
            yield line.split(" at ")[-1].split()[0]
        finally:
            process.terminate()
            log = process.stderr.read()
    assert process.returncode == 0 and "Traceback" not in log, log


if __name__ == "__main__":
    found = []
    with chromium() as opened:
        load(opened, sys.argv[1], found).screenshot(path=sys.argv[2], full_page=True)
    sys.exit("\n".join(found) or None)
