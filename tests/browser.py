"""The system's Chromium, kept from every host but the service under test."""

import contextlib
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")
expect.set_options(timeout=60_000)  # only a hang should reach it


@contextlib.contextmanager
def launched_browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextlib.contextmanager
def guarded_page(browser, url):
    """Not yet loaded. A test fails if the page throws, breaks its policy, or calls another origin."""
    faults = []

    def guard(route):
        if route.request.url.startswith(f"{url}/"):
            route.continue_()
        else:
            faults.append(route.request.url)
            route.abort()

    with browser.new_context(base_url=url, reduced_motion="reduce") as context:
        context.route("**/*", guard)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert not faults
