"""Python, /rank and `aha predict` agree, on a site with columns, actions and bookings of its own."""

from types import SimpleNamespace

import httpx
import numpy as np
import pandas as pd
import pytest
import torch

import aha
from tests import made_up
from tests.service import running_service

SITE = """
[columns]
timestamp = "ts"
[learn]
context = ["nights", "check_in", "member"]
fields = ["km", "chain"]
categories = ["chain"]
[actions]
photo = "interaction item image"
wish = "hotel"
"""
NAMES = {"interaction item image": "photo", "interaction item deals": "wish"}
VISIT = ("session_id", "user_id", "timestamp", "platform", "city", "device")
QUICK = {"lightgbm": {"rounds": 30}, "xgboost": {"rounds": 30}, "network": {"epochs": 1}, "refit": False}


def site_events(sessions, seed, users):
    """As /events takes them. A clickout also has the `context` and `fields` of its list."""
    rng, events = np.random.default_rng(seed), []
    for row in made_up.random_rows(sessions, seed, users=users):
        event = {
            name: str(value) if isinstance(value, str) else value for name, value in row.items() if value
        }
        event |= {"action_type": NAMES.get(row["action_type"], row["action_type"]), "step": 2 * row["step"]}
        events.append(event)
        if "impressions" in event:
            hotels = event["impressions"] = event["impressions"].split("|")
            event["prices"] = list(map(int, event["prices"].split("|")))
            km = [round(rng.exponential(2 if hotel == event["reference"] else 4), 1) for hotel in hotels]
            event["fields"] = {"km": [None, *km[1:]], "chain": rng.integers(3, size=len(hotels)).tolist()}
            check_in = f"2023-12-{rng.integers(10, 30)}"
            event["context"] = {"nights": int(rng.integers(1, 9)), "check_in": check_in, "member": km[0] > 2}
            if rng.random() < 0.4:
                booked = {name: event[name] for name in (*VISIT, "reference")}
                events.append(
                    booked
                    | {
                        "action_type": "booking",
                        "value": 0.1 * sum(event["prices"]),
                        "step": event["step"] + 1,
                    }
                )
    return events


def as_frame(events):
    rows = [event | event.get("context", {}) | event.get("fields", {}) for event in events]
    return pd.DataFrame(rows).drop(columns=["context", "fields"]).rename(columns={"timestamp": "ts"})


def request_of(clickout):
    return {name: clickout[name] for name in (*VISIT, "impressions", "prices", "context", "fields")}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "site.toml").write_text(SITE)
    hotels = pd.DataFrame({"item_id": [f"h{i}" for i in range(40)], "review_score": np.linspace(5, 9, 40)})
    log = as_frame(site_events(150, 0, 75))
    generator = torch.get_rng_state()
    model = aha.train(
        log, items=hotels, models=folder / "models", site=folder / "site.toml", goal="value", **QUICK
    )
    assert torch.get_rng_state().equal(generator), "Training reseeded its caller's torch."
    aha.ModelsFolder(folder / "models").promote(model.version)
    events = site_events(12, 1, 4)
    clickouts = [i for i, event in enumerate(events) if "impressions" in event]
    return SimpleNamespace(folder=folder, model=model, hotels=hotels, events=events, clickouts=clickouts)


def test_the_model_learnt_the_sites_own_data(site):
    schema = site.model.bundle.schema
    assert {column.name: column.kind for column in schema.columns} == {
        "nights": "number",
        "check_in": "date",
        "member": "boolean",
        "km": "number",
        "chain": "category",
        "review_score": "number",
    }
    assert {action.name for action in schema.actions} == {"wish", "booking"}
    figures = aha.evaluate(site.model, as_frame(site.events))
    assert figures.bookings == sum(event["action_type"] == "booking" for event in site.events)
    assert figures.to_frame().loc["ndcg", "at_click", "blend"].tolist() == list(
        figures.at_click.ndcg["blend"]
    )


def test_python_answers_as_the_service_does(site):
    settings = {"AHA_SITE": site.folder / "site.toml", "AHA_READ_TIMEOUT_MS": 10_000}
    with running_service(site.folder / "models", settings) as service, httpx.Client(timeout=120) as client:
        for i, event in enumerate(site.events):
            if i in site.clickouts:
                hotels = event["impressions"]
                page = {"seen": hotels[3:4], "pinned": {hotels[0]: 2}, "limit": 4, "explain": True}
                request = request_of(event) | (page if i % 2 else {})
                served = client.post(f"{service.url}/rank", json=request).json()["items"]
                ours = [item._asdict() for item in site.model.rank(**request, events=site.events[:i])]
                for item in ours if i % 2 else ():
                    item |= {key: [one._asdict() for one in item[key]] for key in ("reasons", "features")}
                assert ours == served
            client.post(f"{service.url}/events", json=event).raise_for_status()


def test_the_features_of_a_log_have_the_same_scores(site):
    table = aha.features(site.model, as_frame(site.events))
    assert table.columns.is_unique and len(table) == 5 * len(site.clickouts)
    for i in site.clickouts:
        event = site.events[i]
        rows = table[(table.session_id == event["session_id"]) & (table.step == event["step"])]
        ranking = site.model.rank(**request_of(event), events=site.events[:i])
        assert dict(zip(rows.item_id, rows.score, strict=True)) == pytest.approx(dict(ranking), abs=1e-6)
        assert rows.item_id[rows.clicked].tolist() == [event["reference"]]
        assert rows.price.tolist() == event["prices"]
        np.testing.assert_allclose(rows["fields.km"], np.array(event["fields"]["km"], float), rtol=1e-6)


def test_aha_predict_gives_the_same_order(site, tmp_path, monkeypatch):
    monkeypatch.setenv("AHA_SITE", str(site.folder / "site.toml"))
    for i in site.clickouts[-3:]:
        as_frame([*site.events[:i], site.events[i] | {"reference": None}]).to_parquet(
            tmp_path / "test.parquet"
        )
        options = "--models", site.folder / "models", "--out", tmp_path / "out.csv"
        assert not made_up.aha("predict", tmp_path / "test.parquet", *options).failed
        (written,) = made_up.read_csv(tmp_path / "out.csv")
        ranking = site.model.rank(**request_of(site.events[i]), events=site.events[:i])
        assert written["item_recommendations"].split() == [item.item_id for item in ranking]


def test_a_loaded_model_knows_the_actions_that_it_learnt_and_takes_other_hotels(site):
    request = request_of(site.events[site.clickouts[0]])
    wish = [
        {"action_type": "wish", "reference": request["impressions"][2], "timestamp": request["timestamp"]}
    ]
    expected, model = site.model.rank(**request, events=wish), aha.load(site.folder / "models", device="cpu")
    assert model.rank(**request, events=wish) == expected != model.rank(**request)
    with pytest.raises(aha.AhaError, match=r"events\.0\.action_type"):
        model.rank(**request, events=[wish[0] | {"action_type": "photo"}])
    with pytest.raises(aha.AhaError, match=r"context\.nights"):
        model.rank(**request | {"context": {"nights": "many"}})
    worse = site.hotels.assign(review_score=1)
    from_frame = model.with_items(worse).rank(**request, events=wish)
    assert model.with_items(worse.to_dict("records")).rank(**request, events=wish) == from_frame != expected
    assert model.with_items([]).rank(**request, events=wish) == expected
    with pytest.raises(aha.AhaError, match=r"items\.0\.review_score"):
        model.with_items([{"item_id": "h1", "review_score": "high"}])
    assert model.with_items(site.hotels).rank(**request, events=wish) == expected
    assert model.rank(**request, events=wish) == expected
