import os
import shutil
import signal
import time

import pytest

from benchmarks.launch import cluster as rig
from ranker.bundle.registry import versions
from tests.made_up import TINY, log_of, random_rows, sets, write_csv
from training.dataset.vocabulary import NO_HOTELS
from training.pipeline import fit
from training.pipeline import workspace as drafts
from training.pipeline.checkpoints import Checkpoints
from training.pipeline.train import train
from training.pipeline.workspace import draft_in
from training.settings import Recipe

REFIT = (*TINY, "refit=true")


def test_a_run_that_is_killed_twice_gives_the_bundle_of_an_unbroken_one(tmp_path):
    arguments = write_csv(tmp_path / "log.csv", random_rows(60)), *sets(*REFIT)
    folder = tmp_path / "broken"
    assert rig.train(folder, *arguments, crashes="validated/lightgbm").code == -signal.SIGKILL
    second = rig.train(folder, *arguments, crashes="refit/xgboost")
    assert second.code == -signal.SIGKILL
    assert "Resuming: validated/features" in second.said
    assert "Resuming: validated/lightgbm" not in second.said
    assert versions(folder / "models") == []
    kinds = {path.suffix for path in (folder / "models").rglob("*") if path.is_file()} - {""}
    assert kinds - {".npy", ".json", ".onnx", ".txt", ".ubj"} == set()

    last = rig.train(folder, *arguments)
    assert (last.code, last.said.count("Resuming: validated/")) == (0, 5)
    assert not any(stage in last.said for stage in ("Statistics", "Features"))
    for name, title in {"network": "Network,", "lightgbm": "LightGBM: "}.items():  # they ran beside XGBoost
        assert (f"Resuming: refit/{name}" in last.said) != (title in last.said)
    assert not any((folder / "models").glob(".*"))
    assert rig.train(tmp_path / "unbroken", *arguments).code == 0
    assert rig.manifest_in(folder) == rig.manifest_in(tmp_path / "unbroken")


@pytest.mark.parametrize("other", [None, "data", "hotels", "settings", "code"])
def test_only_the_same_run_resumes(tmp_path, monkeypatch, capsys, hotels, other):
    def interrupted(_):
        raise KeyboardInterrupt

    def run(rows, hotels, *changes):
        with pytest.raises(KeyboardInterrupt):
            train(log_of(tmp_path, rows), hotels, Recipe(changes=changes), tmp_path / "models")

    monkeypatch.setitem(fit.TRAINERS, "network", interrupted)
    rows = random_rows(60)
    run(rows, NO_HOTELS, "seed=0")
    if other == "data":
        rows[-1]["prices"] = "1|2|3|4|5"
    if other == "code":
        monkeypatch.setattr("training.pipeline.train.code_digest", lambda: "newer")
    run(rows, hotels if other == "hotels" else NO_HOTELS, f"seed={int(other == 'settings')}")
    assert ("Resuming" in capsys.readouterr().err) == (other is None)


def finish_a_stage(draft, text="made"):
    def work(folder):
        (folder / "file").write_text(text)
        return text

    return Checkpoints(draft.parent / drafts.CHECKPOINTS / "fit").run("stage", work)


def abandon(models, key):
    with pytest.raises(KeyboardInterrupt), draft_in(models, key) as draft:
        finish_a_stage(draft, key)
        raise KeyboardInterrupt
    return draft.parent


def test_two_runs_with_one_key_keep_apart(tmp_path):
    abandon(tmp_path, "a")
    with draft_in(tmp_path, "a") as first, draft_in(tmp_path, "a") as second:
        assert finish_a_stage(second, "second") == "second"
        assert finish_a_stage(first, "first") == "a"
    assert not any(tmp_path.iterdir())


def test_only_the_latest_abandoned_work_is_kept_and_only_for_a_week(tmp_path):
    oldest, latest = abandon(tmp_path, "a"), abandon(tmp_path, "b")
    os.utime(oldest, (0, latest.stat().st_mtime - 60))
    with draft_in(tmp_path):
        pass
    assert list(tmp_path.iterdir()) == [latest]
    lockless = shutil.copytree(latest, f"{latest}0", ignore=shutil.ignore_patterns("lock"))
    for work in (latest, lockless):
        os.utime(work, (0, time.time() - drafts.KEPT_SECONDS - 60))
    with draft_in(tmp_path):
        pass
    assert not any(tmp_path.iterdir())


def test_a_stage_whose_file_is_cut_short_is_made_again(tmp_path):
    next(abandon(tmp_path, "key").rglob("file")).write_text("k")
    with draft_in(tmp_path, "key") as draft:
        assert finish_a_stage(draft, "again") == "again"
