"""No click's features know its label, or anything after it."""

import numpy as np
import pytest

from ranker.events import Action
from ranker.features import FEATURES, columns_of, compute
from tests.made_up import log_of, random_rows, row
from tests.training.jobs import job_of, split_of
from training.dataset.examples import examples_of
from training.dataset.split import whole
from training.dataset.vocabulary import NO_HOTELS
from training.pipeline.train import train
from training.settings import Recipe

MARK = 1000  # a clickout's first price is this plus its row, by which it is found in the shards


def marked_rows():
    rows = random_rows(80, hotels=12)
    for index, own in enumerate(rows):
        if own["prices"]:
            own["prices"] = "|".join([str(MARK + index), *own["prices"].split("|")[1:]])
    return rows


def as_trained(folder, rows, preset, refit):
    """By each clickout's row: whether it trains or validates, and all that the models read of it."""
    examples = examples_of(log_of(folder, rows)).labelled()
    settings = Recipe(preset, ["features=all", "rare=1", "moments=click", "look_weight=0"]).settings(
        len(examples)
    )
    parts = whole(examples) if refit else split_of(examples, settings)
    job = job_of(parts, NO_HOTELS, settings, folder)
    price, found = list(FEATURES).index("price"), {}
    for role, shards in (("training", job.training), ("validation", job.validation)):
        for features in (shard.features() for shard in shards):
            matrices = np.split(features.matrix, features.lengths.cumsum()[:-1])
            for matrix, history in zip(matrices, features.history, strict=True):
                values = dict(zip(FEATURES, matrix.T, strict=True)) | {"history": history}
                found[int(matrix[0, price]) - MARK] = role, values
    return found


def with_another_future(rows, index):
    """Another hotel is clicked, and the same user does other things afterwards. The lists stay."""
    changed = [dict(own) for own in rows]
    for own in changed[index:]:
        if own["user_id"] == rows[index]["user_id"] and own["session_id"] == rows[index]["session_id"]:
            listed = rows[index]["impressions"].split("|")
            own["reference"] = listed[listed.index(own["reference"]) - 1]
            if not own["impressions"]:
                own["action_type"] = "search for item"
    return changed


@pytest.mark.parametrize(
    ("preset", "refit", "role"),
    [
        ("default", False, "training"),
        ("default", False, "validation"),
        ("default", True, "training"),
        ("paper", False, "training"),
        ("paper", False, "validation"),
    ],
)
def test_a_clicks_features_ignore_its_label_and_the_rest_of_its_session(tmp_path, preset, refit, role):
    rows = marked_rows()
    before = as_trained(tmp_path, rows, preset, refit)
    own = sorted(index for index, (part, _) in before.items() if part == role)
    returning = [index for index in own if before[index][1]["user_clicks"][0]]
    followed = [index for index in own[:-1] if rows[index + 1]["timestamp"] == rows[index]["timestamp"]]
    assert returning
    for index in {*returning[:3], *followed[:3], own[-1]}:
        after = as_trained(tmp_path, with_another_future(rows, index), preset, refit)
        np.testing.assert_equal(after[index], before[index])
        if role == "training" and refit:  # the change is one that other users' statistics do see
            assert any(
                (after[i][1]["hotel_click_rate"] != before[i][1]["hotel_click_rate"]).any() for i in own
            )


def test_the_papers_split_counts_no_click_of_a_validation_session(tmp_path):
    rows = marked_rows()
    before = as_trained(tmp_path, rows, "paper", False)
    sessions = {rows[index]["session_id"] for index, (role, _) in before.items() if role == "validation"}
    earlier = [
        i for i, (role, _) in before.items() if role == "training" and rows[i]["session_id"] in sessions
    ]
    after = as_trained(tmp_path, with_another_future(rows, earlier[0]), "paper", False)
    np.testing.assert_equal(after[earlier[0]], before[earlier[0]])
    for index, (_, values) in before.items():
        np.testing.assert_equal(after[index][1]["hotel_click_rate"], values["hotel_click_rate"])


@pytest.mark.parametrize("clock", ["last-event", "request"])
def test_a_click_has_the_same_features_in_a_log_that_ends_with_it_hidden(tmp_path, bundle, clock):
    rows = random_rows(30, users=4)

    def of_click(rows, index):
        lists = examples_of(log_of(tmp_path, rows)).lists
        contexts = lists.contexts
        order = np.lexsort((contexts["events_stop"], contexts["timestamp"]))
        return compute(lists.take(order[[index]]), bundle.tables, columns_of(FEATURES), clock)

    clicks = [index for index, own in enumerate(rows) if own["impressions"]]
    for nth, index in list(enumerate(clicks))[::4]:
        cut = [*rows[:index], rows[index] | {"reference": ""}]
        np.testing.assert_equal(of_click(cut, nth), of_click(rows, nth))


def values_of(lists, tables, *names):
    return compute(lists, tables, columns_of(names), "last-event").matrix.T.tolist()


@pytest.mark.parametrize("steps", [True, False])
def test_among_tied_timestamps_a_click_sees_only_what_came_before(tmp_path, bundle, steps):
    rows = [
        row("s", 0, Action.IMAGE, "A", step=1),
        row("s", 0, Action.CLICKOUT, "B", "ABC", step=2),
        row("s", 0, Action.IMAGE, "C", step=3),
    ]
    rows = rows[::-1] if steps else [own | {"step": ""} for own in rows]
    lists = examples_of(log_of(tmp_path, [own | {"user_id": "u"} for own in rows])).lists
    found = values_of(lists, bundle.tables, "is_last_touched", "clickouts", "user_hotel_clicks")
    assert found == [[1, 0, 0], [0, 0, 0], [0, 0, 0]]


def test_without_timestamps_a_users_first_session_does_not_see_the_later_ones(tmp_path, bundle):
    rows = [
        row(f"{user}-{visit}", 0, Action.CLICKOUT, "A", "A", [visit], user_id=f"u{user}")
        for user in range(20)
        for visit in (1, 2)
    ]
    lists = examples_of(log_of(tmp_path, rows, [name for name in rows[0] if name != "timestamp"])).lists
    visits, clicks = np.array(values_of(lists, bundle.tables, "price", "user_clicks"))
    assert clicks[visits == 1].tolist() == [0] * 20


def test_before_browsing_drops_only_the_trailing_looks_at_listed_hotels(tmp_path, bundle):
    rows = [
        row("s", 0, Action.IMAGE, "A"),
        row("s", 1, Action.ITEM_SEARCH, "B"),
        row("s", 2, Action.IMAGE, "C"),
        row("s", 3, Action.DEALS, "A"),
        row("s", 4, Action.CLICKOUT, "A", "ABC"),
        row("s", 5, Action.INFO, "A"),
        row("s", 6, Action.INFO, "X"),
        row("s", 7, Action.RATING, "B"),
        row("s", 8, Action.CLICKOUT, "B", "ABC"),
    ]
    lists = examples_of(log_of(tmp_path, rows)).before_browsing().lists
    assert values_of(lists, bundle.tables, "session_events") == [[2, 2, 2, 7, 7, 7]]


def test_before_browsing_does_not_see_a_click_made_meanwhile_in_another_session(tmp_path, bundle):
    rows = [
        row("s", 0, Action.IMAGE, "A", user_id="u"),
        row("other", 10, Action.CLICKOUT, "A", "A", user_id="u"),
        row("s", 20, Action.CLICKOUT, "A", "A", user_id="u"),
    ]
    examples = examples_of(log_of(tmp_path, rows))
    assert sorted(*values_of(examples.lists, bundle.tables, "user_clicks")) == [0, 1]
    assert values_of(examples.before_browsing().lists, bundle.tables, "user_clicks") == [[0, 0]]


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_clicks_drawn_at_random_validate_at_chance(tmp_path, preset):
    log = log_of(tmp_path, random_rows(2000, hotels=3000))  # hotels so rare that a leak would give them away
    small = ["lightgbm.rounds=20", "xgboost.rounds=20", "lightgbm.leaves=16", "xgboost.leaves=16"]
    small += ["network.epochs=1", "network.embedding=8", "early_stopping=0", "refit=false"]
    figures = train(log, NO_HOTELS, Recipe(preset, small), tmp_path / "models")[1].validation
    chance = 1 / np.arange(1, 6)
    error = chance.std() / np.sqrt(figures["clicks"])
    for ranker, mrr in figures["mrr"].items():
        assert mrr == pytest.approx(chance.mean(), abs=3.5 * error), ranker
