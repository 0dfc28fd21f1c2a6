import json
import re
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import quote

import pytest

from ranker.bundle import registry
from ranker.bundle.blend import best_first
from ranker.bundle.bundle import load_bundle
from ranker.ids import hash_id
from ranker.lists import one_list
from tests.app.probing import LIST, PHOTO, metric, stored
from tests.service import wait_for


@pytest.mark.parametrize("length", [1, 25, 1000])
def test_a_ranking_is_the_bundles_own_for_the_stored_session(service, client, models, length):
    session, hotels = f"ranked-{length}", [str(i % 900) for i in range(length)]
    prices = [None if i % 7 == 3 else 40 + i % 31 for i in range(length)]
    who = {"session_id": session, "user_id": session}
    events = [PHOTO | who, PHOTO | who | {"action_type": "clickout item", "reference": hotels[-1]}]
    assert client.post("/events", json=events).json() == {"accepted": 2}
    context = {"timestamp": int(time.time() + 5) * 1000, "platform": "DE", "city": "Rome", "device": "mobile"}
    request = {"impressions": hotels, "prices": prices, "current_filters": "Spa|Pool", **who, **context}
    answer = client.post("/rank", json=request)

    [(events, clicks)] = stored([session], session, data_dir=service.data_dir)
    assert (len(events), len(clicks)) == (2, 1)
    state = {"session": hash_id(session), "events": events.tobytes(), "clicks": clicks.tobytes()}
    bundle = load_bundle(registry.current_bundle(models), "auto")
    blend = bundle.score(one_list(hotels, prices, filters=["Spa", "Pool"], **state, **context)).blend
    assert answer.json() == {
        "request_id": answer.headers["x-request-id"],
        "model": bundle.version,
        "degraded": False,
        "items": [
            {"item_id": hotels[i], "score": pytest.approx(blend[i], abs=1e-9)} for i in best_first(blend)
        ],
    }


def test_an_empty_list_and_an_empty_batch_are_no_error(client):
    assert client.post("/rank", json=LIST | {"impressions": [], "prices": []}).json()["items"] == []
    assert client.post("/events", json=[]).json() == {"accepted": 0}


def test_an_offer_of_http2_is_declined_and_its_request_served(client):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAEAAEAA"}
    body = json.dumps(LIST).encode()
    for content in (body, iter([body[:9], body[9:]]), body):
        assert len(client.post("/rank", content=content, headers=offer).json()["items"]) == 3


def test_the_dearest_and_cheapest_prices_have_finite_scores(client):
    items = client.post("/rank", json=LIST | {"prices": [0, 1e12, 1e-300]}).json()["items"]
    assert [0 <= item["score"] <= 1 for item in items] == [True] * 3


def test_the_model_shows_its_manifest_without_checksums(client, models):
    model = client.get("/model").json()
    assert (model["version"], model["simulated"]) == (registry.current_version(models), True)
    assert model["device"] in ("cpu", "cuda")
    assert model["features"]
    assert "checksums" not in model


@pytest.mark.parametrize(
    ("name", "bystander"), [("a/b", "a"), ("/c//", "c"), ("d\ne", "d"), ("5% é?#", "5% é"), ("%2F", "/")]
)
@pytest.mark.parametrize("kind", ["sessions", "users"])
def test_erasing_takes_any_id_and_no_other(service, client, kind, name, bystander):

    for who in (name, bystander):
        clickout = {"session_id": who, "user_id": who, "action_type": "clickout item", "reference": 1}
        assert client.post("/events", json=clickout).status_code == 200
    assert client.delete(f"/{kind}/{quote(name, safe='')}").status_code == 204
    for who, left in ((name, False), (bystander, True)):
        [(events, clicks)] = stored([who], who, data_dir=service.data_dir)
        assert (len(events) > 0, len(clicks) > 0) == (left, left)


def test_requests_are_counted_and_logged_without_the_visitors_ids(service, client):
    names = {
        "aha_requests_total": {"route": "/rank", "status": "200"},
        "aha_request_seconds_bucket": {"route": "/rank", "le": "+Inf"},
        "aha_stage_seconds_count": {"stage": "score"},
        "aha_hotels_total": {},
        "aha_unknown_hotels_total": {},
    }
    before = [metric(service, name, **labels) for name, labels in names.items()]
    answer = client.post("/rank", json=LIST | {"session_id": "personal", "impressions": ["x", "y", "z"]})
    client.delete("/users/personal")
    client.get("/personal")
    after = [metric(service, name, **labels) for name, labels in names.items()]
    assert [b - a for a, b in zip(before, after, strict=True)] == [1, 1, 1, 3, 3]
    request_id = answer.json()["request_id"]
    [entry] = wait_for(lambda: [e for e in service.entries("request") if e["request_id"] == request_id])
    assert (entry["route"], entry["status"], entry["hotels"]) == ("/rank", 200, 3)
    assert "personal" not in service.log + client.get("/metrics").text


def test_the_examples_in_openapi_work(client):
    paths = client.get("/openapi.json").json()["paths"]
    for path in ("/events", "/rank"):
        examples = paths[path]["post"]["requestBody"]["content"]["application/json"]["examples"].values()
        assert [client.post(path, json=example["value"]).status_code for example in examples] == [200] * 3
    assert client.get("/docs").status_code == 200


def test_the_requests_in_the_docs_get_answers_like_those_shown(service):
    def shape(value):
        if isinstance(value, dict):
            return {key: shape(inner) for key, inner in value.items()}
        return list(map(shape, value)) if isinstance(value, list) else type(value)

    page = (Path(__file__).parents[3] / "docs/api.md").read_text()
    exchanges = re.findall(r"```sh\n(curl .*?)```\n(?:\n```json\n(.*?)```)?", page, re.DOTALL)
    assert len(exchanges) == page.count("```sh") > 3
    for command, shown in exchanges:
        command = command.replace("http://127.0.0.1:8000", service.url).replace(
            "curl", "curl -w '\\n%{http_code}'"
        )
        output = subprocess.run(["sh", "-c", command], capture_output=True, text=True, check=True).stdout
        body, status = output.rsplit("\n", 1)
        assert status in (("422",) if '"detail"' in shown else ("200", "204")), command
        assert not shown or shape(json.loads(body)) == shape(json.loads(shown)), command


def test_schemathesis_finds_no_fault_and_no_answer_outside_the_description(service, tmp_path):
    pytest.importorskip("schemathesis")
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = f"--seed 1 --max-examples 40 --phases examples,coverage,fuzzing --checks {checks}"
    patience = "--suppress-health-check all --request-timeout 60"
    program = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()"]
    command = [*program, "run", f"{service.url}/openapi.json", *options.split(), *patience.split()]
    before = metric(service, "aha_requests_total")
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert metric(service, "aha_requests_total") - before > 200


def test_an_action_on_no_hotel_is_accepted_counted_and_logged(service, client):
    before, event = metric(service, "aha_no_reference_total"), {"session_id": "lost", "item_id": "3"}
    actions = "interaction item image", "clickout item", "search for poi"
    answer = client.post("/events", json=[PHOTO, *(event | {"action_type": action} for action in actions)])
    assert (answer.json(), metric(service, "aha_no_reference_total")) == ({"accepted": 4}, before + 2)
    request_id = answer.headers["x-request-id"]
    [entry] = wait_for(lambda: [e for e in service.entries("request") if e["request_id"] == request_id])
    assert "No `reference` in 2" in entry["cause"]


def test_ids_are_read_as_in_files_and_echoed_as_given(client):
    client.post("/events", json=PHOTO | {"session_id": " 8103 ", "reference": "103.0"})
    request = LIST | {"session_id": 8103, "impressions": ["0103", " 103 ", "9"], "model": "rule"}

    def first():
        return client.post("/rank", json=request).json()["items"][0]["item_id"]

    assert first() == " 103 "
    assert client.delete("/sessions/8103.0").status_code == 204
    assert first() == "0103"
    assert client.post("/events", json=PHOTO | {"session_id": "undefined"}).status_code == 422
    assert client.delete("/users/null").status_code == 422
