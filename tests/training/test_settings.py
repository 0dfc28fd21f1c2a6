import functools
import operator

import pytest

from ranker.errors import AhaError
from training.settings import Recipe, declared

OTHER_VALUES = {
    "categories": ("site_id,*_code", ["site_id", "*_code"]),
    "goal": ("value", "value"),
    "loss": ("binary", "binary"),
    "moments": ("click", "click"),
    "clock": ("request", "request"),
    "features": ("paper", "paper"),
    "validation": ("random", "random"),
    "without": ("user, price", ["user", "price"]),
    "network.dense": ("5,3", [5, 3]),
    "network.device": ("cpu", "cpu"),
}


def test_the_paper_preset_has_the_papers_values_at_any_size():
    settings = Recipe("paper").settings(1_500_000)
    assert settings == Recipe("paper").settings(100)
    assert (settings.clock, settings.early_stopping) == ("request", 500)
    assert (settings.validation, settings.validation_sessions) == ("random", 50_000)
    assert (settings.refit, settings.monotone, settings.forest_rows) == (False, False, 0)
    forest = operator.attrgetter("rate", "leaves", "rounds")
    assert (forest(settings.lightgbm), forest(settings.xgboost)) == ((0.01, 302, 50_000), (0.02, 350, 50_000))
    network = operator.attrgetter("embedding", "dense", "rate", "batch", "epochs")(settings.network)
    assert network == (128, [256, 128], 0.001, 1024, 1)
    assert {feature.group for feature in settings.chosen_features()} == {"list", "session", "aggregates"}


@pytest.mark.parametrize("clicks", [50, 500, 20_000, 2_000_000, 10**9])
def test_the_default_stays_within_what_serving_is_sized_for(clicks):
    settings = Recipe().settings(clicks)
    assert (settings.clock, settings.validation, settings.features) == ("last-event", "latest", "all")
    assert all(own.rounds <= 2000 and own.leaves <= 64 for own in (settings.lightgbm, settings.xgboost))


@pytest.mark.parametrize(("name", "description"), list(declared()))
def test_set_changes_each_setting_and_no_other(name, description):
    expected = Recipe().settings(1000).model_dump()
    *section, field = name.split(".")
    holder = functools.reduce(operator.getitem, section, expected)
    old = holder[field]
    if name in OTHER_VALUES:
        text, new = OTHER_VALUES[name]
    else:
        new = {bool: not old, int: old + 2, float: 0.123}[type(old)]
        text = str(new).lower()
    holder[field] = new
    assert new != old
    assert Recipe(changes=[f"{name}={text}"]).settings(1000).model_dump() == expected
    assert description


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("lightgbm.rounds", "name=value"),
        ("lightgbm.round=5", "Did you mean.*lightgbm.rounds"),
        ("lightgbm=5", "no such setting"),
        ("=5", "no such setting"),
        ("lightgbm.rounds=many", "lightgbm.rounds=many.*integer"),
        ("xgboost.leaves=1", "xgboost.leaves=1.*2"),
        ("network.rate=nan", "network.rate=nan"),
        ("network.embedding=7", "network.embedding=7.*multiple of 2"),
        ("network.dense=8,0", "network.dense=0.*greater than 0"),
        ("clock=wall", "clock=wall.*last-event"),
        ("without=weather", "without=weather.*attention"),
        ("without=list,session,aggregates", "leaves no feature"),
    ],
)
def test_a_bad_setting_is_named_before_any_log_is_read(change, cause):
    with pytest.raises(AhaError, match=cause):
        Recipe("paper", [change])
