import re
from collections import Counter

import numpy as np
import pytest

from ranker.bundle.causes import CAUSES, search
from ranker.bundle.explain import Explainer
from ranker.bundle.reasons import MOST, Reasoner
from ranker.features import FEATURES, compute, features_of
from ranker.lists import one_list
from ranker.schema import NO_SCHEMA, Column, Schema, SchemaAction
from training.dataset.examples import examples_of

NAN = np.nan


def told(values, contributions, schema=NO_SCHEMA, scores=None, ids=None, payoffs=0, goal="clicks"):
    """Each hotel's reasons by cause, for made-up features. Any other is missing and contributes nothing."""
    names, length = list(features_of(schema)), len(next(iter(contributions.values())))
    values = {"position": range(length)} | values
    matrix = np.array([values.get(name, [NAN] * length) for name in names], np.float32).T
    parts = np.array([contributions.get(name, [0] * length) for name in names], float).T
    reasons = Reasoner(names, list(range(len(names))), schema, goal).reasons(
        np.array(ids or range(length)),
        matrix,
        parts,
        np.zeros(length) + payoffs,
        np.array(scores or [1.0] * length),
        list(range(length)),
    )
    return [{one["cause"]: (one["text"], round(one["effect"], 2)) for one in hotel} for hotel in reasons]


@pytest.fixture(scope="module")
def explained(bundle, log):
    """Simulated lists, each with all its built-in features and its hotels' reasons."""
    lists, explainer, found = examples_of(log).lists, Explainer(bundle), []
    for one in (lists.take(slice(i, i + 1)) for i in range(0, 600, 5)):
        matrix = compute(one, bundle.tables, np.arange(len(FEATURES)), bundle.manifest.clock).matrix
        scores = bundle.score(one)
        hotels = explainer.explain(one, scores, list(range(len(matrix))))
        found.append(
            (dict(zip(FEATURES, matrix.T, strict=True)), scores.blend, [hotel["reasons"] for hotel in hotels])
        )
    return found


def test_every_built_in_feature_has_a_cause():
    assert set(CAUSES) == set(FEATURES)


def test_the_features_that_give_no_reason_are_alike_for_a_whole_list(explained):
    for values, _, _ in explained:
        for name in (name for name, cause in CAUSES.items() if cause is search):
            assert len(np.unique(values[name])) == 1, name


def test_a_hotel_has_a_few_causes_each_once_and_largest_first(explained):
    causes = Counter()
    for reasons in (reasons for _, _, hotels in explained for reasons in hotels):
        effects = [one["effect"] for one in reasons]
        assert effects == sorted(effects, key=abs, reverse=True)
        assert len({one["cause"] for one in reasons}) == len(reasons)
        assert max(Counter(np.sign(effects)).values(), default=0) <= MOST
        causes.update(["hotels", *(one["cause"] for one in reasons)])
    assert causes.keys() >= {"attention", "position", "price", "browsing", "budget", "popularity"}
    assert causes["other"] < causes["hotels"] / 10


def test_what_is_said_of_a_price_a_place_or_a_look_is_so(explained):
    checked = Counter()
    for values, _, hotels in explained:
        prices = values["price"]
        for row, one in ((row, one) for row, reasons in enumerate(hotels) for one in reasons):
            text, helps = one["text"], one["effect"] > 0
            if match := re.fullmatch(r"(Cheaper|Dearer) than (\d+) of the (\d+) others", text):
                count = (prices > prices[row] if helps else prices < prices[row]).sum()
                assert match.groups() == ("Cheaper" if helps else "Dearer", str(count), str(len(prices) - 1))
            elif one["cause"] == "position":
                assert text.startswith(f"No. {row + 1} of {len(prices)} ")
            elif one["cause"] == "attention":
                assert ("not at this one" in text) == np.isnan(values["events_since_touch"][row])
                assert "photos" not in text or values["image_views"][row]
            else:
                continue
            checked[one["cause"]] += 1
    assert len(checked) == 3


def test_a_low_hotel_shows_what_hurts_it_and_a_high_one_what_helps(explained):
    for _, scores, hotels in explained:
        for place, row in enumerate(np.argsort(-scores)):
            if side := np.sign((len(scores) - 1) / 2 - place):
                assert side in [np.sign(one["effect"]) for one in hotels[row]]


def test_a_hotel_that_fell_for_a_look_at_another_says_so(explained):
    fallen = 0
    for values, scores, hotels in explained:
        if values["is_last_touched"][scores.argmax()] and np.isnan(values["events_since_touch"][0]):
            assert [one["effect"] < 0 for one in hotels[0] if one["cause"] == "attention"] == [True]
            fallen += 1
    assert fallen > 10


def test_reasons_are_beside_the_whole_list_whichever_hotels_are_returned(bundle):
    lists = one_list(list(map(str, range(40))), list(range(50, 90)))
    explainer, scores = Explainer(bundle), bundle.score(lists)
    [alone], every = (explainer.explain(lists, scores, rows) for rows in ([0], list(range(40))))
    assert alone["reasons"] == every[0]["reasons"]
    assert "No. 1 of 40 in the site's own order" in [one["text"] for one in alone["reasons"]]


def test_an_effect_is_a_causes_sum_minus_the_other_hotels_mean():
    prices = {"price": [50, 80, 110], "price_rank": [0, 1, 2]}
    assert told(prices, {"price": [5.5, 5, 4.5], "price_rank": [0.5, 0, -0.5]}) == [
        {"price": ("Cheaper than all the others", 1.5)},
        {},
        {"price": ("Dearer than all the others", -1.5)},
    ]


def test_the_first_hotels_missing_neighbour_is_credited_to_its_place_and_not_its_price():
    values = {"price": [200, 80, 60], "price_to_previous": [NAN, -0.9, -0.3]}
    first, *others = told(values, {"price_to_previous": [1, 0, 0]})
    assert first == {"position": ("No. 1 of 3 in the site's own order", 1)}
    assert not any("price" in hotel for hotel in others)


def test_a_feature_that_is_missing_or_alike_for_all_is_no_reason():
    values = {"price": [50, 80, 110], "city_price_bin": [4, 4, 4]}
    assert told(values, {"price_to_median": [1, 0, -1], "city_price_bin": [1, 0, -1]}) == [{}] * 3


def test_a_dear_hotel_is_never_said_to_gain_by_its_price():
    assert told({"price": [50, 80, 110]}, {"price": [-1, 0, 1]}) == [{}] * 3


def test_a_hotel_is_not_said_to_be_priced_like_itself():
    values = {
        "events_since_touch": [0, NAN, NAN],
        "price_to_touched": [0, 0.5, 0.5],
        "is_last_touched": [1, 0, 0],
    } | {name: [0] * 3 for name in ("clickouts", "image_views", "info_views", "rating_views", "deal_views")}
    assert told(values, {"price_to_touched": [2, 0, 0]})[0] == {"attention": ("You looked at it last", 2)}


def test_a_second_copy_of_the_hotel_looked_at_is_not_said_to_be_passed_over():
    values = {"events_since_touch": [0, NAN, NAN], "is_last_touched": [1, 0, 0], "touched_hotels": [1] * 3}
    _, copy, other = told(values, {"is_last_touched": [2, 0, 0]}, ids=[7, 7, 8])
    assert (copy, other) == ({}, {"attention": ("You looked at other hotels, but not at this one", -1)})


def test_a_place_that_only_the_network_explains_is_said_to_have_no_single_cause():
    high, middle, low = told({}, {"price": [0, 0, 0]}, scores=[0.6, 0.3, 0.1])
    assert (high["other"][1], middle, low["other"][1]) == (0.69, {}, -1.1)


def test_a_goal_beyond_clicks_gives_a_reason():
    assert told({}, {"price": [0, 0]}, payoffs=np.log([2, 1]), goal="value") == [
        {"payoff": ("A click on it is worth more than the average here", 0.69)},
        {"payoff": ("A click on it is worth less than the average here", -0.69)},
    ]


def test_a_sites_columns_and_actions_are_a_cause_each_and_their_names_stay_text():
    name = "<b>{0}{}%s"
    kinds = {name: "number", "pool": "boolean", "board": "category", "until": "date"}
    kinds |= {"lat": "number", "lon": "number"}
    schema = Schema(
        columns=(
            *(Column(scope="fields", name=name, kind=kind) for name, kind in kinds.items()),
            Column(scope="context", name="nights", kind="number"),
        ),
        actions=(SchemaAction(code=99, name=name, about_hotel=True),),
    )
    label, action = f"fields.{name}", f"action.{name}"
    values = {label: [0.4, 2, NAN], f"{label}:rank": [0, 0.5, NAN], "fields.pool": [1, 0, 0]}
    values |= {
        "fields.board": [1, 2, 2],
        "fields.board:lift": [2, 1, 1],
        "fields.until:days_ahead": [9, 1, 2],
    }
    values |= {"fields.lat": [1, 2, 3], "fields.lon": [1, 2, 3], "km_to_middle": [0.5, 3, 4]}
    values |= {action: [1] * 3, f"{action}:on_hotel": [1, 0, 0]}

    def first_and_last(*features):
        first, _, last = told(values, dict.fromkeys(features, (1, 0, -1)), schema)
        return first, last

    assert first_and_last(label, f"{label}:rank") == (
        {label: (f"Its “{name}” is 0.4, lower than for 1 of the 2 others", 3)},
        {label: (f"Its “{name}” is not known", -3)},
    )
    assert first_and_last("fields.lat", "fields.lon", "km_to_middle")[0] == {
        "location": ("Only 0.5 km from the middle of these hotels", 4.5)
    }
    for feature, text in {
        "fields.pool": "Its “pool” is true",
        "fields.board": "Hotels with its “board” are clicked more readily",
        "fields.until:days_ahead": "Its “until” is later than for all the others",
        f"{action}:on_hotel": f"You chose “{name}” on it",
    }.items():
        assert list(first_and_last(feature)[0].values()) == [(text, 1.5)]
