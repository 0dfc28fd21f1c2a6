"""A list with a catalogue has the features that a bundle trained with those very hotels would give it."""

import numpy as np
import pytest

from ranker.catalogue.changes import BY_TIMESTAMP, FOREVER, ORIGINAL, merged
from ranker.catalogue.entries import entries_of, table_of
from ranker.catalogue.packing import NewerFormatError, packed, unpacked
from ranker.events import Action
from ranker.features import FEATURES, columns_of, compute, features_of
from ranker.features.site import category_keys
from ranker.ids import hash_hotel, hash_name
from ranker.lists import one_list
from ranker.schema import Column, Schema
from ranker.values import read_value
from tests.hotel_changes import change, deletion
from tests.made_up import click, event, log_of, random_rows, stored
from training.dataset.examples import examples_of
from training.dataset.hotels import hotels_of, with_catalogue, with_hotels
from training.dataset.vocabulary import build_vocabulary, count_ids
from training.logs.log import Hotels, Served
from training.settings import Recipe

NAMES = ["2 star", "4 star", "good rating", "pool", "spa", "wifi"]
SCHEMA = Schema(
    columns=(
        Column(scope="hotel", name="chain", kind="category"),
        Column(scope="hotel", name="km", kind="number"),
    )
)
COLUMNS = columns_of(features_of(SCHEMA), SCHEMA)
FILE = {
    "h0": (["4 star", "pool", "spa"], {"chain": "Ritz", "km": 2}),
    "h1": (["2 star", "good rating", "wifi"], {"chain": "Inn", "km": 7.5}),
    "h2": (["pool", "wifi"], {"km": 1}),
    "unchanging": (NAMES, {}),  # so that no property drops out of the vocabulary
}


def hotels_in(rows):
    ordered = [rows[hotel] for hotel in sorted(rows, key=hash_hotel)]
    places = [sorted(map(NAMES.index, names)) for names, _ in ordered]
    columns = {name: np.array([read_value(row.get(name)) for _, row in ordered]) for name in ("chain", "km")}
    starts, listed = np.cumsum([0, *map(len, places)]), np.concatenate(places).astype(np.int32)
    return Hotels(np.sort(list(map(hash_hotel, rows))), starts, listed, NAMES, (), columns)


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    return log_of(tmp_path_factory.mktemp("visits"), random_rows(30, hotels=8, users=5))


@pytest.fixture(scope="module")
def tables_with(visits):
    seen = count_ids(examples_of(visits))
    return lambda hotels: build_vocabulary(seen, hotels, Recipe(changes=["rare=1"]).settings(30), SCHEMA)


@pytest.fixture(scope="module")
def history():
    """Random changes, and the hotel file as it would stand after each."""
    rng, entries, files = np.random.default_rng(0), [], {ORIGINAL: FILE}
    for version in range(10, 200, 10):
        hotel, rows = f"h{rng.integers(10)}", dict(files[max(files)])
        if rng.random() < 0.25:
            rows.pop(hotel, None)
            entries.append(deletion(hotel, version))
        else:
            names = rng.choice(NAMES, rng.integers(4), replace=False).tolist()
            rows[hotel] = names, {"chain": ["Ritz", "Inn", None][rng.integers(3)], "km": rng.random()}
            entries.append(change(hotel, version, *map(str.title, names), **rows[hotel][1]))
        files[version] = rows
    return entries, files


def matrix(lists, tables):
    return compute(lists, tables, COLUMNS, "last-event").matrix


def test_each_list_sees_the_hotels_of_its_version(visits, tables_with, history):
    entries, files = history
    lists = examples_of(visits).lists._replace(
        catalogue=(table_of([]), *(table_of([one]) for one in entries[::-1]))
    )
    lists.contexts["catalogue"] = np.random.default_rng(0).choice(list(files), len(lists.contexts))
    alone = [
        (lists.take(slice(i, i + 1))._replace(catalogue=()), tables_with(hotels_in(files[version])))
        for i, version in enumerate(lists.contexts["catalogue"])
    ]
    tables = tables_with(hotels_in(FILE))
    for catalogue in (lists.catalogue, (merged(lists.catalogue),)):
        shown = lists._replace(catalogue=catalogue)
        np.testing.assert_array_equal(matrix(shown, tables), np.vstack([matrix(*one) for one in alone]))
        keys = np.hstack([category_keys(*one, 0) for one in alone])
        np.testing.assert_array_equal(category_keys(shown, tables, 0), keys)


def described(lists, tables, *names):
    return compute(lists, tables, columns_of(names, SCHEMA), "last-event").matrix.T.tolist()


def test_a_change_replaces_the_whole_row_and_a_deletion_leaves_nothing(tables_with):
    changes = table_of(
        [deletion("h0", 5), change("h1", 6, "4 STAR", "Unheard of"), change("new", 7, km="3,5")]
    )
    lists = one_list(["h0", "h1", "h2", "new"], [1] * 4).seeing((changes,))
    found = described(lists, tables_with(hotels_in(FILE)), "stars", "rating", "properties", "hotel.km")
    nan = np.nan
    np.testing.assert_array_equal(
        found, [[nan, 4, nan, nan], [nan, 0, 0, 0], [nan, 1, 2, nan], [nan, nan, 1, 3.5]]
    )


def test_hotels_that_were_touched_or_clicked_but_are_not_listed_change_too(tables_with):
    changes = table_of([change("seen", 5, "Pool", "WiFi", km=5), change("booked", 6, km=11)])
    history = stored([event(0, Action.IMAGE, "seen")], [click(-9, "booked")])
    lists = one_list(["h2"], [1], session=1, **history).seeing((changes,))
    names = "like_last_touched", "hotel.km:to_touched", "hotel.km:to_clicked"
    assert described(lists, tables_with(hotels_in(FILE)), *names) == [[1], [-4], [-10]]


def test_a_list_without_a_version_goes_by_its_timestamp(tables_with):
    changes = merged([table_of([change("h0", 1000 * at, km=at)]) for at in (100, 200)])
    for timestamp, km in ((99, 2), (100, 100), (199, 100), (500, 200)):
        lists = one_list(["h0"], [1], timestamp=timestamp)._replace(catalogue=(changes,))
        lists.contexts["catalogue"] = BY_TIMESTAMP
        assert described(lists, tables_with(hotels_in(FILE)), "hotel.km") == [[km]]


def test_a_callers_own_hotels_score_as_the_same_ones_in_the_catalogue(bundle):
    rows = {"new": (["4 star", "pool"], {}), "other": (["good rating"], {})}
    changes = table_of([change(hotel, 5, *names) for hotel, (names, _) in rows.items()])
    lists, columns = one_list(list(rows), [80, 90], filters=["Pool"]), columns_of(FEATURES)
    live = compute(lists.seeing((changes,)), bundle.tables, columns, "request").matrix
    offline = compute(lists, with_hotels(bundle.tables, hotels_in(rows)), columns, "request").matrix
    assert (
        live.tobytes()
        == offline.tobytes()
        != compute(lists, bundle.tables, columns, "request").matrix.tobytes()
    )


def test_a_second_retraining_still_knows_the_hotels_from_before_the_catalogue(visits, tables_with, history):
    entries, files = history
    changes, lists = merged([table_of([one]) for one in entries]), examples_of(visits).lists
    log = type(visits)(**{**vars(visits), "served": Served(lists, *[np.zeros(0, int)] * 3)})
    first = tables_with(with_catalogue(log, hotels_in(FILE), merged([table_of(entries[:9])]))[1])
    log, hotels = with_catalogue(log, hotels_of(first, SCHEMA), changes)
    second = tables_with(hotels)
    np.testing.assert_array_equal(
        matrix(lists, second), matrix(lists, tables_with(hotels_in(files[max(files)])))
    )
    log.served.lists.contexts["catalogue"] = ORIGINAL
    np.testing.assert_array_equal(
        matrix(log.served.lists, second), matrix(lists, tables_with(hotels_in(FILE)))
    )


def test_a_column_and_a_property_that_only_the_catalogue_has_reach_training(visits):
    _, hotels = with_catalogue(visits, hotels_in(FILE), table_of([change("h2", 5, "Sauna", Floors=3)]))
    assert hash_name("sauna") in hotels.hashes
    assert hotels.columns["floors"][hotels.ids == hash_hotel("h2")] == 3
    assert np.isnan(hotels.columns["floors"]).sum() == 3


def test_entries_survive_merging_and_packing(history):
    entries, _ = history
    changes, note = unpacked(
        np.concatenate(list(packed(merged([table_of([one]) for one in entries * 2]), [7])))
    )
    assert (list(entries_of(changes, range(len(changes)))), note) == (sorted(entries), [7])
    latest = merged([changes], FOREVER)
    assert list(entries_of(latest, range(len(latest)))) == sorted(
        {one.hotel: one for one in entries}.values()
    )


def test_a_newer_format_is_refused():
    newer = b"".join(packed(table_of([]))).replace(b'"format":1', b'"format":2')
    with pytest.raises(NewerFormatError):
        unpacked(np.frombuffer(newer, np.uint8))
