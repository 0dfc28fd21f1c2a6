"""A site's own columns and actions, and bookings: from a request to the journal, and back as a log."""

import json
import math

import httpx
import numpy as np
import pytest

import aha
from app.health.sampling import ONE_IN
from ranker.bundle.bundle import load_bundle
from ranker.bundle.registry import current_bundle
from ranker.events import Action, site_code
from ranker.ids import hash_id
from ranker.journal.erasures import remove_erased
from ranker.schema import MAX_COLUMNS, MAX_NAME_LENGTH
from tests import journals
from tests.app.probing import journaled, metric, stored
from tests.service import running_service, wait_for
from training.logs.sources import read_journal
from training.pipeline.train import train
from training.settings import Recipe

SITE = """
[actions]
Photo_View = "interaction item image"
purchase = "booking"
wish = "hotel"
open_map = "other"
"""
TINY = ("lightgbm.rounds=20", "xgboost.rounds=20", "network.epochs=1", "refit=false")
HOTELS = {"impressions": ["h1", "h2", "h3"], "prices": [100, 80, None]}
COLUMNS = {
    "context": {"Nights": 2, "check_in": "2027-03-01", "member": True, 'new "\n\0é': 10**30},
    "fields": {"KM": [7.5, 0.4, None], "board": ["bb", "none", 3], "unknown": None},
}


def nearest_is_clicked(count):
    """Journal lines in which a field decides the click."""
    rng = np.random.default_rng(0)
    for i in range(count):
        hotels, km = [f"h{h}" for h in rng.choice(40, 6, replace=False)], rng.uniform(0, 9, 6).round(2)
        context = {"nights": 1 + i % 4, "check_in": f"2027-03-0{1 + i % 9}", "member": i % 3 == 0}
        fields = {"km": km.tolist(), "board": rng.choice(["bb", "none"], 6).tolist()}
        wish = journals.event(f"s{i}", 60 * i, Action.IMAGE, hotels[i % 6])
        wish |= {"action_type": "wish", "about_hotel": True}
        yield wish
        yield journals.ranking(
            f"s{i}", 60 * i + 1, hotels, events=journals.records(wish), context=context, fields=fields
        )
        yield journals.clickout(f"s{i}", 60 * i + 9, hotels[km.argmin()])


@pytest.fixture(scope="module")
def service(hotels, tmp_path_factory):
    """It serves a bundle that was trained on a journal, with no site file."""
    folder = tmp_path_factory.mktemp("site")
    journals.write(folder / "earlier", *nearest_is_clicked(400))
    train(read_journal(folder / "earlier"), hotels, Recipe(changes=TINY), folder / "models")
    (folder / "site.toml").write_text(SITE)
    env = {
        "AHA_SITE": folder / "site.toml",
        "AHA_JOURNAL": folder / "journal",
        "AHA_DATA_DIR": folder / "data",
    }
    patient = {"AHA_READ_TIMEOUT_MS": 10_000, "AHA_WRITE_TIMEOUT_MS": 10_000}
    with running_service(folder / "models", env | patient) as running:
        running.folder, running.journal = folder, folder / "journal"
        yield running


def visit(client, who):
    """Two rankings, a click on each, and a booking. Returns the events before the second, and its answer."""
    ids = {"session_id": who, "user_id": who}
    first = client.post("/rank", json=ids | HOTELS | {"fields": {"km": [1, 2, 3]}}).json()
    events = [
        {"action_type": "photo_view", "reference": "h1", "value": {"not": "a booking's"}},
        {"action_type": "clickout item", "reference": "h1", "request_id": first["request_id"]},
        {"action_type": "PURCHASE", "reference": "h1", "value": "38.5"},
        {"action_type": "open_map"},
        {"action_type": "Wish", "reference": "h3"},
    ]
    events = [ids | event | {"timestamp": 1_700_000_000 + i} for i, event in enumerate(events)]
    assert client.post("/events", json=events).json() == {"accepted": 5}
    second = client.post("/rank", json=ids | HOTELS | COLUMNS).json()
    for hotel in ("h2", "h3"):
        click = {"action_type": "clickout item", "reference": hotel, "request_id": second["request_id"]}
        assert client.post("/events", json=ids | click).status_code == 200
    return events, second


def test_the_service_python_and_the_journal_give_the_same_scores(service, client):
    events, answer = visit(client, "same")
    scores = {item["item_id"]: item["score"] for item in answer["items"]}
    assert max(scores, key=scores.get) == "h2"  # the nearest

    bundle = load_bundle(current_bundle(service.folder / "models"), "cpu")
    assert [action.name for action in bundle.schema.actions] == ["wish"]
    model = aha.load(service.folder / "models", site=service.folder / "site.toml")
    ranked = model.rank(session_id="same", user_id="same", events=events[::-1], **HOTELS, **COLUMNS)
    assert dict(ranked) == pytest.approx(scores, abs=1e-6)

    log = read_journal(service.journal)
    mine = log.sessions == hash_id("same")
    first, second, third = np.flatnonzero(mine[log.clickouts["event"]])
    rebuilt = bundle.score(log.served.lists.take(log.served.clicked[[second]])).blend
    assert rebuilt == pytest.approx([scores[hotel] for hotel in HOTELS["impressions"]], abs=1e-6)
    searches = log.clickouts["search"]
    assert searches[first] != searches[second] == searches[third]

    [(in_store, _)] = stored(["same"], data_dir=service.folder / "data")
    assert log.events[mine][[0, 2, 3, 4]].tobytes() == in_store[[0, 2, 3, 4]].tobytes()
    assert in_store["action"][:5].tolist() == [
        Action.IMAGE,
        Action.CLICKOUT,
        Action.BOOKING,
        Action.SITE_OTHER,
        Action.SITE_HOTEL,
    ]
    assert in_store["price"][2] == 38.5
    assert [log.names[site_code(name)] for name in ("wish", "open_map")] == ["wish", "open_map"]
    assert {"context.nights", 'context.new "\n\0é', "fields.km"} <= {
        log.names[c] for c in log.columns.tolist()
    }


@pytest.mark.parametrize(
    ("scope", "name", "value"),
    [
        ("fields", "Km", [1, "far", 3]),
        ("fields", "km", [1, True, 3]),
        ("fields", "new", [1, 2]),
        ("fields", "new", 5),
        ("fields", "new", [1, [2], 3]),
        ("fields", "new", [1, math.inf, 3]),
        ("fields", "new", ["a", "b", "c" * 513]),
        ("context", "check_in", 5),
        ("context", "member", "gold"),
        ("context", "new", "03/04/2027"),
        ("context", "new", {"a": 1}),
        ("context", "new", 10**300 * 10**300),
        ("context", " ", 1),
        ("context", "n" * (MAX_NAME_LENGTH + 1), 1),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_column_at_fault_is_named(service, client, scope, name, value):
    answer = client.post(
        "/rank", content=json.dumps({"session_id": "refused", scope: {name: value}} | HOTELS)
    )
    assert answer.status_code == 422
    assert [fault["loc"][:3] for fault in answer.json()["detail"]] == [["body", scope, name]]
    assert "refused" not in {line.get("session_id") for line in journaled(service.journal)}


@pytest.mark.parametrize("scope", ["context", "fields"])
def test_columns_may_reach_their_limit_and_not_pass_it(client, scope):
    for count, status in ((0, 200), (MAX_COLUMNS, 200), (MAX_COLUMNS + 1, 422)):
        request = {"session_id": "wide", scope: {f"c{i}": None for i in range(count)}} | HOTELS
        assert client.post("/rank", json=request).status_code == status


def test_actions_are_ours_and_the_site_files_and_no_others(client):
    def fault(**event):
        [found] = client.post("/events", json={"session_id": "s", **event}).json()["detail"]
        return found

    assert "open_map" in fault(action_type="teleport")["msg"]
    assert fault(action_type="purchase", value=-1)["loc"] == ["body", "value"]
    event = client.get("/openapi.json").json()["components"]["schemas"]["Event"]["properties"]
    assert {"booking", "photo_view", "wish"} <= set(event["action_type"]["enum"])


def test_erasure_removes_columns_own_actions_and_bookings(service, client):
    def lines_of(who):
        return [line for line in journaled(service.journal) if line.get("session_id") == who]

    visit(client, "erased"), visit(client, "kept")
    kept = lines_of("kept")
    assert len(kept) == len(lines_of("erased")) == 9
    assert client.delete("/users/erased").status_code == 204
    assert hash_id("erased") not in read_journal(service.journal).sessions
    wait_for(lambda: not remove_erased(service.journal).waiting, "the worker to close its file")
    assert not lines_of("erased")
    assert lines_of("kept") == kept


def test_a_column_in_another_unit_shows_as_drift_and_only_unlearnt_ones_as_unused(service):
    def totals(label):
        names = "values", "unknown", "percentiles"
        return np.array([metric(service, f"aha_input_{name}_total", input=label) for name in names])

    labels = "fields.km", "fields.board", "context.nights"
    sent = {"fields": {"km": [7500, 400, None], "board": ["bb", "tent", "tent"], "pool": [1, 0, 1]}}
    before = [totals(label) for label in labels]
    for _ in range(ONE_IN):
        httpx.post(f"{service.url}/rank", json={"session_id": "metres"} | HOTELS | sent, timeout=60)
    gained = np.array([totals(label) for label in labels]) - before
    assert gained == pytest.approx(np.array([[3, 1, 2], [3, 2, 0], [3, 3, 0]]))
    unused = [metric(service, "aha_unused_fields_total", field=name) for name in ("fields.pool", "fields.km")]
    assert unused == [1, 0]
