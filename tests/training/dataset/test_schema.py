import numpy as np
import pytest

from aha.recipes import changes_of
from ranker.errors import AhaError
from ranker.schema import column_id, label_of
from ranker.site import Site
from ranker.values import read_value
from training.dataset.sample import Sample
from training.dataset.schema import infer_schema
from training.dataset.vocabulary import NO_HOTELS
from training.settings import Recipe

LISTS, LENGTH = 400, 10
RNG = np.random.default_rng(0)
LABELS = RNG.integers(LENGTH, size=LISTS)
CLICKED = np.eye(LENGTH, dtype=bool)[LABELS].ravel()
HOTELS, PRICES = RNG.choice(RNG.integers(2**62, size=100), len(CLICKED)), RNG.uniform(30, 300, len(CLICKED))
NOISE, SOME = RNG.random(len(CLICKED)), RNG.random(len(CLICKED)) < 0.3


def schema_of(*changes, journaled=False, preset="default", scope="fields", **fields):
    values = np.array(
        [
            [read_value(one) for one in np.resize(np.array(cells, object), len(CLICKED))]
            for cells in fields.values()
        ]
    )
    names = {column_id(scope, name): label_of(scope, name) for name in fields}
    sample = Sample(
        columns=np.array(list(names)),
        actions=np.zeros((0, 2), np.int64),
        lengths=np.full(LISTS, LENGTH),
        journaled=np.full(LISTS, journaled),
        sessions=RNG.integers(2**62, size=LISTS),
        labels=LABELS,
        booked=SOME[CLICKED],
        hotels=HOTELS,
        prices=PRICES.astype(np.float32),
        values=values.T,
        clicked=CLICKED,
    )
    return infer_schema(sample, NO_HOTELS, names, Recipe(preset, changes).settings(LISTS))


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([1, 2.5, None], "number"),
        ([*range(200), "unknown"], "number"),
        ([0, 1, None], "boolean"),
        (["true", False, 1], "boolean"),
        ([True, None, None], "boolean"),
        (["2027-03-01", "2027-03-02", None], "date"),
        (["bb", "none", "hb"], "category"),
        ([*[1, 2, 3] * 100, "4+"], "category"),
    ],
)
def test_a_columns_kind_is_recognised(cells, kind):
    assert [column.kind for column in schema_of(column=cells).columns] == [kind]


def test_numbers_are_ids_where_the_site_says_so():
    schema = schema_of("categories=*_ID", site_id=[1, 2, 3], rooms=[1, 2, 3])
    assert {column.name: column.kind for column in schema.columns} == {
        "site_id": "category",
        "rooms": "number",
    }


@pytest.mark.parametrize(
    ("entry", "name"),
    [
        ("Room [id]", "room [id]"),
        ("Room [*]", "room [id]"),
        ('room, "id"', 'room, "id"'),
        ("Room ID", "room_id"),
    ],
)
def test_a_category_is_named_as_any_other_column_is(entry, name):
    changes = changes_of(Site(learn={"categories": [entry]}), (), {})
    schema = schema_of(*changes, **{name: [1, 2, 3], "room": [1, 2, 3]})
    assert {column.name: column.kind for column in schema.columns} == {name: "category", "room": "number"}


def test_a_column_that_is_left_out_is_named_with_the_reason():
    schema = schema_of(
        text=[f"a {n}" for n in NOISE], name=[f"Hotel {n}" for n in HOTELS], currency=["EUR"], blank=[None]
    )
    assert not schema.columns
    for name, reason in {
        "text": "free text",
        "name": "free text",
        "currency": "never varies",
        "blank": "empty",
    }.items():
        assert reason in schema.left_out[f"fields.{name}"]


def test_the_paper_has_no_columns():
    assert not schema_of(preset="paper", km=NOISE).columns


LEAKS = {
    "clicked": CLICKED,
    "noisy_copy": CLICKED ^ (NOISE < 0.02),
    "not_clicked": ~CLICKED,
    "booked": CLICKED & SOME,
    "revenue": np.where(CLICKED & SOME, 100 * NOISE, np.nan),
    "seconds_on_page": CLICKED * (1 + NOISE),
    "skip_reason": np.where(CLICKED, np.nan, NOISE),
    "status": np.where(CLICKED & SOME, "sold", np.where(SOME, "seen", "shown")),
    "blurred": CLICKED + NOISE * 1.2,
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_column_that_gives_the_outcome_away_is_refused_by_name(name):
    with pytest.raises(AhaError, match=f"given away: `{name}` tells which hotels were clicked. "):
        schema_of(km=NOISE, **{name: LEAKS[name]})


SEARCH_LEAKS = {
    "place_clicked": (LABELS + 1, "clicked"),
    "price_clicked": (PRICES[CLICKED], "clicked"),
    "converted": (SOME[CLICKED], "booked"),
    "paid": (np.where(SOME, PRICES * 3, np.nan)[CLICKED], "booked"),
}


@pytest.mark.parametrize("name", SEARCH_LEAKS)
def test_a_column_of_the_search_can_give_it_away_too(name):
    values, outcome = SEARCH_LEAKS[name]
    columns = {name: values.repeat(LENGTH), "nights": RNG.integers(1, 4, LISTS).repeat(LENGTH)}
    with pytest.raises(AhaError, match=f"given away: `{name}` tells which hotels were {outcome}. "):
        schema_of(scope="context", **columns)


def test_a_strong_column_is_no_leak():
    strong = 2.5 * CLICKED + RNG.normal(size=len(CLICKED))
    assert len(schema_of(score=strong, promoted=CLICKED | (NOISE < 0.05)).columns) == 2


def test_what_rank_was_sent_is_no_leak():
    assert schema_of(journaled=True, just_opened=CLICKED).columns
