import pandas as pd
import pytest

import aha
from ranker.errors import AhaError
from tests.made_up import random_rows
from training.pipeline import folds


def test_folds_take_a_models_settings_and_hotels_unless_others_are_given(models, hotels, monkeypatch):
    def refuse(_log, _examples, hotels, recipe, _draft):
        settings = recipe.settings(100)
        raise AhaError(f"{settings.lightgbm.rounds}, {settings.xgboost.rounds}, {len(hotels.ids) > 1}")

    monkeypatch.setattr(folds, "build", refuse)
    log = pd.DataFrame(random_rows(100))
    with pytest.raises(AhaError, match="120, 7, True"):
        aha.evaluate(models, log, folds=2, xgboost={"rounds": 7})
    with pytest.raises(AhaError, match="120, 120, False"):
        aha.evaluate(models, log, folds=2, items=pd.DataFrame({"item_id": ["h1"]}))


def test_the_features_of_a_table_of_hotels_shown_keep_its_ids_and_its_clicks(models):
    shown = [
        {"search_id": search, "item_id": hotel, "position": 9 - i, "price": 50 + i, "clicked": hotel == click}
        for search, click in (("first", "b"), ("second", "c"), ("no click", None))
        for i, hotel in enumerate("abc")
    ]
    model = aha.load(models, device="cpu")
    table = aha.features(model, pd.DataFrame(shown)).sort_values(["search_id", "position"])
    assert table.search_id.tolist() == ["first"] * 3 + ["second"] * 3
    assert (table.item_id.tolist(), table.price.tolist()) == (list("cba") * 2, [52, 51, 50] * 2)
    assert table.item_id[table.clicked].tolist() == ["b", "c"]
    ranking = dict(model.rank(list("cba"), [52, 51, 50]))
    assert table.score.tolist() == pytest.approx([ranking[hotel] for hotel in table.item_id], abs=1e-6)


def test_a_submission_is_written_from_a_frame_and_scored_against_one(models, tmp_path):
    truth = pd.DataFrame(random_rows(20)).drop(columns="user_id").groupby("session_id").tail(1)
    assert aha.predict(models, truth.assign(reference=None), tmp_path / "out.csv") == 20
    score = aha.score(tmp_path / "out.csv", truth)
    assert score == (pytest.approx(aha.evaluate(models, truth).mrr["blend"]), 20, 0)
