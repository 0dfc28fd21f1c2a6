"""The page in real Chromium, against `aha demo`."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from ranker.features import FEATURES
from tests.service import wait_for

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")
expect.set_options(timeout=60_000)  # only a hang should reach it


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, demo_url):
    """Not yet loaded. A test fails if the page throws, breaks its policy, or calls another origin."""
    faults = []

    def guard(route):
        if route.request.url.startswith(f"{demo_url}/"):
            route.continue_()
        else:
            faults.append(route.request.url)
            route.abort()

    with browser.new_context(base_url=demo_url, reduced_motion="reduce") as context:
        context.route("**/*", guard)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert not faults


def settle(page, status):
    expect(page.get_by_role("status")).to_contain_text(status)
    expect(page.locator("#why li").first).to_be_attached()


def load(page):
    page.goto("/demo")
    settle(page, "You searched")


def names(page):
    return page.locator(".hotel .name").all_text_contents()


def button(page, label, name):
    return page.get_by_role("button", name=f"{label}: {name}")


def posted(page, path):
    """A list that fills with the requests made from now on."""
    requests = []
    page.on("request", lambda request: request.url.endswith(path) and requests.append(request))
    return requests


def ids(request):
    return [item["item_id"] for item in request.response().json()["items"]]


@pytest.mark.parametrize(
    ("label", "action"),
    [
        ("Photos", "interaction item image"),
        ("Ratings", "interaction item rating"),
        ("Deals", "interaction item deals"),
    ],
)
def test_a_look_is_recorded_and_lifts_its_hotel(page, label, action):
    load(page)
    events, name = posted(page, "/events"), names(page)[6]
    button(page, label, name).click()
    settle(page, f"{name}. It moved from no. 7 to no. 1.")
    assert names(page)[0] == name
    assert [event["action_type"] for request in events for event in request.post_data_json] == [action]
    expect(page.locator(".hotel").first.locator(".drawer")).to_be_visible()
    expect(page.locator(".hotel").first.locator(".helps").first).to_contain_text(re.compile("you", re.I))
    assert re.fullmatch(r"\d+\.\d ms", page.locator("#latency").inner_text())


def test_it_sends_the_order_on_screen_and_then_asks_for_that_requests_reasons(page):
    ranks, events = posted(page, "/rank"), posted(page, "/events")
    load(page)
    for label in ("Photos", "View deal"):
        name = names(page)[5]
        button(page, label, name).click()
        settle(page, f"{name}. It")
    plain, explained = ranks[::2], ranks[1::2]
    assert len(plain) == 3
    for first, second in zip(plain, explained, strict=True):
        assert "explain" not in first.post_data_json
        assert second.post_data_json == {**first.post_data_json, "explain": True}
        assert ids(first) == ids(second)
    assert plain[2].post_data_json["impressions"] == ids(plain[1]) != ids(plain[0])
    [clickout] = events[-1].post_data_json
    assert (clickout["action_type"], clickout["reference"]) == ("clickout item", ids(plain[1])[5])
    assert clickout["impressions"] == ids(plain[1])
    assert clickout["request_id"] == plain[1].response().json()["request_id"]


def test_a_sort_a_city_and_a_new_visitor_each_start_a_new_list(page):
    load(page)
    ranks, before = posted(page, "/rank"), names(page)
    page.get_by_label("Sort before ranking").select_option("Price")
    settle(page, "You sorted by price")
    assert ranks[0].post_data_json["prices"] == sorted(ranks[0].post_data_json["prices"])
    [city] = page.get_by_label("City").select_option(index=1)
    settle(page, f"You searched {city}")
    assert set(names(page)) != set(before)
    page.get_by_role("button", name="New visitor").click()
    wait_for(lambda: page.locator("#why li").count() and len(ranks) == 6)
    expect(page.locator("#events li")).to_have_count(1)
    assert ranks[-1].post_data_json["session_id"] != ranks[0].post_data_json["session_id"]


def test_the_keyboard_keeps_its_place_through_a_reorder(page):
    load(page)
    name = names(page)[8]
    for _ in range(3 + 8 * 5 + 1):  # the controls, eight hotels, and this one's first button
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    settle(page, f"{name}. It moved from no. 9")
    photos = button(page, "Photos", name)
    expect(photos).to_be_focused()
    expect(photos).to_be_in_viewport()
    expect(photos).to_have_attribute("aria-expanded", "true")
    for key in ("Tab", "Tab", "Tab", "Space"):
        page.keyboard.press(key)
    expect(page.locator(".touched .drawer")).to_contain_text("exact contributions")


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 640})
    load(page)
    for label in ("Photos", "Ratings", "Deals", "View deal"):
        name = names(page)[4]
        button(page, label, name).click()
        settle(page, f"{name}. It")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        expect(button(page, label, name)).to_be_in_viewport(ratio=1)
        expect(page.get_by_role("status")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize(("preference", "glides"), [("no-preference", True), ("reduce", False)])
def test_hotels_glide_unless_motion_is_to_be_reduced(page, preference, glides):
    page.emulate_media(reduced_motion=preference)
    page.add_init_script(
        "const animate = Element.prototype.animate;"
        "Element.prototype.animate = function (...all) { window.glided = true; animate.apply(this, all); };"
    )
    load(page)
    button(page, "Photos", names(page)[3]).click()
    settle(page, "It moved")
    assert page.evaluate("window.glided === true") == glides


@pytest.mark.parametrize("explain", [False, True])
def test_an_answer_that_was_overtaken_is_dropped(page, explain):
    load(page)
    held = []

    def hold_the_first(route):
        if not held and route.request.post_data_json.get("explain", False) == explain:
            held.append((route, route.fetch()))
        else:
            route.fallback()

    page.route("**/rank", hold_the_first)
    first, second = names(page)[3], names(page)[7]
    button(page, "Photos", first).click()
    wait_for(lambda: names(page) and held)
    button(page, "Deals", second).click()
    settle(page, f"{second}. It")
    shown = page.locator("main").inner_text()
    [(route, late)] = held
    with page.expect_request_finished():
        route.fulfill(response=late)
    page.evaluate("fetch('/healthz').then((answer) => answer.json())")  # the page has had its turn by then
    assert page.locator("main").inner_text() == shown


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (lambda route: route.abort(), "The service did not answer"),
        (lambda route: route.fulfill(status=503, json={"detail": "<b>Full</b>"}), "503: <b>Full</b>"),
    ],
)
def test_a_failure_is_shown_and_trying_again_sends_the_same_event(page, failure, message):
    load(page)
    events, name = posted(page, "/events"), names(page)[6]
    page.route("**/events", failure, times=1)
    button(page, "Photos", name).click()
    expect(page.get_by_role("alert")).to_contain_text(message)
    page.get_by_role("button", name="Try again").click()
    settle(page, f"{name}. It moved")
    expect(page.locator("#trouble")).to_be_hidden()
    assert events[0].post_data_json == events[1].post_data_json


def test_names_stay_text(page):
    markup = '<b id=made>Bed & "Board"</b>'

    def rename(route):
        catalogue = route.fetch().json()
        catalogue["cities"][0]["name"] = catalogue["cities"][0]["hotels"][0]["name"] = markup
        route.fulfill(json=catalogue)

    page.route("**/catalogue.json", rename)
    load(page)
    button(page, "Photos", markup).click()
    settle(page, f"You opened the photos of {markup}")
    assert page.locator("#made").count() == 0


def test_plain_words_are_given_only_to_features_that_exist(page):
    load(page)
    worded = page.evaluate("import('/demo/reasons.js').then(({ WORDS }) => [...WORDS.keys()])")
    assert "is_last_touched" in worded and set(worded) <= set(FEATURES)
