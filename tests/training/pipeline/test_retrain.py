import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from ranker.bundle import registry
from ranker.bundle.bundle import load_bundle
from ranker.bundle.folder import SESSIONS
from ranker.bundle.manifest import read_manifest
from ranker.events import Action
from ranker.ids import hash_id
from ranker.lists import one_list
from tests import made_up
from tests.journals import clickout, event, ranking, visits, write
from tests.made_up import TINY, aha, sets
from training.dataset.examples import examples_of
from training.dataset.hotels import hotels_of
from training.dataset.vocabulary import build_vocabulary, count_ids
from training.logs import read_log
from training.pipeline import retrain as retraining
from training.pipeline.retrain import set_aside
from training.settings import Recipe

QUICK = sets(*TINY, "lightgbm.rate=0.5", "xgboost.rate=0.5")


def cheapest(prices, _rng):
    return prices.argmin()


def retrain(folder, *arguments):
    (folder / "models").mkdir(exist_ok=True)
    ran = aha("retrain", "--journal", folder / "journal", "--models", folder / "models", *arguments)
    assert not ran.failed, ran.err
    return ran.out


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    write(folder / "journal", *visits(600, cheapest))
    return folder, retrain(folder, *QUICK)


@pytest.fixture
def site(first, tmp_path):
    """A site after its first retrain."""
    return shutil.copytree(first[0], tmp_path / "site")


def test_a_bundle_that_beats_the_rule_on_clicks_new_to_it_is_promoted(first):
    folder, said = first
    bundle = registry.current_bundle(folder / "models")
    trial = read_manifest(bundle).validation["trial"]
    assert "Promoted" in said
    assert (trial["against"], trial["clicks"]) == ("rule", 120)
    assert set(np.load(bundle / SESSIONS).tolist()) == {hash_id(f"s{i}") for i in range(480)}


def test_one_that_is_no_better_is_not_promoted_and_old_ones_are_deleted(site):
    models, live = site / "models", registry.current_version(site / "models")
    shutil.copytree(models / live, models / "20000101-000000-0000")
    assert "Not promoted" in retrain(site, "--keep", 1)
    (new,) = set(registry.versions(models)) - {live}
    assert registry.current_version(models) == live
    manifest = read_manifest(models / new)
    assert manifest.settings == read_manifest(models / live).settings
    assert manifest.validation["trial"]["difference"] == {"value": 0, "interval": [0, 0]}


def test_a_missing_current_file_does_not_lower_the_bar_to_the_rule(site):
    live = registry.current_version(site / "models")
    (site / "models" / registry.CURRENT).unlink()
    said = retrain(site)
    assert f"live: {live}" in said and "Not promoted" in said


def test_the_hardware_settings_of_the_live_bundle_are_not_inherited():
    settings = {"preset": "default", "changes": ["network.device=cuda", "threads=48", "seed=3"]}
    live = SimpleNamespace(manifest=SimpleNamespace(settings=settings))
    assert retraining.recipe_after(live, ["threads=2"]).changes == ("seed=3", "threads=2")


def test_clicks_at_random_do_not_get_an_upside_down_order_promoted(tmp_path):
    write(tmp_path / "journal", *visits(3000, lambda prices, rng: rng.integers(len(prices))))
    assert "Not promoted" in retrain(tmp_path, *QUICK)
    assert registry.current_version(tmp_path / "models") is None


def bookings_of(lines):
    """Visitors book the first ten hotels, seconds after the click, and no others."""
    clicks = (line for line in lines if line["kind"] == "event" and int(line["reference"][1:]) < 10)
    return [
        event(
            one["session_id"],
            one["at"] / 1000 - made_up.START + 5,
            Action.BOOKING,
            one["reference"],
            value=30,
        )
        for one in clicks
    ]


def test_a_journal_trains_for_bookings_and_a_shorter_one_is_still_judged_by_them(tmp_path):
    lines, models = visits(900, lambda _, rng: rng.integers(8)), tmp_path / "models"
    write(tmp_path / "journal", *lines, *bookings_of(lines))
    assert "Promoted" in retrain(tmp_path, *QUICK)
    live = read_manifest(registry.current_bundle(models))
    assert live.goal == live.validation["trial"]["goal"] == "bookings"

    shutil.rmtree(tmp_path / "journal")
    lines = visits(600, lambda _, rng: rng.integers(8), first=900, seed=1)
    write(tmp_path / "journal", *lines, *bookings_of(lines[:100]), *bookings_of(lines[960:]))
    assert "Not trained. goal=value needs 20" in retrain(tmp_path, *sets("goal=value"))
    assert "and by bookings" in retrain(tmp_path).partition("Not promoted")[2]
    assert read_manifest(models / max(registry.versions(models))).goal == "clicks"


def test_a_bundle_chosen_meanwhile_stays_current(site, monkeypatch):
    models, publish = site / "models", retraining.publish
    theirs = registry.current_version(models)
    registry.return_to(models, registry.RULE)

    def publish_too_late(draft, bundle):
        registry.set_current(models, theirs)
        return publish(draft, bundle)

    monkeypatch.setattr(retraining, "publish", publish_too_late)
    assert "somebody changed" in retrain(site, *QUICK)
    assert registry.current_version(models) == theirs


def test_train_and_evaluate_read_a_journal_and_weigh_its_clicks(tmp_path):
    journal, models = tmp_path / "journal", tmp_path / "models"
    lines = visits(120, lambda _prices, rng: 3 * (rng.random() < 0.25))
    write(journal, *(line | {"session_id": "sim-" + line["session_id"]} for line in lines))
    assert "weighted" in aha("train", journal, "--models", models, *QUICK).out
    assert read_manifest(registry.current_bundle(models)).simulated
    figures = json.loads(aha("evaluate", journal, "--models", models, "--json").out)
    fourth = (examples_of(read_log([journal])).labels == 3).sum()
    weights = [120 - fourth, fourth * 4**0.7]
    assert figures["mrr"]["as_shown"] == pytest.approx(np.average([1, 1 / 4], weights=weights))
    assert (figures["overlap"], figures["weighted"]) == (120, True)


def test_the_clicks_that_judge_are_whole_later_sessions_that_the_live_bundle_never_saw(tmp_path):
    straddling = ranking("s0", 60 * 99.5, "ab"), clickout("s0", 60 * 99.6, "a")
    write(tmp_path, *visits(100, cheapest), *straddling)
    examples = examples_of(read_log([tmp_path]))

    def parts(*learnt):
        numbers = {hash_id(f"s{i}"): i for i in range(100)}
        split = set_aside(examples, np.array([hash_id(f"s{i}") for i in learnt], np.int64))
        return [sorted(numbers[session] for session in own.lists.contexts["session"]) for own in split]

    assert parts() == [list(range(81)), list(range(81, 100))]
    assert parts(*range(90), 95) == [list(range(90)), [90, 91, 92, 93, 94, 96, 97, 98, 99]]


def test_too_few_clicks_are_no_failure_but_a_missing_folder_is(tmp_path):
    assert "no journal folder" in aha("retrain", "--journal", tmp_path / "journal").err
    (tmp_path / "journal").mkdir()
    assert "Too few clicks so far" in retrain(tmp_path)
    write(tmp_path / "journal", *(line | {"user_id": "robot"} for line in visits(600, cheapest)))
    assert "4 by 1" in retrain(tmp_path)
    assert not list((tmp_path / "models").iterdir())


def test_the_live_bundles_hotels_describe_as_their_file_did(bundle, log, hotels):
    examples, settings = examples_of(log).labelled(), Recipe().settings(1000)
    theirs, ours = (
        build_vocabulary(count_ids(examples), own, settings) for own in (hotels, hotels_of(bundle.tables))
    )
    for name in ("hotel_ids", "hotels", "properties", "property_ids"):
        assert getattr(ours, name).tobytes() == getattr(theirs, name).tobytes()


def test_a_folder_of_other_things_is_no_journal_and_stays_as_it_was(tmp_path):
    (tmp_path / "train.csv").touch()
    ran = aha("retrain", "--journal", tmp_path, "--models", tmp_path)
    assert ran.failed and "no journal file" in ran.err
    assert [path.name for path in tmp_path.iterdir()] == ["train.csv"]
    (tmp_path / "journal" / "lost+found").mkdir(parents=True)
    assert all("Too few clicks" in retrain(tmp_path) for _ in range(2))


def test_the_first_promotion_can_be_undone_and_the_rule_beaten_again(site):
    assert not aha("models", "rollback", "--models", site / "models").failed
    assert registry.current_version(site / "models") == registry.RULE
    assert "Promoted" in retrain(site, *QUICK)
    assert registry.earlier_versions(site / "models") == [registry.RULE]


def test_a_robot_that_makes_most_of_the_clicks_decides_nothing(tmp_path):
    robot = visits(1500, lambda prices, _: prices.argmax(), first=600)
    write(tmp_path / "journal", *visits(800, cheapest), *(line | {"session_id": "robot"} for line in robot))
    said = retrain(tmp_path, *QUICK)
    assert "Promoted" in said and "1 visitor has more than 20 clicks" in said


def test_where_every_clickout_follows_a_look_a_bundle_ties_the_rule_and_is_promoted(tmp_path):
    lines = []
    for i, (listed, click) in enumerate(zip(*[iter(visits(600, cheapest))] * 2, strict=True)):
        hotel, second = click["reference"], 60 * i + 3
        served = sorted(listed["impressions"], key=lambda other: other != hotel)
        looked = [made_up.event(second, Action.IMAGE, hotel)]
        again = ranking(f"s{i}", second + 1, listed["impressions"], served, looked, prices=listed["prices"])
        lines += [listed, event(f"s{i}", second, Action.IMAGE, hotel), again, click]
    write(tmp_path / "journal", *lines)
    assert "Promoted" in retrain(tmp_path, *QUICK)
    trial = read_manifest(registry.current_bundle(tmp_path / "models")).validation["trial"]
    assert trial["at_click"]["live"]["value"] == pytest.approx(1)
    assert trial["before_browsing"]["difference"]["value"] > 0.4


def test_a_sponsored_hotel_does_not_rise_in_the_organic_order(tmp_path):
    """All hotels appeal alike. The caller moves one to the top, and says so only in its clickouts."""
    rng, lines = np.random.default_rng(0), []
    chances = np.arange(1, 9) ** -0.7
    for i in range(1500):
        given = [f"h{hotel}" for hotel in rng.permutation(8)]
        shown = sorted(given, key=lambda hotel: hotel != "h0")
        clicked = shown[rng.choice(8, p=chances / chances.sum())]
        lines += [ranking(f"s{i}", 60 * i, given), clickout(f"s{i}", 60 * i + 9, clicked, impressions=shown)]
    write(tmp_path / "journal", *lines)
    retrain(tmp_path, *QUICK, *sets("network.epochs=3"))
    (version,) = registry.versions(tmp_path / "models")
    bundle, hotels = load_bundle(tmp_path / "models" / version, "cpu"), [f"h{hotel}" for hotel in range(8)]
    scores = bundle.score(one_list(hotels[::-1], range(50, 58))).blend
    assert scores[-1] == pytest.approx(1 / 8, abs=0.03)  # it had 29% of the clicks
