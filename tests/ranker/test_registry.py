import shutil

import pytest

from ranker import registry
from ranker.errors import BundleError


@pytest.fixture
def folder(tmp_path):
    for name in ("b", "a", "c", ".unfinished"):
        (tmp_path / name).mkdir()
        (tmp_path / name / registry.MANIFEST).write_text("{}")
    return tmp_path


def walk_back(folder):
    visited = []
    while earlier := registry.earlier_versions(folder):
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
    assert walk_back(folder) == ["a", "b", "a"]


def test_rollbacks_take_in_versions_written_by_hand_and_skip_deleted_ones(folder):
    (folder / "current").write_text("a\n")
    registry.set_current(folder, "b")
    registry.set_current(folder, "c")
    (folder / "current").write_text("mistyped\n")
    shutil.rmtree(folder / "b")
    assert walk_back(folder) == ["c", "a"]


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
