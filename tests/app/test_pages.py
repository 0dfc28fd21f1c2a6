"""`seen`, `pinned` and `limit`, through a real service."""

import pytest

from tests.app.probing import LIST, PHOTO, journaled

CANDIDATES = {"impressions": list(range(300)), "prices": [40 + 7 * i % 90 for i in range(300)]}


def ids(items):
    return [item["item_id"] for item in items]


def test_pages_repeat_no_hotel_and_hide_none_though_the_scores_change(client):
    request, seen = CANDIDATES | {"session_id": "paging"}, []
    while len(seen) < 300:
        items = client.post("/rank", json=request | {"seen": seen, "limit": len(seen) + 25}).json()["items"]
        assert (ids(items)[:-25], len(items)) == (seen, len(seen) + 25)
        seen = ids(items)
        client.post("/events", json=PHOTO | {"session_id": "paging", "reference": seen[-1]})
    assert sorted(map(int, seen)) == CANDIDATES["impressions"]


@pytest.mark.parametrize("explain", [False, True])
@pytest.mark.parametrize("model", ["current", "candidate", "rule", "given"])
def test_they_change_no_score_and_the_journal_has_the_answer_as_returned(service, client, model, explain):
    request = {"session_id": "pinning", "impressions": list(range(9)), "prices": list(range(50, 59))}
    request |= {"model": model, "explain": explain, "timestamp": 1_700_000_000}
    plain = {item["item_id"]: item for item in client.post("/rank", json=request).json()["items"]}
    pages = {"seen": [7, "gone", "2.0"], "pinned": {"5": 4, "gone": 3}, "limit": "5"}
    items = client.post("/rank", json=request | pages).json()["items"]
    best, next_best, *_ = (hotel for hotel in plain if hotel not in "725")
    assert items == [plain[hotel] for hotel in ("7", "2", best, "5", next_best)]
    assert journaled(service.journal, "rank")[-1]["served"] == list(map(int, ids(items)))


def test_a_page_of_a_long_list_can_be_explained(client):
    request = CANDIDATES | {"session_id": "s", "explain": True}
    assert len(client.post("/rank", json=request | {"limit": 2}).json()["items"]) == 2
    assert client.post("/rank", json=request | {"limit": 101}).status_code == 422


@pytest.mark.parametrize("absent", [None, ""])
def test_an_absent_value_asks_for_nothing(client, absent):
    request = LIST | {"model": "given"} | dict.fromkeys(("seen", "pinned", "limit"), absent)
    assert ids(client.post("/rank", json=request).json()["items"]) == LIST["impressions"]
