"""`/hotels` and `aha hotels load` on a real service, from a change to its scores and on to retraining."""

import gzip
import shutil
from types import SimpleNamespace

import httpx
import numpy as np
import pytest

import aha as api
from aha.evaluation import _read_for
from ranker.bundle import registry
from ranker.ids import hash_hotel, hash_name
from ranker.requests.errors import InvalidRequestError
from ranker.requests.hotels import HotelReader
from ranker.requests.limits import MAX_HOTEL_BATCH, MAX_PROPERTIES
from ranker.schema import NO_SCHEMA
from ranker.site import Site
from tests.made_up import TINY, aha, random_rows, write_csv
from tests.service import running_service, wait_for
from training.dataset.examples import examples_of
from training.dataset.hotels import hotels_of, with_journals_catalogue
from training.logs import read_journal

LISTED = ["h0", "h1", "h2", "h3", "new"]
PRICES = [80, 95, 120, 60, 99]
FILE = [
    {
        "prop_id": f"h{i}",
        "amenities": f"{1 + i % 5} Star|{['Pool', 'Spa'][i % 2]}",
        "km": i / 4,
        "chain": "AB"[i % 2],
    }
    for i in range(40)
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    terms, models, journal = folder / "site.toml", folder / "models", folder / "journal"
    terms.write_text('[columns]\nitem_id = "prop_id"\nproperties = "amenities"\n')
    log, items = write_csv(folder / "log.csv", random_rows(300)), write_csv(folder / "hotels.csv", FILE)
    model = api.train(log, items=items, models=models, site=terms, changes=TINY)
    registry.set_current(models, model.bundle.version)
    env = {"AHA_JOURNAL": journal, "AHA_SITE": terms, "AHA_API_KEYS": "key", "AHA_READ_TIMEOUT_MS": 10_000}
    with (
        running_service(models, env | {"AHA_WRITE_TIMEOUT_MS": 10_000}) as service,
        httpx.Client(base_url=service.url, headers={"authorization": "Bearer key"}, timeout=60) as client,
    ):
        yield SimpleNamespace(
            client=client, url=service.url, model=model, models=models, journal=journal, terms=terms
        )


def scores(site, **more):
    answer = site.client.post(
        "/rank", json={"session_id": "s", "impressions": LISTED, "prices": PRICES, **more}
    )
    return {item["item_id"]: item["score"] for item in answer.json()["items"]}


def changed(site, method, path, body=None):
    """The scores once this is served."""
    before = scores(site)
    assert site.client.request(method, path, json=body).is_success
    wait_for(lambda: scores(site) != before, "the scores to change", 10)
    return scores(site)


def load(site, path):
    return aha("hotels", "load", path, "--url", site.url, "--key", "key", "--site", site.terms)


def test_a_loaded_file_scores_as_it_does_offline_and_through_a_promotion(site, tmp_path):
    rows = [
        {"prop_id": "new", "amenities": "5 STAR|Pool", "km": "0,5", "chain": "A", "opened": "1 Mar 1921"},
        {"prop_id": "h1", "amenities": "", "km": "NULL", "chain": "C", "big": 2**60, "pets": "yes"},
        {"prop_id": "new", "amenities": "Spa", "opened": "2027-03-01T10:00:00Z", "text": "long " * 200},
    ]
    items, before = write_csv(tmp_path / "items.csv", rows), scores(site)
    ran = load(site, items)
    assert ran.out == "Loaded 2 hotels.\n" and "left out hotel.text" in ran.err, ran
    offline = dict(api.load(site.models, items=items, site=site.terms).rank(LISTED, PRICES))
    assert offline != before == dict(site.model.rank(LISTED, PRICES))
    wait_for(lambda: scores(site) == offline, "the offline scores", 60)
    assert site.client.get("/hotels/h1").json() == {
        "item_id": "h1", "properties": [], "chain": "C", "big": str(2**60), "pets": True
    }  # fmt: skip
    assert site.client.get("/hotels/new").json()["opened"] == "2027-03-01T10:00:00+00:00"

    shutil.copytree(site.model.bundle.folder, site.models / "next")
    registry.set_current(site.models, "next")
    wait_for(lambda: site.client.get("/model").json()["version"] == "next")
    assert scores(site) == offline


def test_a_hotel_is_put_read_and_deleted(site):
    assert site.client.get("/hotels/h2").status_code == 404  # only the bundle knows it
    known = scores(site)
    changed(site, "DELETE", "/hotels/h2")
    assert site.client.get("/hotels/h2").status_code == 404
    assert changed(site, "PUT", "/hotels/%20h2", FILE[2]) == known
    assert site.client.delete("/hotels/h2?dry_run=true").status_code == 204
    assert site.client.get("/hotels/h2").json() == {
        "item_id": "h2", "properties": ["3 Star", "Pool"], "km": 0.5, "chain": "A"
    }  # fmt: skip


def test_the_rows_of_one_hotel_join_as_in_a_file(site):
    rows = b'[{"Item ID": 7.0, "properties": "{Pool,Spa}", "km": 1}, {"prop_id": "7", "amenities": ["Bar", null], "KM": null}]'  # noqa: E501
    assert site.client.post("/hotels", content=gzip.compress(rows)).json() == {"accepted": 1}
    wanted = {"item_id": "7", "properties": ["Pool", "Spa", "Bar"], "km": 1}
    assert site.client.get("/hotels/7").json() == wanted


def test_json_lines_and_a_byte_order_mark_are_read_as_on_events(site):
    lines = '\ufeff{"item_id": "l1"}\r\n{"item_id": "l2", "km": 2}\r\n'
    assert site.client.post("/hotels", content=lines).json() == {"accepted": 2}
    assert site.client.put("/hotels/l1", content='\ufeff{"km": 1}').is_success
    assert [site.client.get(f"/hotels/{hotel}").json()["km"] for hotel in ("l1", "l2")] == [1, 2]


@pytest.mark.parametrize(
    ("row", "place"),
    [
        ({"km": 1}, "item_id"),
        ({"item_id": "NULL"}, "item_id"),
        ({"item_id": "unknown"}, "item_id"),
        ({"item_id": "x", "Km": "far"}, "Km"),
        ({"item_id": "x", "km": True}, "km"),
        ({"item_id": "x", "K M": 1}, "K M"),
        ({"item_id": "x", "km": 1, "KM": 2}, "KM"),
        ({"item_id": "x", "size": "1,250"}, "size"),
        ({"item_id": "x", "size": [1]}, "size"),
        ({"item_id": "x", "session_id": "s"}, "session_id"),
        ({"item_id": "x", "properties": [["Pool"]]}, "properties"),
        ({"item_id": "x", "properties": ["p" * 513]}, "properties"),
        ({"item_id": "x", "properties": ["Pool"] * (MAX_PROPERTIES + 1)}, "properties"),
    ],
)
def test_one_bad_row_refuses_them_all(site, row, place):
    answer = site.client.post("/hotels", json=[{"item_id": "good"}, row])
    assert (answer.status_code, answer.json()["detail"][0]["loc"]) == (422, ["body", 1, place])
    assert site.client.get("/hotels/good").status_code == 404


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("PUT", "/hotels/a", b'{"item_id": "b"}', 422),
        ("PUT", "/hotels/a", b'{"km": "far"}', 422),
        ("PUT", "/hotels/a", b'{"km": 1e999}', 422),
        ("PUT", "/hotels/a", b"[", 422),
        ("PUT", "/hotels/null", b"{}", 422),
        ("PUT", "/hotels/%ff", b"{}", 422),
        ("POST", "/hotels", b"[" + b'{"item_id": "a"},' * MAX_HOTEL_BATCH + b'{"item_id": "a"}]', 422),
        ("POST", "/hotels", b" " * 2**21, 413),
        ("POST", "/hotels?dry_run=true", b'[{"item_id": "a"}]', 200),
        ("PUT", "/hotels/a?dry_run=true", b"{}", 200),
        ("POST", "/hotels", b"[]", 200),
    ],
    ids=lambda value: str(value)[:24],
)
def test_requests_that_store_nothing(site, method, path, body, status):
    assert site.client.request(method, path, content=body).status_code == status
    assert site.client.get("/hotels/a").status_code == 404


def test_every_route_needs_the_key(site):
    for method, path in (("POST", ""), ("PUT", "/a"), ("GET", "/a"), ("DELETE", "/a")):
        assert httpx.request(method, f"{site.url}/hotels{path}").status_code == 401


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ({"prop_id": "z", "km": "far"}, "should be a number"),
        ({"prop_id": "z", "km": "1,250"}, "line 52"),
        ({"prop_id": "", "amenities": "Spa"}, "line 52"),
        ({"prop_id": "z" * 300}, "256"),
        ({"prop_id": "z", "amenities": "p" * 600}, "512"),
    ],
)
def test_a_file_with_one_bad_row_loads_nothing(site, tmp_path, monkeypatch, last, cause):
    monkeypatch.setattr("aha.catalogue.PART", 1)
    rows = [{"prop_id": f"f{i}", "amenities": "Pool|Spa", "km": i} for i in range(50)]
    ran = load(site, write_csv(tmp_path / "items.csv", [*rows, last]))
    assert ran.failed and cause in ran.err and "Only" not in ran.err, ran


def test_retraining_sees_each_list_as_it_was_served_and_learns_a_new_column(site):
    served = {}
    for step in range(3):
        changed(
            site,
            "POST",
            "/hotels",
            [{"item_id": h, "km": (step + 1) * (i + 1) / 2, "floors": i} for i, h in enumerate(LISTED)],
        )
        served[step] = scores(site, session_id=f"then-{step}", timestamp=1_000_000_000 + step)
        click = {"session_id": f"then-{step}", "action_type": "clickout item", "reference": "new"}
        site.client.post("/events", json=click | {"timestamp": 1_000_000_001 + step}).raise_for_status()
    changed(site, "PUT", "/hotels/new", {"km": 500, "floors": 9})

    bundle = site.model.bundle

    def read():
        hotels = hotels_of(bundle.tables, bundle.schema)
        log, hotels = with_journals_catalogue(read_journal(site.journal), hotels, [site.journal])
        return 9 in hotels.columns.get("floors", ()) and log

    lists = examples_of(wait_for(read, "the journal's catalogue", 10)).lists
    for step, index in enumerate(np.argsort(lists.contexts["timestamp"])):
        blend = bundle.score(lists.take(slice(index, index + 1))).blend
        assert dict(zip(LISTED, blend.tolist(), strict=True)) == served[step]
    judged = examples_of(_read_for(site.model, site.journal)).lists  # as `aha evaluate` reads it
    np.testing.assert_array_equal(bundle.score(judged).blend, bundle.score(lists).blend)


def test_retraining_needs_no_hotel_file(site, tmp_path):
    rows = [{"item_id": f"h{i}", "properties": ["Sauna"], "floors": i} for i in range(4, 40)]
    site.client.post("/hotels", json=rows).raise_for_status()
    clicks = [row for row in random_rows(540, seed=1) if row["impressions"]]
    for number, row in enumerate(clicks):
        visit = {"session_id": f"later-{number}", "timestamp": row["timestamp"]}
        site.client.post("/rank", json=visit | {name: row[name] for name in ("impressions", "prices")})
        site.client.post("/events", json=visit | {name: row[name] for name in ("action_type", "reference")})
    models = shutil.copytree(site.models, tmp_path / "models")
    ran = aha("retrain", "--journal", site.journal, "--models", models)
    [version] = set(registry.versions(models)) - set(registry.versions(site.models))
    bundle = api.load(models, version).bundle
    hotels = hotels_of(bundle.tables, bundle.schema)
    assert hotels.columns["floors"][hotels.ids == hash_hotel("h39")] == 39, ran
    assert hash_name("Sauna") in bundle.tables.property_ids


def test_a_sites_own_name_for_a_coordinate_is_stored_as_ours():
    reader = HotelReader(Site(columns={"lat": "Breite"}), NO_SCHEMA)
    assert reader.one("a", b'{"breite": 1.5}').text == b'{"properties":[],"lat":1.5}'
    with pytest.raises(InvalidRequestError, match="twice"):
        reader.one("a", b'{"breite": 1.5, "lat": 2}')
