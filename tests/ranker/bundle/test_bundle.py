import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from ranker.arrays import offsets
from ranker.bundle.blend import BLENDS, best_first
from ranker.bundle.bundle import load_bundle
from ranker.bundle.folder import PROBE_SCORES
from ranker.bundle.manifest import read_manifest, write_manifest
from ranker.errors import AhaError, BundleError
from ranker.events import MAX_HOTELS, Action
from ranker.lists import one_list
from tests.made_up import event, stored
from training.dataset.examples import examples_of

FILES = ["lightgbm.txt", "xgboost.ubj", "network.onnx", "probes/scores.npy", "manifest.json"]


@pytest.fixture
def copy(bundle, tmp_path):
    return shutil.copytree(bundle.folder, tmp_path / "copy")


def reseal(folder, **changes):
    write_manifest(folder, read_manifest(folder).model_copy(update=changes))


def test_a_copy_scores_as_the_original(bundle, copy, log):
    lists = examples_of(log).lists.take(slice(20))
    np.testing.assert_array_equal(load_bundle(copy, "cpu").score(lists).blend, bundle.score(lists).blend)


def test_each_lists_scores_are_chances_that_add_up_to_one(bundle, log):
    lists = examples_of(log).lists.take(slice(50))
    for own in bundle.score(lists)[:4]:
        np.testing.assert_allclose(np.add.reduceat(own, offsets(lists.lengths)[:-1]), 1)
        assert own.min() > 0 and own.std() > 0


def test_a_model_that_is_too_high_throughout_does_not_decide_the_blend():
    network, forest = np.array([-5, -5.5], np.float32), np.array([-9.5, -8.5])
    scores = BLENDS["softmax"](network, forest, forest, (1 / 3,) * 3, np.array([2]))
    assert scores[3] == pytest.approx([1 / (1 + np.exp(0.5)), 1 / (1 + np.exp(-0.5))])


def test_a_bundle_of_format_1_scores_as_it_did():
    """Version 0.1.0 trained it on simulated visitors, and loading holds it to the scores of its probes."""
    released = load_bundle(Path(__file__).parents[2] / "released" / "bundle", "cpu")
    assert (released.manifest.format, released.manifest.loss) == (1, "binary")
    assert np.load(released.folder / PROBE_SCORES).std() > 0.01


def test_lists_score_the_same_alone_and_together(bundle, log):
    lists = examples_of(log).lists.take(slice(300))
    alone = [np.array(bundle.score(lists.take(slice(i, i + 1)))[:4]) for i in range(300)]
    np.testing.assert_allclose(np.hstack(alone), bundle.score(lists)[:4], rtol=0, atol=1e-5)


def test_a_second_thread_changes_no_score(bundle, log):
    lists = examples_of(log).lists.take(slice(20))
    with ThreadPoolExecutor(1) as beside:
        np.testing.assert_array_equal(bundle.score(lists, beside), bundle.score(lists))


@pytest.mark.parametrize("price", [None, 0, 80, 3e38])
@pytest.mark.parametrize("length", [0, 1, 26, MAX_HOTELS])
def test_any_list_of_unknown_hotels_gets_probabilities(bundle, length, price):
    events = stored(event(i, Action.CLICKOUT, "new-0", 1e9, 999) for i in range(500))
    scores = bundle.score(one_list([f"new-{i}" for i in range(length)], [price] * length, **events))
    assert scores.blend.shape == (length,)
    assert ((scores.blend > 0) & (scores.blend <= 1)).all()
    assert not scores.known.any()


def test_ties_keep_the_order_given():
    scores = np.tile([0.1, 0.5], 30)
    assert best_first(scores).tolist() == [*range(1, 60, 2), *range(0, 60, 2)]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", ["truncated", "emptied", "altered", "missing"])
def test_a_damaged_file_is_refused_by_name(copy, name, damage):
    path = copy / name
    data = path.read_bytes()
    path.unlink()
    if damage != "missing":
        altered = data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]
        path.write_bytes({"truncated": data[: len(data) // 2], "emptied": b"", "altered": altered}[damage])
    with pytest.raises(BundleError, match=f"Bundle copy is damaged: {name}"):
        load_bundle(copy, "cpu")


def test_every_file_has_a_checksum(bundle):
    files = {
        path.relative_to(bundle.folder).as_posix() for path in bundle.folder.rglob("*") if path.is_file()
    }
    assert files == set(bundle.manifest.checksums)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"clock": "request"}, "manifest.json does not match"), ({"format": 99}, "format 99.*Upgrade aha")],
)
def test_an_edited_or_newer_manifest_is_refused(copy, change, cause):
    path = copy / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(BundleError, match=cause):
        load_bundle(copy, "cpu")


def test_an_unknown_feature_is_named(bundle, copy):
    reseal(copy, features=[*bundle.manifest.features[:-1], "moon_phase"])
    with pytest.raises(BundleError, match=r"moon_phase.*Upgrade aha"):
        load_bundle(copy, "cpu")


@pytest.mark.parametrize("error", [2e-4, np.nan])
@pytest.mark.parametrize(("row", "model"), list(enumerate(["network", "lightgbm", "xgboost", "blend"])))
def test_one_probe_that_is_off_refuses_the_bundle(copy, row, model, error):
    scores = np.load(copy / "probes/scores.npy")
    scores[row, -1] += error
    np.save(copy / "probes/scores.npy", scores)
    reseal(copy)
    with pytest.raises(BundleError, match=f"probes: the {model} scores"):
        load_bundle(copy, "cpu")


def test_the_probes_notice_features_that_mean_something_else(bundle, copy):
    reseal(copy, features=bundle.manifest.features[::-1])
    with pytest.raises(BundleError, match="does not reproduce its probes"):
        load_bundle(copy, "cpu")


@pytest.mark.parametrize("name", FILES[:-1])
def test_a_sealed_file_that_is_no_model_is_refused(copy, name):
    (copy / name).write_bytes(b"not a model")
    reseal(copy)
    with pytest.raises(BundleError):
        load_bundle(copy, "cpu")


def test_a_folder_that_is_not_there_is_named(tmp_path):
    with pytest.raises(BundleError, match="no bundle absent"):
        load_bundle(tmp_path / "absent")


def test_cuda_is_refused_where_auto_finds_none(bundle):
    if load_bundle(bundle.folder, "auto").device == "cuda":
        pytest.skip("this machine has CUDA")
    with pytest.raises(AhaError, match=r"could not load CUDA.*AHA_DEVICE"):
        load_bundle(bundle.folder, "cuda")


def test_a_bundle_holds_no_pickle(bundle):
    for path in filter(lambda path: path.is_file(), bundle.folder.rglob("*")):
        assert path.suffix in {".npy", ".txt", ".ubj", ".onnx", ".json", ".html"}
        if path.suffix == ".npy":
            assert not np.load(path, allow_pickle=False).dtype.hasobject


def test_a_pickled_table_is_refused(copy):
    np.save(min((copy / "tables").iterdir()), np.array([{}], object), allow_pickle=True)
    reseal(copy)
    with pytest.raises(BundleError, match="does not load"):
        load_bundle(copy, "cpu")


def test_scoring_imports_no_training_library(bundle):
    script = (
        "import pathlib, sys; from ranker.bundle.bundle import load_bundle; "
        "load_bundle(pathlib.Path(sys.argv[1]), 'cpu'); print(*sys.modules)"
    )
    modules = set(subprocess.check_output([sys.executable, "-c", script, bundle.folder], text=True).split())
    assert "onnxruntime" in modules
    assert not modules & {"torch", "lightgbm", "xgboost", "pandas", "pyarrow", "training", "app", "redis"}
