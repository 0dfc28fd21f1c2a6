import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from ranker.bundle import registry
from ranker.disk import DiskFullError
from ranker.errors import BundleError
from tests.disks import fill, small_disk


@pytest.fixture
def folder(tmp_path):
    for name in ("b", "a", "c", ".unfinished"):
        (tmp_path / name).mkdir()
        (tmp_path / name / registry.MANIFEST).write_text("{}")
    return tmp_path


def walk_back(folder):
    visited = []
    while earlier := registry.way_back(folder):
        registry.return_to(folder, earlier[0])
        visited.append(registry.current_version(folder))
    return visited


def test_a_version_is_a_finished_bundle_in_the_folder(folder):
    assert registry.versions(folder) == ["a", "b", "c"]
    assert registry.bundle_path(folder, "a") == folder / "a"
    for version in ("", ".", ".unfinished", "d", f"../{folder.name}/a", str(folder / "a")):
        with pytest.raises(BundleError, match="has no bundle"):
            registry.bundle_path(folder, version)


def test_no_folder_and_no_current_bundle_are_told_apart(folder):
    with pytest.raises(BundleError, match="no folder"):
        registry.current_bundle(folder / "missing")
    with pytest.raises(BundleError, match="is current"):
        registry.current_bundle(folder)


def test_rollbacks_walk_back_through_the_promotions(folder):
    for version in "abbacc":
        registry.set_current(folder, version)
    assert walk_back(folder) == ["a", "b", "a", "rule"]


def test_rollbacks_take_in_versions_written_by_hand_and_skip_deleted_ones(folder):
    (folder / "current").write_text("a\n")
    registry.set_current(folder, "b")
    registry.set_current(folder, "c")
    (folder / "current").write_text("mistyped\n")
    shutil.rmtree(folder / "b")
    assert walk_back(folder) == ["c", "a", "rule"]


@pytest.mark.parametrize("stored", ["{", "[]", '{"format": 2, "versions": []}'])
def test_an_unreadable_history_changes_nothing(folder, stored):
    registry.set_current(folder, "a")
    (folder / registry.HISTORY).write_text(stored)
    with pytest.raises(BundleError, match="damaged or in a newer format"):
        registry.set_current(folder, "b")
    assert registry.current_version(folder) == "a"


def test_pruning_spares_the_newest_the_current_the_staged_the_way_back_and_the_named(folder):
    back, current, staged, *others = (f"2027010{day}-120000-0000" for day in range(1, 8))
    for name in (back, current, staged, *others):
        shutil.copytree(folder / "a", folder / name)
    for name in (others[0], back, current):
        registry.set_current(folder, name)
    registry.set_candidate(folder, staged)
    assert registry.prune(folder, 9) == []
    assert registry.prune(folder, 2) == others[:2]
    assert registry.prune(folder, 0) == others[2:]
    left = sorted(path.name for path in folder.iterdir() if path.is_dir())
    assert left == [".unfinished", back, current, staged, "a", "b", "c"]


def test_the_live_version_outlasts_a_missing_current_file(folder):
    assert registry.live_version(folder) is None
    for name in "ab":
        registry.set_current(folder, name)
    (folder / registry.CURRENT).unlink()
    assert registry.live_version(folder) == "b"


@pytest.mark.parametrize("name", [registry.RULE, registry.GIVEN])
def test_no_bundle_may_pass_for_a_ranking_without_one(folder, name):
    (folder / "a").rename(folder / name)
    with pytest.raises(BundleError, match="Rename"):
        registry.bundle_path(folder, name)


def bundles(folder, count):
    names = [f"bundle-{number}" for number in range(count)]
    for name in names:
        (folder / name).mkdir()
        (folder / name / registry.MANIFEST).touch()
    return names


def test_promotions_at_once_all_enter_the_history_and_the_last_is_current(tmp_path):
    names = bundles(tmp_path, 16)
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda name: registry.promote(tmp_path, name), names))
    history = json.loads((tmp_path / registry.HISTORY).read_text())["versions"]
    assert (sorted(history), history[-1]) == (sorted([*names, "rule"]), registry.current_version(tmp_path))
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("change", [registry.promote, registry.set_current])
def test_of_those_tested_against_one_version_only_one_replaces_it(tmp_path, change):
    names, live = bundles(tmp_path, 16), registry.RULE
    for rivals in (names[:8], names[8:]):
        with ThreadPoolExecutor(8) as pool:
            done = list(pool.map(change, [tmp_path] * 8, rivals, [live] * 8))
        [live] = [name for name, won in zip(rivals, done, strict=True) if won]
        assert registry.current_version(tmp_path) == live


def test_a_rollback_does_not_undo_a_promotion_that_it_has_not_seen(folder):
    for name in "abc":
        registry.promote(folder, name)
    assert not registry.return_to(folder, "a", replacing="b")
    assert registry.current_version(folder) == "c"


@pytest.mark.parametrize("inodes", [False, True])
def test_a_full_disk_stops_a_promotion_whole_but_no_rollback(tmp_path, inodes):
    with small_disk(tmp_path / "models") as models:
        *earlier, last = bundles(models, 3)
        for name in earlier:
            registry.set_current(models, name)
        fill(models, inodes)
        with pytest.raises(DiskFullError, match=f"{models}. Free some space"):
            registry.promote(models, last)
        assert walk_back(models) == [earlier[0], "rule"]
