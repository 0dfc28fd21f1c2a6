"""A site starts with nothing, collects traffic, retrains, and compares live. Its visitors are simulated."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from ranker.bundle import registry
from ranker.bundle.bundle import load_bundle
from ranker.ids import hash_hotel, hash_id
from ranker.journal.format import Reader, journal_files
from tests.journals import write
from tests.made_up import START, aha, sets
from tests.service import running_service, wait_for
from training.dataset.examples import examples_of
from training.evaluation.replay import Client
from training.logs import read_log

QUICK = sets(
    "lightgbm.rounds=60", "xgboost.rounds=60", "lightgbm.rate=0.2", "xgboost.rate=0.2", "refit=false"
)
HOTELS, LISTED = 60, 12


class Visitors:
    """They like good hotels at low prices, and often miss those that are served low."""

    def __init__(self, url):
        self.url, self.rng, self.count = url, np.random.default_rng(0), 0
        self.quality = self.rng.normal(size=HOTELS)
        self.clicks = []  # session, hotel, and the answer in which it was clicked

    def visit(self, *arms):
        rng, replicas = self.rng, [Client(self.url), Client(self.url)]  # each connection finds a worker
        self.count += 1
        user, now = self.count % 500, START + 600 * self.count
        who = {"session_id": f"sim-{self.count}", "user_id": f"u{user}" if user % 5 else None}
        hotels, prices = rng.choice(HOTELS, LISTED, replace=False), rng.integers(40, 300, LISTED)
        appeal = self.quality[hotels] - 3 * np.log(prices / 100) + rng.normal(0, 0.3, LISTED)
        liking = dict(zip(map(str, hotels), appeal, strict=True))
        given = {"impressions": list(liking), "prices": prices.tolist()}
        context = {"city": f"city {user % 3}", "device": "mobile", "current_filters": ["Pool"] * (user % 2)}

        def send(second, action, hotel, **fields):
            event = {"action_type": action, "reference": hotel, "timestamp": now + second, **who, **fields}
            for replica in replicas[: 1 + (rng.random() < 0.2)]:  # some are retried
                replica.post("/events", event | {"event_id": str(second)})

        for second in range(0, 20 * rng.integers(1, 3), 20):
            if rng.random() < 0.3:
                send(second + 2, "interaction item image", str(rng.choice(hotels)))
            request = who | given | context | {"model": arms[user % len(arms)], "timestamp": now + second + 4}
            answer = replicas[1].post("/rank", request)
            order = [item["item_id"] for item in answer["items"]]
            seen = [hotel for rank, hotel in enumerate(order, 1) if rng.random() < rank**-0.7]
            if liking[best := max(seen, key=liking.get)] > 0.5:
                if rng.random() < 0.3:  # it happened before the ranking, but arrives after it
                    send(second + 3, "interaction item deals", best)
                price = dict(zip(*given.values(), strict=True))
                shown = {"impressions": order, "prices": [price[hotel] for hotel in order]}
                extras = [{}, {"request_id": answer["request_id"]}, shown][rng.integers(3)]
                send(second + 9, "clickout item", best, **extras)
                self.clicks.append((who["session_id"], best, answer))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    journal, models = folder / "journal", folder / "models"
    models.mkdir()
    with running_service(models, {"AHA_JOURNAL": journal}, workers=2) as service:
        visitors = Visitors(service.url)
        for _ in range(1200):
            visitors.visit("current")
        retrained = aha("retrain", "--journal", journal, "--models", models, *QUICK)
        assert "Promoted" in retrained.out, retrained
        wait_for(lambda: len(service.entries("bundle loaded")) >= 2, "both workers to take up the bundle")
        for _ in range(700):
            visitors.visit("current", "given")
    version = registry.current_version(models)
    return SimpleNamespace(journal=journal, models=models, version=version, clicks=visitors.clicks)


def test_the_rule_serves_first_and_then_the_bundle_trained_on_its_traffic(site):
    assert list(
        dict.fromkeys(answer["model"] for *_, answer in site.clicks if answer["model"] != "given")
    ) == [
        "rule",
        site.version,
    ]
    assert len({path.name.split("-")[-2] for path in journal_files(site.journal)}) == 2  # process ids
    assert load_bundle(site.models / site.version, "cpu").manifest.simulated


def test_in_a_split_the_bundle_beats_the_order_as_given(site):
    report = json.loads(aha("compare", site.journal, "--json").out)
    (gain,) = (
        row
        for row in report["differences"]
        if (row["this"]["model"], row["minus"]["model"]) == (site.version, "given")
    )
    assert all(gain[figure]["interval"][0] > 0.05 for figure in ("ctr", "mrr", "weighted_mrr")), gain
    assert sum(row["clicks"] for row in report["models"]) == len(site.clicks)


def test_the_features_rebuilt_for_each_click_give_the_scores_that_were_served(site):
    """The network reads every feature, so none can differ without moving a score."""
    bundle, log = load_bundle(site.models / site.version, "cpu"), read_log([site.journal])
    examples = examples_of(log)
    made = sorted(site.clicks, key=lambda click: hash_id(click[0]))
    assert set(log.dropped) == {"repeated event"}
    checked = 0
    starts = log.served.lists.contexts["hotels_start"][log.served.clicked]
    ranks = log.served.places[starts + examples.labels]
    for click, rank, (session, hotel, answer) in zip(examples.batches(1), ranks, made, strict=True):
        hotels = click.lists.impressions[click.rows()].tolist()
        assert (click.lists.contexts["session"][0], hotels[click.labels[0]]) == (
            hash_id(session),
            hash_hotel(hotel),
        )
        assert answer["items"][rank - 1]["item_id"] == hotel
        if answer["model"] == site.version:
            served = {hash_hotel(item["item_id"]): item["score"] for item in answer["items"]}
            assert dict(zip(hotels, bundle.score(click.lists).blend.tolist(), strict=True)) == served
            checked += 1
    assert checked > 200


def test_a_retrain_on_shuffled_labels_is_not_promoted(site, tmp_path):
    """The clicks that judge keep their labels, or chance alone would fail this one time in forty."""
    models, rng = shutil.copytree(site.models, tmp_path / "models"), np.random.default_rng(0)
    entries = [entry for path in journal_files(site.journal) for entry in Reader().entries(path)]
    listed = {entry["session_id"]: entry["impressions"] for entry in entries if entry["kind"] == "rank"}
    for entry in entries:
        if (
            entry.get("action_type") == "clickout item"
            and int(entry["session_id"].removeprefix("sim-")) < 1500
        ):
            entry["reference"] = str(rng.choice(listed[entry["session_id"]]))
    write(tmp_path / "journal", *entries)
    ran = aha("retrain", "--journal", tmp_path / "journal", "--models", models)
    assert "Not promoted" in ran.out, ran
    assert registry.current_version(models) == site.version
