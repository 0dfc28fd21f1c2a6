"""Tables small enough to count by eye."""

import numpy as np
import pytest

from ranker.events import Action
from ranker.features import FEATURES, columns_of, compute
from ranker.lists import one_list
from tests.made_up import log_of, milliseconds, row, stored, write_csv
from training.dataset.attention import Bias
from training.dataset.examples import examples_of
from training.dataset.statistics import Statistics
from training.dataset.vocabulary import build_vocabulary, count_ids
from training.logs import read_hotels
from training.settings import Recipe

HOTELS = {
    "A": "4 Star|Satisfactory Rating|Good Rating|Pool|WiFi",
    "B": "2 Star|WiFi",
    "C": "3 Star|Excellent Rating|Pool",
    "E": "Pool|WiFi",
}
PAST = [
    row("1", 0, Action.IMAGE, "A"),
    row("1", 1, Action.INFO, "A"),
    row("1", 2, Action.CLICKOUT, "A", "ABC", [99, 49, 199], platform="DE", city="Rome", device="mobile"),
    row("2", 0, Action.IMAGE, "A"),
    row("2", 1, Action.IMAGE, "B"),
    row("2", 2, Action.CLICKOUT, "B", "AB", [99, 49], platform="US", city="Rome", device="mobile"),
    row("3", 0, Action.CLICKOUT, "A", "BA", [49, 399], platform="UK", city="Rome", device="mobile"),
    row("4", 0, Action.CLICKOUT, "A", "A", [99], platform="DE", city="Oslo", device="desktop"),
]


@pytest.fixture(scope="session")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    described = [{"item_id": hotel, "properties": properties} for hotel, properties in HOTELS.items()]
    hotels = read_hotels(write_csv(folder / "hotels.csv", described))
    examples = examples_of(log_of(folder, PAST))
    vocabulary = build_vocabulary(count_ids(examples), hotels, Recipe(changes=["rare=1"]).settings(4))
    return Statistics(vocabulary, examples, np.arange(4), Bias()).tables()


@pytest.fixture(scope="session")
def features(tables):
    """Every feature of one list, by name. `at` is the request's timestamp, if it gives one."""

    def by_name(hotels="ABC", prices=None, events=(), clicks=(), at=None, clock="last-event", **context):
        lists = one_list(
            list(hotels),
            [100] * len(hotels) if prices is None else prices,
            session=1,
            timestamp=None if at is None else milliseconds(at),
            **stored(events, clicks),
            **context,
        )
        matrix = compute(lists, tables, columns_of(FEATURES), clock).matrix
        return dict(zip(FEATURES, matrix.T, strict=True))

    return by_name
