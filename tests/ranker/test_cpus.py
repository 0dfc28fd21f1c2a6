import os

import pytest

from ranker.cpus import cpu_count


@pytest.mark.parametrize(
    ("limit", "cpus"),
    [("max 100000", 8), ("150000 100000", 2), ("1000 100000", 1), ("9900 100", 8), (None, 8)],
)
def test_cpus_are_cut_to_the_containers_quota(tmp_path, monkeypatch, limit, cpus):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    if limit:
        (tmp_path / "cpu.max").write_text(f"{limit}\n")
    assert cpu_count(tmp_path / "cpu.max") == cpus
