"""One real cluster of a head and two worker nodes, on which several runs are made and then examined."""

import json
import os
import signal
import subprocess
import sys

import pytest

from benchmarks.launch import cluster as rig
from ranker.bundle.bundle import load_bundle
from ranker.bundle.registry import current_bundle
from ranker.jit import cache_folder
from tests.made_up import random_rows, sets, write_csv

SMALL = sets("refit=false", "network.epochs=2", "lightgbm.rounds=60", "xgboost.rounds=60", "early_stopping=5")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cluster")


@pytest.fixture(scope="module")
def story(folder, simulated):
    pytest.importorskip("ray")
    if not rig.can_isolate():
        pytest.skip("this system does not let `unshare` make a network namespace")
    arguments = simulated, "--items", simulated / "item_metadata.csv", *SMALL
    assert rig.train(folder / "alone", *arguments).code == 0
    write_csv(folder / "few.csv", random_rows(5))
    (folder / "home").mkdir()
    told = subprocess.run(
        [*rig.ISOLATED, sys.executable, "-m", "tests.training.cluster.story", folder, *arguments],
        cwd=rig.ROOT,
        env={
            **os.environ,
            "HOME": str(folder / "home"),
            "NUMBA_CACHE_DIR": str(cache_folder()),
            "MPLCONFIGDIR": str(folder / "matplotlib"),
        },
        stdout=subprocess.PIPE,
        check=True,
        timeout=900,
    )
    story = json.loads(told.stdout)
    story |= {name: rig.Ran(*ran) for name, ran in story["runs"].items()}
    assert story["unbroken"].code == 0, story["unbroken"].said
    return story


def test_two_workers_build_the_features_of_one_machine(story, folder):
    alone = rig.kept_lists(folder / "alone")
    assert alone.total() > 1000
    assert rig.kept_lists(folder / "unbroken") == alone


def test_two_workers_train_the_same_kind_of_bundle_and_as_well(story, folder):
    assert story["unbroken"].said.count("on 2 of 2 workers") == 3
    alone, together = (rig.manifest_in(folder / name) for name in ("alone", "unbroken"))
    assert together.checksums.keys() == alone.checksums.keys()
    for name in (name for name in alone.checksums if name.startswith(("tables/", "sessions"))):
        assert together.checksums[name] == alone.checksums[name], name
    assert (together.settings, together.simulated) == (alone.settings, True)
    assert together.data | {"fingerprint": ""} == alone.data | {"fingerprint": ""}
    for ranker, mrr in alone.validation["mrr"].items():  # so few clicks are noisier than the benchmark's
        assert together.validation["mrr"][ranker] == pytest.approx(mrr, abs=0.03), ranker
    load_bundle(current_bundle(folder / "unbroken" / "models"), "cpu")


def test_killing_a_worker_and_then_the_driver_changes_nothing(story, folder):
    assert (folder / "broken" / "killed").exists()
    assert story["crashed"].code == -signal.SIGKILL, story["crashed"].said
    assert story["resumed"].code == 0, story["resumed"].said
    for stage in ("log/partitions", "validated/statistics", "validated/features"):
        assert f"Resuming: {stage}" in story["resumed"].said
    assert rig.manifest_in(folder / "broken") == rig.manifest_in(folder / "unbroken")
    assert not any((folder / "broken" / "models").glob(".*"))


def test_local_starts_a_ray_that_reads_the_log(story, folder):
    assert "Too few clicks to train on" in story["local"].said
    assert "Traceback" not in story["local"].said
    assert not any((folder / "local" / "models").iterdir())


def test_our_ray_listens_on_loopback_and_calls_nobody(story):
    assert story["addresses"]["otherwise"] == ["127.0.0.1"]
    assert set(story["addresses"]["xgboost"]) <= {"127.0.0.1", "0.0.0.0"}  # see rig.ISOLATED
    assert story["attempts_to_leave"] == 0
    assert [
        name for name in story["names"] if not name.endswith(".arpa")
    ] == []  # but what loopback is called


def test_our_ray_leaves_no_process_and_nothing_in_the_users_home(story, folder):
    assert story["started"] > 10
    assert story["left"] == []
    assert not [path for path in (folder / "home").rglob("*") if "ray" in path.name]
