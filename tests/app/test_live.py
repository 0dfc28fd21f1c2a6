import gc
import json
import shutil
import weakref

import pytest

from app.live import LiveBundles
from app.metrics import Board, Metrics
from app.settings import Settings
from ranker.bundle import registry
from ranker.bundle.bundle import load_bundle
from ranker.errors import BundleError


def start(shelf, last_served=""):
    return LiveBundles(Settings(models=shelf, device="cpu"), Metrics(Board(1), 0), last_served)


def refusals(capfd):
    entries = map(json.loads, capfd.readouterr().out.splitlines())
    return [entry["cause"] for entry in entries if entry["message"] == "bundle refused"]


def test_a_promotion_frees_the_old_bundle_without_waiting_for_a_collection(shelf):
    live = start(shelf)
    old = weakref.ref(live.current.bundle)
    registry.set_current(shelf, "b")
    gc.disable()
    try:
        live.refresh()
        assert (live.current.bundle.version, old()) == ("b", None)
    finally:
        gc.enable()


def test_a_broken_bundle_is_refused_once_and_taken_when_mended(shelf, capfd):
    live = start(shelf)
    table = next((shelf / "b" / "tables").iterdir())
    whole = table.read_bytes()
    table.write_bytes(whole[:-1])
    registry.set_current(shelf, "b")
    for _ in range(3):
        live.refresh()
    [cause] = refusals(capfd)
    assert table.name in cause
    assert live.current.bundle.version == "a"
    table.write_bytes(whole)
    live.refresh()
    assert live.current.bundle.version == "b"


@pytest.mark.parametrize("written", [b"missing", b"../models/b", b"\xff\0", b"x" * 5000])
def test_current_must_name_a_bundle_in_the_folder(shelf, capfd, written):
    live = start(shelf)
    (shelf / "current").write_bytes(written)
    live.refresh()
    live.refresh()
    assert (live.current.bundle.version, len(refusals(capfd))) == ("a", 1)


def test_a_bundle_that_changes_while_it_loads_is_refused(shelf, capfd, monkeypatch):
    def load_then_overwrite(path, device):
        bundle = load_bundle(path, device)
        (path / "lightgbm.txt").write_text("")
        return bundle

    live = start(shelf)
    monkeypatch.setattr("app.live.load_bundle", load_then_overwrite)
    registry.set_current(shelf, "b")
    live.refresh()
    assert live.current.bundle.version == "a"
    assert "changed while it was loading" in refusals(capfd)[0]


def test_the_bundle_outlives_its_folder(shelf):
    live = start(shelf)
    shutil.rmtree(shelf)
    live.refresh()
    assert live.current.bundle.version == "a"


def test_a_start_on_a_broken_bundle_takes_the_last_good_one(shelf, capfd):
    registry.set_current(shelf, "b")
    (shelf / "current").write_text("broken")
    live = start(shelf)
    live.refresh()
    assert (live.current.bundle.version, len(refusals(capfd))) == ("b", 1)
    assert start(shelf, last_served="c").current.bundle.version == "c"
    (shelf / registry.HISTORY).unlink()
    with pytest.raises(BundleError, match=r"lightgbm\.txt"):
        start(shelf)


def test_a_start_on_a_broken_first_bundle_from_training_is_refused(models, tmp_path):
    shutil.copytree(models, tmp_path / "models")
    (registry.current_bundle(tmp_path / "models") / "lightgbm.txt").write_text("")
    with pytest.raises(BundleError, match=r"lightgbm\.txt"):
        start(tmp_path / "models")


def test_a_candidate_is_checked_followed_shared_on_promotion_and_dropped(shelf, capfd):
    registry.set_candidate(shelf, "broken")
    live = start(shelf)
    live.refresh()
    assert (live.current.bundle.version, live.candidate, len(refusals(capfd))) == ("a", None, 1)
    for version in ("b", "broken"):
        registry.set_candidate(shelf, version)
        live.refresh()
        assert live.candidate.bundle.version == "b"
    candidate = live.candidate
    registry.set_current(shelf, "b")
    registry.set_candidate(shelf, None)
    live.refresh()
    assert live.current is candidate
    assert live.candidate is None


def test_a_broken_first_bundle_leaves_the_rule_to_a_worker_and_its_replacement(shelf, capfd):
    for name in (registry.CURRENT, registry.HISTORY):
        (shelf / name).unlink()
    live = start(shelf)
    registry.set_current(shelf, "broken")
    live.refresh()
    assert (live.current, start(shelf, last_served="rule").current, len(refusals(capfd))) == (None, None, 2)


def test_a_rollback_to_the_rule_is_followed_but_a_missing_file_is_not(shelf):
    for name in (registry.CURRENT, registry.HISTORY):
        (shelf / name).unlink()
    registry.promote(shelf, "a")
    live = start(shelf)
    (shelf / registry.CURRENT).unlink()
    live.refresh()
    assert live.current.bundle.version == "a"
    registry.return_to(shelf, registry.RULE)
    live.refresh()
    assert (live.current, start(shelf, last_served="a").current) == (None, None)
    registry.promote(shelf, "b")
    live.refresh()
    assert live.current.bundle.version == "b"
