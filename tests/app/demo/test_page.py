"""The page in real Chromium, against `aha demo`."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser import guarded_page, launched_browser, needs_chromium
from tests.service import wait_for

pytestmark = needs_chromium


@pytest.fixture(scope="module")
def browser():
    with launched_browser() as browser:
        yield browser


@pytest.fixture
def page(browser, demo_url):
    with guarded_page(browser, demo_url) as page:
        yield page


def settle(page, status):
    expect(page.get_by_role("status")).to_contain_text(status)


def load(page):
    page.goto("/demo")
    settle(page, "You searched")


def names(page):
    return page.locator("#hotels .name").all_text_contents()


def button(page, label, name=None):
    return page.get_by_role("button", name=f"{label}: {name}" if name else label)


def look(page, label, name):
    """Opens a hotel's page, and waits until the service has the event."""
    button(page, label, name).click()
    expect(page.locator("#events li").first).to_contain_text(name)


def come_back(page):
    button(page, "Back to the list").click()
    expect(page.locator("#results")).to_be_visible()


def turn(page, label, number):
    button(page, label).click()
    expect(page.locator("#pages")).to_contain_text(f"Page {number}")


def posted(page, path):
    """A list that fills with the requests made from now on."""
    requests = []
    page.on("request", lambda request: request.url.endswith(path) and requests.append(request))
    return requests


def events_in(requests):
    return [event for request in requests for event in request.post_data_json]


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
def test_a_look_is_recorded_and_lifts_its_hotel_when_the_visitor_returns(page, label, action):
    load(page)
    events, ranks, name = posted(page, "/events"), posted(page, "/rank"), names(page)[4]
    look(page, label, name)
    assert [event["action_type"] for event in events_in(events)] == [action] and not ranks
    come_back(page)
    settle(page, f"{name} moved from no. 5 to no. 1.")
    expect(page.locator("#hotels .helps").first).to_contain_text(f"You just looked at its {label.lower()}")
    assert re.fullmatch(r"\d+\.\d ms", page.locator("#latency").inner_text())


def test_why_here_shows_the_apis_reasons_and_what_a_look_at_another_hotel_cost(page):
    load(page)
    ranks = posted(page, "/rank")
    look(page, "Photos", names(page)[4])
    come_back(page)
    button(page, "Why here?", names(page)[-1]).click()
    drawer = page.locator("#hotels .drawer:visible")
    reasons = ranks[0].response().json()["items"][-1]["reasons"]
    assert drawer.locator("li span").all_text_contents() == [reason["text"] for reason in reasons]
    expect(drawer.locator(".hurts", has_text="You looked at other hotels")).to_be_visible()


def test_pages_keep_the_earlier_ones_and_the_pin_and_always_send_the_sites_order(page):
    ranks = posted(page, "/rank")
    load(page)
    first_page = names(page)
    expect(page.locator("#hotels .hotel").nth(2).locator(".sponsored")).to_be_visible()
    turn(page, "Next page", 2)
    look(page, "Photos", name := names(page)[4])
    come_back(page)
    settle(page, f"{name} moved from no. 11 to no. 7.")
    assert len({*first_page, *names(page)}) == 12
    turn(page, "Previous page", 1)
    assert names(page) == first_page
    bodies = [request.post_data_json for request in ranks]
    assert [body["seen"] for body in bodies] == [[], *[ids(ranks[0])] * 3]
    assert [body["limit"] for body in bodies] == [6, 12, 12, 6]
    for body in bodies:
        assert (body["impressions"], body["pinned"]) == (bodies[0]["impressions"], {ids(ranks[0])[2]: 3})


def test_a_double_click_is_one_clickout_with_the_list_on_screen_and_one_booking(page):
    ranks = posted(page, "/rank")
    load(page)
    events, name = posted(page, "/events"), names(page)[4]
    button(page, "View deal", name).dblclick()
    expect(page.locator("#events li")).to_have_count(2)
    button(page, "View deal", name).click()
    button(page, "Book for").dblclick()
    expect(page.locator("#events li").first).to_contain_text("booking")
    clickout, booking = events_in(events)
    assert (clickout["action_type"], booking["action_type"]) == ("clickout item", "booking")
    assert clickout["reference"] == booking["reference"] == ids(ranks[0])[4]
    assert clickout["impressions"] == ids(ranks[0])
    assert clickout["request_id"] == ranks[0].response().json()["request_id"]
    assert booking["value"] == pytest.approx(0.15 * clickout["prices"][4])


def test_a_reload_and_back_keep_the_visit_the_city_the_sort_and_the_order(page):
    ranks = posted(page, "/rank")
    load(page)
    [city] = page.get_by_label("City").select_option(index=1)
    settle(page, f"You searched {city}")
    page.get_by_label("Sort before ranking").select_option("price")
    settle(page, "You sorted by price")
    assert ranks[-1].post_data_json["prices"] == sorted(ranks[-1].post_data_json["prices"])
    look(page, "Photos", name := names(page)[4])
    page.reload()
    settle(page, f"You opened the photos of {name}")
    page.go_back()
    settle(page, f"{name} moved from no. 5")
    shown = names(page)
    page.reload()
    settle(page, "is first")
    assert names(page) == shown
    expect(page.locator("#events li")).to_have_count(4)
    assert [page.locator(field).input_value() for field in ("#city", "#sort")] == [city, "price"]
    page.go_back()
    settle(page, "You sorted by site")
    assert [page.locator(field).input_value() for field in ("#city", "#sort")] == [city, "site"]
    assert len({request.post_data_json["session_id"] for request in ranks}) == 1
    button(page, "New visitor").click()
    expect(page.locator("#events li")).to_have_count(1)
    assert ranks[-1].post_data_json["session_id"] != ranks[0].post_data_json["session_id"]


def test_an_address_that_names_nothing_shows_the_first_city(page):
    page.goto("/demo?city=<b>&sort=x&page=99&hotel=none&subject=constructor")
    settle(page, "is no. 7")
    assert len(names(page)) == 6


def test_the_keyboard_keeps_its_place_through_a_reorder(page):
    load(page)
    name = names(page)[4]
    for _ in range(3 + 4 * 5 + 1):  # the controls, four hotels, and this one's first button
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    settle(page, f"You opened the photos of {name}")
    for key in ("Shift+Tab", "Enter"):
        page.keyboard.press(key)
    settle(page, f"{name} moved from no. 5")
    expect(button(page, "Photos", name)).to_be_focused()
    expect(button(page, "Photos", name)).to_be_in_viewport()
    for key in ("Tab", "Tab", "Tab", "Space"):
        page.keyboard.press(key)
    expect(page.locator(".touched .drawer")).to_be_visible()


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 640})
    load(page)
    for label in ("Photos", "Deals", "View deal"):
        name = names(page)[4]
        for step in (lambda: look(page, label, name), lambda: come_back(page)):  # noqa: B023
            step()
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
    look(page, "Photos", names(page)[3])
    come_back(page)
    assert page.evaluate("window.glided === true") == glides


def test_an_answer_that_was_overtaken_is_dropped(page):
    load(page)
    held = []
    page.route("**/rank", lambda route: held.append((route, route.fetch())), times=1)
    page.get_by_label("City").select_option(index=1)
    wait_for(lambda: names(page) and held)
    [city] = page.get_by_label("City").select_option(index=2)
    settle(page, f"You searched {city}")
    shown = page.locator("main").inner_text()
    [(route, late)] = held
    with page.expect_request_finished():
        route.fulfill(response=late)
    page.evaluate("fetch('/healthz').then((answer) => answer.json())")  # the page has had its turn by then
    assert page.locator("main").inner_text() == shown


def test_without_a_ranking_it_shows_the_sites_order_and_nothing_of_the_old_list(page):
    load(page)
    ranks = posted(page, "/rank")
    page.route("**/rank", lambda route: route.abort(), times=1)
    [city] = page.get_by_label("City").select_option(index=1)
    settle(page, f"You searched {city}. There is no new ranking")
    expect(page.get_by_role("alert")).to_contain_text("The service did not answer")
    hotels = page.request.get("/demo/catalogue.json").json()["cities"][1]["hotels"]
    assert names(page) == [hotel["name"] for hotel in hotels[:6]]
    expect(page.locator("#leader")).to_be_hidden()
    assert "ms" not in page.locator("#latency").inner_text() and not page.locator(".reasons li").count()
    button(page, "Try again").click()
    expect(page.locator("#leader")).to_contain_text(re.compile("Why .* is first"))
    expect(page.locator("#trouble")).to_be_hidden()
    assert ranks[0].post_data_json == ranks[1].post_data_json


def test_trying_again_moves_nothing_on_a_page_that_was_ranked(page):
    load(page)
    shown = names(page)
    page.route("**/rank", lambda route: route.abort(), times=1)
    page.reload()
    settle(page, "There is no new ranking")
    assert names(page) == shown
    button(page, "Try again").click()
    settle(page, "is first")
    assert names(page) == shown


def test_an_event_that_failed_is_sent_again_as_it_was(page):
    load(page)
    events, name = posted(page, "/events"), names(page)[4]
    page.route("**/events", lambda route: route.fulfill(status=503, json={"detail": "<b>Full</b>"}), times=1)
    button(page, "Photos", name).click()
    expect(page.get_by_role("alert")).to_contain_text("503: <b>Full</b>")
    button(page, "Try again").click()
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
