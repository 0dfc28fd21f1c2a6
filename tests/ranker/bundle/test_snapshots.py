import multiprocessing
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

import numpy as np

from ranker.bundle.bundle import load_bundle
from ranker.bundle.explain import Explainer
from ranker.bundle.snapshots import SHARED_BYTES
from ranker.lists import one_list

# A worker holds one array. Its code is text, because a spawned process cannot import a test.
LOAD = """
import pathlib, sys, ranker.bundle.snapshots
sys.held = ranker.bundle.snapshots.load_snapshot(pathlib.Path({!r}))
"""
SUM = "int(__import__('sys').held.sum())"
COPIES = "[line.split()[4] for line in open('/proc/self/maps') if 'memfd:aha-' in line]"


def test_workers_share_one_copy_that_no_change_to_the_file_reaches(tmp_path):
    path, count, spawn = tmp_path / "table.npy", SHARED_BYTES // 8, multiprocessing.get_context("spawn")
    np.save(path, np.ones(count, np.int64))
    with ExitStack() as stack:
        first, second = (stack.enter_context(ProcessPoolExecutor(1, spawn)) for _ in range(2))

        def ask(question):
            return [worker.submit(eval, question).result() for worker in (first, second)]

        for loading in [worker.submit(exec, LOAD.format(str(path)), {}) for worker in (first, second)]:
            loading.result()
        [one], [other] = ask(COPIES)
        assert one == other
        np.save(path, np.full(count, 2))
        assert ask(SUM) == [count, count]
        second.submit(exec, LOAD.format(str(path)), {}).result()
        path.write_bytes(b"")
        assert ask(SUM) == [count, 2 * count]
        assert [len(copies) for copies in ask(COPIES)] == [1, 1]


def test_a_bundle_scores_as_before_once_its_files_are_overwritten_or_cut_short(bundle, tmp_path):
    script = """if True:
        import pathlib, shutil, sys
        from ranker.bundle.folder import PROBES
        from ranker.bundle.folder import load_arrays
        from ranker.bundle.bundle import load_bundle
        from ranker.lists import Lists
        original, folder = map(pathlib.Path, sys.argv[1:])
        bundle = load_bundle(shutil.copytree(original, folder), "cpu")
        lists = load_arrays(original / PROBES, Lists)
        before = bundle.score(lists).blend.tolist()
        for share in (1, 0):
            for path in folder.rglob("*.*"):
                path.write_bytes(bytes(share * path.stat().st_size))
            assert bundle.score(lists).blend.tolist() == before
    """
    subprocess.run([sys.executable, "-c", script, bundle.folder, tmp_path / "copy"], check=True)


def test_it_is_explained_as_before_too(bundle, tmp_path):
    copy = load_bundle(shutil.copytree(bundle.folder, tmp_path / "copy"), "cpu")
    explainer, lists = Explainer(copy), one_list(["1", "2"], [80, 95])
    shutil.rmtree(copy.folder)
    scores = bundle.score(lists)
    assert explainer.explain(lists, scores, [0, 1]) == Explainer(bundle).explain(lists, scores, [0, 1])
