"""Who ranks a list, and why it ranked so."""

import httpx
import numpy as np
import pytest

from app.http.schemas import ExplainedItem
from ranker.bundle import registry
from ranker.requests.limits import MAX_EXPLAINED_HOTELS
from tests.app.probing import LIST, PHOTO, journaled, metric, samples, versions_served
from tests.service import running_service, wait_for


def ranked(client, **fields):
    answer = client.post("/rank", json=LIST | fields).json()
    return answer["model"], "".join(item["item_id"] for item in answer["items"])


def test_from_no_bundle_to_a_first_one_and_a_candidate(shelf, tmp_path):
    (shelf / registry.CURRENT).unlink()
    env = {"AHA_JOURNAL": tmp_path / "journal", "AHA_READ_TIMEOUT_MS": 10_000}
    with running_service(shelf, env) as service, httpx.Client(base_url=service.url, timeout=60) as client:

        def model():
            return client.get("/model").json()

        assert "last-touched rule" in service.entries("no bundle")[0]["cause"]
        assert model() == {"version": "rule", "device": "cpu", "simulated": False, "candidate": None}
        assert versions_served(service) == {"rule": 1}
        assert ranked(client) == ("rule", "123")
        client.post("/events", json=PHOTO)
        assert ranked(client) == ranked(client, model="candidate") == ("rule", "312")

        registry.set_current(shelf, "a")
        wait_for(lambda: model()["version"] == "a")
        assert ranked(client, model="candidate")[0] == "a"
        registry.set_candidate(shelf, "b")
        assert wait_for(lambda: model()["candidate"])["version"] == "b"
        assert [(s.labels, s.value) for s in samples(service, "aha_candidate_workers")] == [
            ({"version": "b"}, 1)
        ]
        assert [ranked(client, model=arm)[0] for arm in ("candidate", None)] == ["b", "a"]
        assert [ranked(client, model=arm) for arm in ("rule", "given")] == [("rule", "312"), ("given", "123")]

        assert metric(service, "aha_lists_total", arm="candidate") == 1
        assert metric(service, "aha_no_candidate_total") == 2
    assert [(line["arm"], line["model"]) for line in journaled(tmp_path / "journal", "rank")] == [
        *[("current", "rule")] * 3,
        *[("current", "a"), ("candidate", "b"), ("current", "a"), ("rule", "rule"), ("given", "given")],
    ]
    assert not list((tmp_path / "journal").glob("*.open.jsonl"))


def test_explanations_keep_the_order_and_belong_to_their_own_hotels(client):
    who = {"session_id": "explained"}
    client.post("/events", json=PHOTO | who)
    plain = client.post("/rank", json=LIST | who).json()["items"]
    items = client.post("/rank", json=LIST | who | {"explain": True}).json()["items"]
    assert [{"item_id": item["item_id"], "score": item["score"]} for item in items] == plain
    assert plain[0]["item_id"] == "3"
    assert ExplainedItem(**items[0]).reasons[0].text == "You just looked at its photos"
    weights = client.get("/model").json()["blend"]
    logs = {name: np.log([item["scores"][name] for item in items]) for name in weights}
    blended = np.exp(sum(weights[name] * logs[name] for name in weights))
    assert [item["score"] for item in items] == pytest.approx(blended / blended.sum())
    forests = "lightgbm", "xgboost"
    margins = np.average([logs[name] for name in forests], 0, [weights[name] for name in forests])
    parts = [
        item["base"] + item["others"] + sum(feature["contribution"] for feature in item["features"])
        for item in items
    ]
    assert np.ptp(parts - margins) < 1e-4 < np.ptp(margins)


@pytest.mark.parametrize(("model", "reasons"), [("rule", [["is_last_touched"], [], []]), ("given", [[]] * 3)])
def test_without_a_bundle_an_explanation_has_no_model_scores(client, model, reasons):
    who = {"session_id": "ruled"}
    client.post("/events", json=PHOTO | who)
    items = client.post("/rank", json=LIST | who | {"explain": True, "model": model}).json()["items"]
    assert [[feature["name"] for feature in item["features"]] for item in items] == reasons
    assert [item["scores"] for item in items] == [None] * 3
    effects = [reason["effect"] for item in items for reason in item["reasons"]]
    assert effects == ([1, -0.5, -0.5] if model == "rule" else [])


def test_an_explained_list_may_reach_its_limit_and_not_pass_it(client):
    for length, status in ((0, 200), (MAX_EXPLAINED_HOTELS, 200), (MAX_EXPLAINED_HOTELS + 1, 422)):
        request = LIST | {"impressions": list(range(length)), "prices": [9] * length, "explain": True}
        answer = client.post("/rank", json=request)
        assert answer.status_code == status
    assert answer.json()["detail"][0]["loc"] == ["body", "explain"]
