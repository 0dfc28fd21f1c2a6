"""Features of a site's own columns and actions, on a list small enough to work out by eye."""

import math

import numpy as np
import pytest

from ranker.events import Action, event_fields, site_code
from ranker.features import FEATURES, columns_of, compute, features_of
from ranker.features.site import category_keys
from ranker.ids import hash_hotel
from ranker.lists import one_list, read_sent
from ranker.schema import Column, Schema, SchemaAction
from ranker.tables import TALLY, empty_tables, with_schema
from ranker.values import read_value
from tests.made_up import click, event, milliseconds, stored
from training.dataset.examples import examples_of

nan = math.nan
KINDS = {
    "context": {"nights": "number", "member": "boolean", "check_in": "date", "channel": "category"},
    "fields": {"km": "number", "board": "category"},
    "hotel": {"lat": "number", "lon": "number", "score": "number"},
}
SCHEMA = Schema(
    columns=[
        Column(scope=scope, name=name, kind=kind) for scope in KINDS for name, kind in KINDS[scope].items()
    ],
    actions=[
        SchemaAction(code=Action.BOOKING, name="booking", about_hotel=True),
        SchemaAction(code=site_code("wish"), name="wish", about_hotel=True),
        SchemaAction(code=site_code("map"), name="map", about_hotel=False),
    ],
)
HOTELS = {"A": (0, 179.99, 7), "B": (0, -179.99, 9), "C": (0.01, 179.99, None), "X": (0, 179.98, 5)}
CONTEXT = {"nights": 2, "member": True, "check_in": "2023-11-24", "channel": 7}
FIELDS = {"km": [1, 3, None], "board": ["bb", "none", "BB"]}
KM = 1.112  # in a hundredth of a degree


@pytest.fixture(scope="module")
def site_tables():
    ids, blank = sorted(HOTELS, key=hash_hotel), empty_tables()
    per_hotel = ("hotels", "properties", "hotel_tallies", "touches")
    tables = with_schema(blank, SCHEMA)._replace(
        hotel_ids=np.array([hash_hotel(hotel) for hotel in ids]),
        hotel_values=np.array([[*map(read_value, HOTELS[hotel])] for hotel in ids] + [[nan] * 3]),
        **{name: getattr(blank, name).repeat(len(ids) + 1, axis=0) for name in per_hotel},
    )
    lists = one_list("ABC", [1] * 3, sent=read_sent(CONTEXT, FIELDS, 3))
    keys = np.array([category_keys(lists, tables, column)[0] for column in (3, 5)])  # 7, and "bb"
    tallies = np.zeros(3, TALLY)
    tallies["clicks"][:2], tallies["expected"][:2] = 9, 3
    return tables._replace(
        category_ids=np.sort(keys), category_codes=np.array([4, 4, 0]), category_tallies=tallies
    )


def computed(tables, context=CONTEXT, fields=FIELDS, events=(), clicks=()):
    sent = read_sent(context, fields, 3)
    lists = one_list(
        "ABC", [100] * 3, session=1, timestamp=milliseconds(50_000), sent=sent, **stored(events, clicks)
    )
    names = list(features_of(SCHEMA))
    features = compute(lists, tables, columns_of(names, SCHEMA), "last-event")
    return dict(zip(names, features.matrix.T.tolist(), strict=True)) | {"history": features.history[0, :, 1]}


def deed(second, action, reference, **more):
    return event_fields(action, reference, milliseconds(second), None, 0, [], [], **more)


EVENTS = [
    event(0, Action.CLICKOUT, "A"),
    deed(1, Action.BOOKING, "A", value=40),
    deed(2, Action.SITE_HOTEL, "X", name="wish"),
    deed(3, Action.SITE_OTHER, "B", name="map"),
    deed(4, Action.SITE_HOTEL, "B", name="wish"),
]
EXPECTED = {
    "context.nights": [2] * 3,
    "context.member": [1] * 3,
    "context.check_in:days_ahead": [9] * 3,  # the request is at noon on the 15th
    "context.check_in:weekday": [4] * 3,
    "context.channel": [4] * 3,
    "fields.km": [1, 3, nan],
    "fields.km:rank": [0, 0.5, nan],
    "fields.km:to_list": [-1, 1, nan],
    "fields.km:to_touched": [-1, 1, nan],  # X is not listed, so has none
    "fields.km:to_clicked": [0, 2, nan],
    "fields.board": [4, 0, 4],
    "fields.board:lift": [2, 1, 2],
    "fields.board:in_list": [2 / 3, 1 / 3, 2 / 3],
    "fields.board:in_touched": [0.5, 0.5, 0.5],
    "fields.board:in_clicked": [1, 0, 1],
    "hotel.score": [7, 9, nan],
    "hotel.score:to_touched": [0, 2, nan],
    "hotel.score:to_clicked": [1, 3, nan],  # A in this session, and X in an earlier one
    "km_to_last_touched": [2 * KM, 0, math.hypot(2, 1) * KM],
    "km_to_touched": [KM, 2 * KM, KM],
    "km_to_clicked": [KM, 2 * KM, KM],
    "km_to_middle": [math.hypot(2, 1) * KM / 3, math.hypot(4, 1) * KM / 3, math.hypot(2, 2) * KM / 3],
    "action.booking": [1] * 3,
    "action.booking:on_hotel": [1, 0, 0],
    "action.wish": [2] * 3,
    "action.wish:on_hotel": [0, 1, 0],
    "action.map": [1] * 3,
    "is_last_touched": [0, 1, 0],
    "price_to_clicked": [nan] * 3,  # a booking's value is no price
    "position_to_clicked": [nan] * 3,  # and an action's code no position
}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_worked_list(site_tables, name):
    clicks = [click(-5000, "X"), click(0, "B", session=1)]  # this session's own are read from its events
    values = computed(site_tables, events=EVENTS, clicks=clicks)
    assert values[name] == pytest.approx(EXPECTED[name], abs=1e-3, nan_ok=True)


def test_the_network_knows_the_schemas_actions_and_takes_a_new_one_for_a_like_one(site_tables):
    new = [deed(5, Action.SITE_HOTEL, "A", name="share"), deed(6, Action.SITE_OTHER, "", name="chat")]
    history = computed(site_tables, events=EVENTS + new)["history"]
    assert history[:8].tolist() == [Action.CLICKOUT, 11, 12, 13, 12, Action.INFO, Action.POI, 0]


def test_columns_are_matched_by_name_and_one_not_sent_or_of_another_kind_is_missing(site_tables):
    values = computed(
        site_tables, {"other": 1, "MEMBER": 0, "check_in": 5}, {"board": FIELDS["board"], "km": "abc"}
    )
    assert values["context.member"] == [0] * 3
    assert values["fields.board"] == [4, 0, 4]
    for name in (
        "context.nights",
        "context.channel",
        "context.check_in:weekday",
        "fields.km",
        "fields.km:rank",
    ):
        assert np.isnan(values[name]).all()


def test_exactly_the_features_declared_as_ordered_depend_on_the_order(log, bundle):
    lists = examples_of(log).lists
    shuffled, rng = np.arange(len(lists.impressions)), np.random.default_rng(0)
    for context in lists.contexts:
        rng.shuffle(shuffled[context["hotels_start"] : context["hotels_stop"]])
    other = lists._replace(impressions=lists.impressions[shuffled], prices=lists.prices[shuffled])
    before, after = (
        compute(one, bundle.tables, columns_of(FEATURES), "last-event").matrix for one in (lists, other)
    )
    same = np.isclose(before[shuffled], after, rtol=0, atol=0, equal_nan=True).all(axis=0)
    assert dict(zip(FEATURES, ~same, strict=True)) == {name: one.ordered for name, one in FEATURES.items()}
