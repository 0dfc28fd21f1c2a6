from collections import defaultdict
from math import log1p

import numpy as np
import pytest

from ranker.events import Action
from ranker.features import columns_of, compute
from ranker.ids import hash_id
from ranker.lists import one_list
from tests.made_up import log_of, random_rows, row
from training.dataset import statistics
from training.dataset.attention import Bias
from training.dataset.examples import examples_of
from training.dataset.vocabulary import NO_HOTELS, build_vocabulary, count_ids
from training.settings import Recipe


@pytest.mark.parametrize(("without", "bias"), [(None, 0), (0, 0.7), (3, 1)])
def test_the_statistics_are_plain_counts_over_the_other_folds(tmp_path, monkeypatch, without, bias):
    monkeypatch.setattr(statistics, "BATCH", 7)
    rows = random_rows(120, hotels=15)
    examples = examples_of(log_of(tmp_path, rows))
    folds = examples.folds(statistics.FOLDS, 0)
    fold_of = dict(zip(examples.owners.tolist(), folds.tolist(), strict=True))
    vocabulary = build_vocabulary(count_ids(examples), NO_HOTELS, Recipe().settings(len(examples)))
    tables = statistics.Statistics(vocabulary, examples, folds, Bias(plain=bias)).tables(without)

    seen, lookers = defaultdict(list), defaultdict(set)
    for own in (own for own in rows if fold_of[hash_id(own["user_id"])] != without):
        if not own["impressions"]:
            lookers[own["reference"]].add(own["session_id"])
            continue
        prices = list(map(int, own["prices"].split("|")))
        for position, (hotel, price) in enumerate(zip(own["impressions"].split("|"), prices, strict=True)):
            cheaper = sum(other < price for other in prices)
            for key in ("all", hotel, own["city"], position, f"rank {cheaper}", (hotel, own["platform"])):
                seen[key].append((hotel == own["reference"], position, log1p(price)))
    clicked, places, log_prices = ({key: np.array(own)[:, i] for key, own in seen.items()} for i in range(3))
    shown, clicks = len(clicked["all"]), clicked["all"].sum()

    def rate(key, times=None):
        return (clicked[key].sum() * (shown + 1) / (clicks + 1) + 50) / ((times or len(clicked[key])) + 50)

    hotels = ["h3", "h14", "h0", "h7", "h9"]
    attention = np.arange(1, 6.0) ** -bias / np.mean(np.arange(1, 6.0) ** -bias)
    noticed = {hotel: attention[places[hotel].astype(int)].sum() for hotel in hotels}

    def credited(key):
        return (clicked[key] / attention[places[key].astype(int)]).sum()

    expected = {
        "position_click_rate": [rate(position) for position in range(5)],
        "price_rank_click_rate": [rate(f"rank {4 - position}") for position in range(5)],
        "hotel_click_rate": [rate(hotel, noticed[hotel]) for hotel in hotels],
        "city_click_rate": [rate("Oslo")] * 5,
        "lift": [(clicked[hotel].sum() + 3) / (noticed[hotel] / 5 + 3) for hotel in hotels],
        "usual_position": [places[hotel].mean() for hotel in hotels],
        "exposure": [1e6 * noticed[hotel] / (shown + 1) for hotel in hotels],
        "touch_rate": [len(lookers[hotel]) / (noticed[hotel] + 20) for hotel in hotels],
        "platform_popularity": [1e6 * credited((hotel, "BR")) / (clicks + 1) for hotel in hotels],
        "price_to_usual": [log1p(4 - i) - log_prices[hotel].mean() for i, hotel in enumerate(hotels)],
    }
    lists = one_list(hotels, [4, 3, 2, 1, 0], platform="BR", city="Oslo")
    matrix = compute(lists, tables, columns_of(expected), "request").matrix
    for column, (name, values) in zip(matrix.T, expected.items(), strict=True):
        np.testing.assert_allclose(column, values, 1e-5, err_msg=name)


def test_a_city_with_one_price_is_binned_against_all_prices(tmp_path):
    """Rounding must not pass for a spread."""
    rows = random_rows(120)
    for price in (50, 77, 99, 120, 333):
        rows += [
            row(f"{price}-{i}", 0, Action.CLICKOUT, "A", "ABC", [price] * 3, city=price) for i in range(9)
        ]
    examples = examples_of(log_of(tmp_path, rows))
    vocabulary = build_vocabulary(count_ids(examples), NO_HOTELS, Recipe().settings(len(examples)))
    tables = statistics.Statistics(vocabulary, examples, examples.folds(statistics.FOLDS, 0), Bias()).tables()

    def bins(city):
        lists = one_list("ABC", [90, 130, 200], city=city)
        return compute(lists, tables, columns_of(["city_price_bin"]), "request").matrix.ravel().tolist()

    assert [bins(city) for city in ("50", "77", "99", "120", "333")] == [bins("Atlantis")] * 5


def test_folds_are_even_and_keep_a_user_together(log):
    examples = examples_of(log)
    pairs = np.unique(np.c_[log.users[log.clickouts["event"]], examples.folds(5, 0)], axis=0)
    assert len(pairs) == len(np.unique(pairs[:, 0]))
    assert np.ptp(np.bincount(pairs[:, 1])) <= 1
