import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import aha
from aha.errors import TRAIN_EXTRA
from tests.made_up import START

HOTELS, PRICES = ["101", "102", "103"], [80, None, 120]
LOOK = {"action_type": "interaction item image", "reference": "103"}


@pytest.fixture(scope="module")
def model(models):
    return aha.load(str(models), device="cpu")


def test_a_ranking_is_a_list_of_named_tuples_best_first(model):
    ranking = model.rank(HOTELS, PRICES, events=[LOOK])
    assert [item.item_id for item in ranking] == sorted(HOTELS, key=dict(ranking).get, reverse=True)
    assert json.loads(json.dumps(ranking)) == [list(item) for item in ranking]
    assert dict(ranking)["103"] > dict(model.rank(HOTELS, PRICES))["103"]
    assert model.rank([], []) == []


def test_it_takes_the_types_of_numpy_and_pandas(model):
    expected = model.rank(HOTELS, PRICES, events=[LOOK | {"timestamp": START}], timestamp=START + 5)
    events = pd.DataFrame(
        [LOOK | {"timestamp": pd.Timestamp(START, unit="s"), "step": pd.NA, "prices": np.nan}]
    )
    for hotels, prices, now in (
        (
            np.array([101, 102, 103]),
            np.array([80, np.nan, 120], np.float32),
            np.datetime64(10**9 * (START + 5), "ns"),
        ),
        (pd.Series(HOTELS), pd.Series(PRICES, dtype="Int64"), datetime.fromtimestamp(START + 5, UTC)),
        (range(101, 104), (Decimal("80.00"), None, "120"), np.int64(START + 5)),
    ):
        assert model.rank(hotels, prices, events=events, timestamp=now) == expected
    row, context = events.iloc[0], pd.Series({"nights": 2})
    assert model.rank(HOTELS, PRICES, events=[row], context=context, timestamp=START + 5) == expected


def test_clickouts_of_other_sessions_count_only_as_the_same_users(model):
    click = {"action_type": "clickout item", "reference": "102", "session_id": "earlier"}
    alone = model.rank(HOTELS, PRICES)
    visit = {"session_id": "now", "user_id": "u"}
    assert model.rank(HOTELS, PRICES, events=[click], **visit) != alone
    assert model.rank(HOTELS, PRICES, events=[click | {"user_id": "stranger"}], **visit) == alone
    assert model.rank(HOTELS, PRICES, events=[click, LOOK], user_id="u") == model.rank(
        HOTELS, PRICES, events=[click, LOOK], **visit
    )
    assert model.rank(HOTELS, PRICES, events=[LOOK | {"session_id": "the only one"}])[0].item_id == "103"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"prices": [1]}, "prices: .*1 prices for 3 impressions"),
        ({"prices": [1, 2, float("inf")]}, "prices.2: "),
        ({"impressions": [object()] * 3}, "impressions: object is no type"),
        ({"events": [LOOK, {"action_type": "wink"}]}, "events.1.action_type: "),
        ({"events": LOOK}, "list of dicts"),
        ({"events": [LOOK | {"session_id": name} for name in "ab"]}, "several sessions"),
        ({"events": [LOOK | {"session_id": "a"}], "session_id": "b"}, "Give a `user_id`"),
        ({"fields": {"km": [1]}}, "fields.km: "),
        ({"limit": 0}, "limit: "),
        ({"filters": ["Pool"]}, "no filters.* current_filters"),
    ],
)
def test_what_the_caller_can_fix_is_named(model, arguments, cause):
    with pytest.raises(aha.AhaError, match=cause):
        model.rank(**{"impressions": HOTELS, "prices": PRICES} | arguments)


def test_a_callers_text_stays_text_in_a_table(model):
    ranking = model.rank(["<b>[red]:smile:", "2"], [80, 95], explain=True)
    assert "&lt;b&gt;[red]:smile:</td>" in ranking._repr_html_()
    assert "<b>[red]:smile:" in str(ranking)
    assert ranking[0].reasons[0].text in str(ranking)


def test_a_model_is_loaded_by_its_folder_its_version_or_its_role(model, tmp_path, monkeypatch):
    models = shutil.copytree(model.path.parent, tmp_path / "models")
    shutil.copytree(model.path, models / "next")
    with pytest.raises(aha.AhaError, match="is the candidate"):
        aha.load(models, "candidate")
    folder = aha.ModelsFolder(models)
    folder.stage("next")
    assert {
        aha.load(*where).version for where in [(models / "next",), (models, "next"), (models, "candidate")]
    } == {"next"}
    assert [listed.validation.mrr for listed in folder.list()] == [model.validation.mrr] * 2
    assert "candidate</td>" in folder._repr_html_()
    monkeypatch.setenv("HOME", str(tmp_path))
    assert aha.load("~/models").is_current
    for arguments, cause in (
        ({"models": "~/absent"}, "no folder"),
        ({"site": []}, "`site` is of type list"),
        ({"device": "gpu"}, "cuda"),
    ):
        with pytest.raises(aha.AhaError, match=cause):
            aha.load(**{"models": models} | arguments)


def test_it_ranks_on_a_plain_install_in_a_project_with_its_own_app_and_training(model, tmp_path):
    for name in ("app", "training"):
        (tmp_path / f"{name}.py").write_text("MINE = True\n")
    (tmp_path / "main.py").write_text(f"""
import json, sys
sys.modules.update(dict.fromkeys({sorted(TRAIN_EXTRA - {"scipy"})}))  # Treelite needs SciPy
import aha
assert not {{"numpy", "pydantic", "rich"}} & set(sys.modules)
model = aha.load({str(model.path.parent)!r}, items=[{{"item_id": "unlisted"}}], device="cpu")
ranking = model.rank({HOTELS}, {PRICES}, events=[{LOOK}], explain=True)
str(model), str(ranking), model.validation.mrr
assert not {{"app", "training"}} & set(sys.modules)
print(json.dumps({{item.item_id: item.score for item in ranking}}))
for needs_training in (lambda: aha.simulate("data"), model.validation.__str__):
    try:
        needs_training()
    except aha.AhaError as error:
        print(error)
""")
    ran = subprocess.run([sys.executable, "main.py"], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    scores, refusal, of_printing = ran.stdout.splitlines()
    assert json.loads(scores) == dict(model.rank(HOTELS, PRICES, events=[LOOK]))
    assert of_printing == refusal
    assert refusal.startswith(f"{tmp_path / 'training.py'} hides")
