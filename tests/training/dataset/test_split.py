import numpy as np
import pytest

from tests.made_up import START, log_of, random_rows
from tests.training.jobs import split_of
from training.dataset.examples import examples_of
from training.settings import Recipe


@pytest.fixture
def examples(tmp_path):
    return examples_of(log_of(tmp_path, random_rows(100)))


def sessions_of(examples):
    """`random_rows` starts one every ten minutes."""
    return (examples.lists.contexts["timestamp"] // 1000 - START) // 600


@pytest.mark.parametrize(("changes", "count"), [([], 20), (["validation_sessions=3"], 3)])
def test_the_default_validates_on_the_latest_sessions(examples, changes, count):
    parts = split_of(examples, Recipe(changes=changes).settings(len(examples)))
    assert set(sessions_of(parts.validation)) == set(range(100 - count, 100))
    assert set(sessions_of(parts.training)) == set(range(100 - count))
    assert len(parts.training) + len(parts.validation) == len(examples)


def test_the_paper_validates_on_the_last_clickout_of_a_random_fifth(examples):
    parts = split_of(examples, Recipe("paper").settings(len(examples)))
    chosen = sessions_of(parts.validation)
    assert len(chosen) == len(set(chosen)) == 20
    assert chosen.min() < 50 < chosen.max()
    for session, clickout in zip(chosen, parts.validation.clickouts, strict=True):
        assert clickout == examples.clickouts[sessions_of(examples) == session].max()
    assert sorted([*parts.training.clickouts, *parts.validation.clickouts]) == list(range(len(examples)))
    assert not np.isin(sessions_of(parts.counted), chosen).any()
