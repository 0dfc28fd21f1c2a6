"""`/docs` in real Chromium, with every other host blocked."""

import pytest
from playwright.sync_api import expect

from tests.browser import guarded_page, launched_browser, needs_chromium
from tests.service import running_service

pytestmark = needs_chromium


@pytest.fixture(scope="module")
def browser():
    with launched_browser() as browser:
        yield browser


def try_rank(page):
    page.locator(".opblock-summary", has_text="/rank").click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/rank") as answer:
        page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("item_id")
    return answer.value


def test_the_page_needs_no_other_host(browser, service):
    with guarded_page(browser, service.url) as page:
        page.goto("/docs")
        assert try_rank(page).status == 200
        expect(page.locator("#unlock")).to_be_hidden()


def test_with_keys_it_asks_for_one_and_shows_nothing_before(browser, tmp_path):
    with (
        running_service(tmp_path, {"AHA_API_KEYS": "a-secret"}) as service,
        guarded_page(browser, service.url) as page,
    ):
        page.goto("/docs")
        page.get_by_label("Key").fill("another")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("does not know that key")
        expect(page.locator("#swagger")).to_be_empty()
        page.get_by_label("Key").fill("a-secret")
        page.keyboard.press("Enter")
        assert try_rank(page).status == 200
        assert "secret" not in page.url + page.evaluate("JSON.stringify([localStorage, sessionStorage])")
