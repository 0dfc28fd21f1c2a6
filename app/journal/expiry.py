"""Deleting the journal's old files, without trusting any one machine's clock."""

import os
import time
from contextlib import suppress
from logging import ERROR
from pathlib import Path

import orjson

from app.logs import log
from ranker.disk import DiskFullError, replacing
from ranker.journal import format as journal

DAY_SECONDS = 24 * 3_600
SKEW_SECONDS = 60  # clocks that differ by less agree
LEAPS = ".leaps"  # lists the clock's leaps, and is touched at each look
LEAP_SECONDS = DAY_SECONDS / 2  # looks are minutes apart
DOUBT_SECONDS = 7 * DAY_SECONDS


def volume_time(folder: Path) -> float:
    """The time by the file server's clock, which all replicas share. Ours, which is finer, if they agree."""
    ours = time.time()
    try:
        os.utime(folder)  # without times, the file server fills in its own
        theirs = folder.stat().st_mtime
    except OSError:
        return ours
    return ours if abs(theirs - ours) < SKEW_SECONDS else theirs


def expire(folder: Path, days: int) -> int:
    """Delete the files, any worker's, that were begun more than `days` ago, and say how many."""
    files = journal.journal_files(folder)
    now, deleted = _earliest_now(folder, files), 0
    for path in files:
        # The lines that an erasure rules out may lie in a file that was begun after its own.
        cutoff = now - (days + (journal.ERASURES in path.name)) * DAY_SECONDS
        if journal.started(path) > cutoff:
            continue
        try:
            with journal.claim(path) as ours:
                # Its name may come from a clock that was behind, so its last write has to agree.
                if ours and path.stat().st_mtime - journal.ROTATE_SECONDS <= cutoff:
                    path.unlink()
                    deleted += 1
        except OSError as error:
            log(ERROR, "journal fault", file=path.name, cause=f"It cannot be expired: {error.strerror}")
    return deleted


def _earliest_now(folder: Path, files: list[Path]) -> float:
    """A file is old only if it is so by our clock, the volume's, and that of every worker that is writing.

    The workers count because some volumes take their times from whoever writes to them.
    """
    ours = time.time()
    now = min(ours, _without_leaps(folder / LEAPS, volume_time(folder)))
    for path in files:
        if path.name.endswith(journal.OPEN) and journal.started(path) < now - DAY_SECONDS and _in_use(path):
            now = journal.started(path) + journal.ROTATE_SECONDS
    if now < ours - LEAP_SECONDS:
        cause = (
            f"This machine's clock is {(ours - now) / DAY_SECONDS:.1f} days ahead of the journal's, so files "
            "expire that much later. Unless the service was stopped for so long, set the clocks."
        )
        log(ERROR, "journal fault", cause=cause)
    return now


def _without_leaps(path: Path, now: float) -> float:
    """A lone machine has no other clock to ask, and one that leapt ahead looks like a long stop.

    So the time between two looks that are far apart counts only once the clock has kept to it for a week.
    """
    last_look, noted = now, None
    with suppress(OSError, ValueError), path.open("rb") as file:
        last_look, noted = os.fstat(file.fileno()).st_mtime, orjson.loads(file.read())
    leaps = [[end, seconds] for end, seconds in noted or [] if -SKEW_SECONDS < now - end < DOUBT_SECONDS]
    if now - last_look > LEAP_SECONDS:
        leaps.append([now, now - last_look])
    with suppress(OSError, DiskFullError):  # a full disk needs expiry most
        if leaps == noted:
            os.utime(path)
        else:
            with replacing(path) as draft:
                draft.write_bytes(orjson.dumps(leaps))
                with suppress(PermissionError):  # the volume fixes the modes
                    draft.chmod(journal.FILE_MODE)
    return now - sum(float(seconds) for _, seconds in leaps)


def _in_use(path: Path) -> bool:
    try:
        with journal.claim(path) as free:
            return not free and path.exists()
    except PermissionError:  # another user's, which `expire` reports when its time comes
        return False
