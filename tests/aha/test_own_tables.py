"""A site's own tables as DataFrames, under names that are not ours."""

import numpy as np
import pandas as pd
import pytest

import aha
from aha.arguments import site_of
from aha.inputs import load_hotels, load_log, load_with_hotels
from ranker.ids import hash_id
from ranker.values import read_value
from tests.made_up import TINY
from tests.training.logs.tables import random_tables, told, without
from training.dataset.examples import examples_of
from training.dataset.vocabulary import NO_HOTELS

SITE = {
    "columns": {"lat": "geo_lat", "lon": "geo_lng"},
    "learn": {"context": ["nights"], "fields": ["km", "board"]},
    "actions": {"wishlist": "hotel"},
}
ROWS, EVENTS = random_tables(150)
SEARCHES = pd.DataFrame(without(ROWS, "clicked", "booked", "value"))
LOG = [SEARCHES, pd.DataFrame(EVENTS)]
STEPS = np.arange(40)
HOTELS = pd.DataFrame({"item_id": [f"h{i}" for i in STEPS], "geo_lat": STEPS / 99, "geo_lng": STEPS % 7 / 99})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return aha.train(LOG, HOTELS, tmp_path_factory.mktemp("models"), site=SITE, changes=TINY)


def test_a_model_reads_the_columns_and_actions_that_it_learnt_without_a_site_file(model):
    named = aha.features(model, LOG)
    assert named["fields.km"].notna().all() and named["action.wishlist"].any()
    pd.testing.assert_frame_equal(aha.features(model.path, LOG), named)
    assert aha.features(model.path, [SEARCHES.drop(columns="km"), LOG[1]])["fields.km"].isna().all()


def test_searches_without_outcomes_are_scored_as_requests_are(model, tmp_path):
    table = aha.features(model, SEARCHES.sample(frac=1, random_state=0))
    assert len(table) == len(SEARCHES) and table["clicked"].isna().all()
    assert aha.predict(model, SEARCHES, tmp_path / "out.csv") == SEARCHES["search_id"].nunique()
    submitted = pd.read_csv(tmp_path / "out.csv")["item_recommendations"].tolist()
    for search in ("q0", "q1", "q5"):  # a first one, and later ones of its session and of its user
        rows, scored = SEARCHES[SEARCHES["search_id"] == search], table[table["search_id"] == search]
        asked = rows.iloc[0][["session_id", "user_id", "timestamp", "city"]]
        context, fields = rows.iloc[0][["nights"]], rows[["km", "board"]]
        ranking = model.rank(rows["item_id"], rows["price"], context=context, fields=fields, **asked)
        assert dict(ranking) == pytest.approx(dict(zip(scored["item_id"], scored["score"], strict=True)))
        assert " ".join(dict(ranking)) in submitted


def test_coordinates_may_have_any_name_in_a_file_and_in_a_request(model):
    def scores(moved):
        look = {"action_type": "interaction item image", "reference": "h1"}
        return moved.rank(["h1", "h2"], [80, 90], events=[look], timestamp=1.7e9)

    assert "km_to_touched" in model.bundle.manifest.features
    theirs, ours = {"item_id": "h2", "geo_lat": 5, "geo_lng": 6}, {"item_id": "h2", "lat": 5, "lon": 6}
    meant = scores(model.with_items([ours]))
    assert scores(model.with_items([theirs])) == scores(model.with_items(pd.DataFrame([theirs]))) == meant
    assert meant != scores(model.with_items([{"item_id": "h2"}]))


def test_a_site_file_is_drafted_from_frames_and_says_what_it_did_not_find(tmp_path):
    frames = [SEARCHES.rename(columns={"price": "Preis"}), LOG[1], HOTELS]
    draft = aha.draft_site(frames, tmp_path / "site.toml")
    assert site_of(draft.path).columns == SITE["columns"]
    missed = [line for line in draft.path.read_text().splitlines() if "not found" in line]
    assert missed == ['# price = ""  # not found: the price shown']


def test_a_fault_in_a_site_given_as_a_dict_is_named():
    with pytest.raises(aha.AhaError, match=r"^`site`: learn\.field: there is no such key"):
        site_of({"learn": {"field": ["km"]}})


def test_what_is_not_used_is_named(capsys):
    load_with_hotels(LOG, NO_HOTELS, site_of({"learn": {"fields": ["km"], "categories": ["KM", "kn"]}}))
    said = capsys.readouterr().err
    assert "unknown actions: 'wishlist'." in said
    assert "absent columns: platform, device, session_id (1 of 2 files)\n" in said
    assert "matches these categories: kn\n" in said


def test_a_late_booking_needs_only_its_user():
    click = next(event for event in EVENTS if event["action_type"] == "clickout item")
    user = next(row["user_id"] for row in ROWS if row["search_id"] == click["search_id"])
    late = told(None, 86_400, "booking", click["item_id"], user_id=user, value=7)
    log = load_log([SEARCHES, pd.DataFrame([click, late])])
    assert examples_of(log).booked["value"].tolist() == [7]
    assert len(set(log.sessions) - {hash_id(user)}) == 2


def test_a_name_may_be_a_mere_sign():
    site = site_of({"columns": {"position": "#"}, "learn": {"fields": ["%"]}})
    log = load_log([SEARCHES.rename(columns={"position": "#", "km": "%"}), LOG[1]], site)
    assert "fields.%" in log.names.values()


def test_a_period_is_its_text_and_a_duration_is_no_number(model):
    hotels = HOTELS.assign(opened=pd.Period("2020-03"), transfer=pd.Timedelta(minutes=5))
    columns = load_hotels(hotels).columns
    assert columns["opened"][0] == read_value("2020-03") and "transfer" not in columns
    with pytest.raises(aha.AhaError, match="km holds duration"):
        load_log([SEARCHES.assign(km=pd.Timedelta(minutes=5)), LOG[1]], site_of(SITE))
    with pytest.raises(aha.AhaError, match=r"fields\.km: timedelta"):
        model.rank(["h1"], [80], fields={"km": np.array([5], "timedelta64[ns]")})
