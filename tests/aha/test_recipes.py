import pytest

from aha import AhaError
from aha.recipes import changes_of
from ranker.site import NO_SITE, Learn, Site
from training.settings import Recipe


def test_keywords_nested_or_not_become_settings_and_win_over_the_rest():
    keywords = {"refit": False, "network": {"dense": [8, 4]}, "lightgbm__rounds": 7, "xgboost.rate": 0.5}
    site = Site(learn=Learn(categories=("site_id", "chain")))
    changes = changes_of(site, ["seed=1", "lightgbm.rounds=3"], keywords | {"rare": None, "without": []})
    settings = Recipe(changes=changes).settings(1000)
    assert (settings.seed, settings.refit, settings.network.dense) == (1, False, [8, 4])
    assert (settings.lightgbm.rounds, settings.xgboost.rate, settings.rare) == (7, 0.5, 20)
    assert settings.categories == ["site_id", "chain"]


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [({"lightgbm": {"round": 5}}, r"^lightgbm.round=5: .*lightgbm.rounds"), ({"seed": -1}, "^seed=-1: ")],
)
def test_a_wrong_keyword_is_named_as_one(keywords, cause):
    with pytest.raises(AhaError, match=cause):
        changes_of(NO_SITE, (), keywords)
