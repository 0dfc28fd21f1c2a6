"""Expiry on a lone machine, whose disk goes by the same wrong clock."""

import os
import time
from datetime import UTC, datetime

import pytest

from app.journal import expiry
from app.journal.expiry import DAY_SECONDS, LEAPS, expire
from ranker.journal import format as journal

START = time.time()


@pytest.fixture
def look(tmp_path, monkeypatch):
    """Looks for expired files on a day, and returns the days on which the remaining ones were begun."""
    for day in (-29.5, -20, 0):
        begun = datetime.fromtimestamp(START + day * DAY_SECONDS, UTC)
        path = journal.closed_path(tmp_path / journal.new_name(begun))
        path.write_bytes(journal.HEADER)
        os.utime(path, (begun.timestamp(),) * 2)

    def on(day):
        now = START + day * DAY_SECONDS
        monkeypatch.setattr(time, "time", lambda: now)
        monkeypatch.setattr(expiry, "volume_time", lambda _: now)
        before = (tmp_path / LEAPS).stat().st_mtime_ns if (tmp_path / LEAPS).exists() else None
        expire(tmp_path, 30)
        assert (tmp_path / LEAPS).stat().st_mtime_ns != before
        os.utime(tmp_path / LEAPS, (now, now))
        days = [(journal.started(path) - START) / DAY_SECONDS for path in journal.journal_files(tmp_path)]
        return [round(day, 1) for day in days]

    on(0.1)
    return on


def test_a_clock_that_leaps_ahead_and_is_set_right_expires_nothing_early_or_late(look):
    assert look(40) == look(40.2) == look(0.4) == [-29.5, -20, 0]
    assert look(0.6) == [-20, 0]


def test_a_long_stop_counts_after_a_week(look):
    left = [look(20 + step * 0.4) for step in range(19)]
    assert (left[0], left[-2], left[-1]) == ([-29.5, -20, 0], [-20, 0], [0])
