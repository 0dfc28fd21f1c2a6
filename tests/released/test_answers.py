"""Today's code gives the answers that 0.1.0 gave, from its bundle and its journal. See `record.py`."""

import json
import shutil
from pathlib import Path

import pytest

import aha
from ranker.ids import hash_id
from ranker.journal.erasures import remove_erased
from training.dataset.examples import examples_of
from training.logs import read_log

HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / "answers.json").read_text())
CALLS = [json.loads(line) for line in (HERE / "calls.jsonl").read_text().splitlines()]
TOLERANCE = 1e-5  # the network's sums differ a little between processors


@pytest.fixture(scope="module")
def model():
    return aha.load(HERE / "bundle", device="cpu")


@pytest.fixture(params=["as written", "after erasing"])
def journal(request, tmp_path):
    folder = shutil.copytree(HERE / "journal", tmp_path / "journal")
    if request.param == "after erasing":
        assert remove_erased(folder).lines
    return folder


def test_the_bundle_answers_each_request_as_it_did(model):
    events, compared = [], 0
    for call in CALLS:
        body = dict(call["body"])
        if call["route"] == "/events":
            events.append(body)
        elif body.pop("model") == "current" and body["user_id"] not in ANSWERS["erased"]:
            users_events = [event for event in events if event["user_id"] == body["user_id"]]
            released = {item["item_id"]: item["score"] for item in call["answer"]["items"]}
            assert dict(model.rank(**body, events=users_events)) == pytest.approx(released, abs=TOLERANCE)
            compared += 1
    assert compared > 40


def test_the_journal_holds_the_same_clicks_and_rebuilds_the_scores_served(model, journal):
    served = {
        (hash_id(call["body"]["session_id"]), 1000 * call["body"]["timestamp"]): call
        for call in CALLS
        if call["body"].get("model") == "current"
    }
    examples, compared = examples_of(read_log([journal])).labelled(), 0
    assert len(examples) == ANSWERS["evaluate"]["clicks"]
    for click in examples.batches(1):
        if call := served.get(click.lists.contexts[["session", "timestamp"]].item()):
            rebuilt = dict(
                zip(call["body"]["impressions"], model.bundle.score(click.lists).blend, strict=True)
            )
            released = {item["item_id"]: item["score"] for item in call["answer"]["items"]}
            assert rebuilt == pytest.approx(released, abs=TOLERANCE)
            compared += 1
    assert compared == ANSWERS["compare"]["models"][0]["clicks"]


def assert_holds(today, released, place=""):
    """Every released key is there, with its value."""
    if isinstance(released, dict):
        for key, value in released.items():
            assert_holds(today[key], value, f"{place}.{key}")
    elif isinstance(released, list):
        for i, (ours, theirs) in enumerate(zip(today, released, strict=True)):
            assert_holds(ours, theirs, f"{place}[{i}]")
    else:
        assert today == pytest.approx(released), place


def test_compare_gives_the_released_figures(journal):
    comparison = aha.compare(journal, models=journal / "none")
    assert_holds(comparison.to_dict(), ANSWERS["compare"])
    assert [(row.arm, row.bookings_per_user.value) for row in comparison.models] == [
        ("current", 0),
        ("given", 0),
    ]
    assert "current: released</td>" in comparison._repr_html_()


def test_evaluate_gives_the_released_figures_at_the_click(model, journal):
    kept = {
        key: ANSWERS["evaluate"][key] for key in ("clicks", "users", "weighted", "mrr", "intervals", "hits")
    }
    assert_holds(aha.evaluate(model, journal).to_dict(), kept)
