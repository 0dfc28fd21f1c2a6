import numpy as np
import pytest

from ranker.features import columns_of, compute
from ranker.features.catalogue import FEATURES
from ranker.lists import one_list
from ranker.tables import TALLY
from tests.journals import visits, write
from training.dataset.attention import Bias
from training.dataset.examples import examples_of
from training.dataset.newcomers import share_to_add, with_newcomers
from training.dataset.statistics import FOLDS, Statistics, folds_of
from training.dataset.vocabulary import build_vocabulary, count_ids
from training.logs import read_log
from training.logs.log import Hotels
from training.settings import Recipe


def test_each_hotel_has_in_one_fold_every_feature_of_a_hotel_that_was_never_listed(tmp_path):
    lines = visits(300, lambda _, rng: rng.integers(8))
    write(tmp_path, *(line | {"platform": "DE"} for line in lines))
    examples = examples_of(read_log([tmp_path])).labelled()
    no_hotels = Hotels(np.zeros(0, np.int64), np.zeros(1, np.int64), np.zeros(0, np.int32), [])
    vocabulary = build_vocabulary(count_ids(examples), no_hotels, Recipe().settings(300))
    tables = Statistics(vocabulary, examples, folds_of(examples, 0), Bias()).tables()
    folds = [with_newcomers(tables, fold, 1 / FOLDS, 0) for fold in range(FOLDS)]

    def features(hotel, known):
        lists = one_list([hotel], [80], platform="DE", timestamp=1)
        return compute(lists, known, columns_of(list(FEATURES)), "last-event").matrix.tobytes()

    for hotel in (f"h{i}" for i in range(40)):
        assert features(hotel, tables) != features("never listed", tables)
        assert sum(features(hotel, fold) == features("never listed", tables) for fold in folds) == 1
        assert sum(features(hotel, fold) == features(hotel, tables) for fold in folds) == FOLDS - 1


@pytest.mark.parametrize(("hardly_known", "added"), [(0, 0.2), (15, 0.05), (60, 0)])
def test_only_what_the_log_lacks_is_added(hardly_known, added):
    tallies = np.zeros(2, TALLY)
    tallies["shown"], tallies["expected"] = (hardly_known, 100 - hardly_known), (0.5, 4)
    assert share_to_add(tallies, 0.2) == pytest.approx(added)
