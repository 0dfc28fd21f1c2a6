"""Who has been erased, and the removal of their lines."""

import fcntl
import os
import shutil
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

import orjson

from ranker.arrays import Records
from ranker.errors import AhaError
from ranker.files import flush
from ranker.ids import NONE
from ranker.journal import FILE_MODE, HEADER, Reader, claim, closed_path, from_hex, to_hex
from training.journal.entries import Entry, clicks_of, files_in, scan, session_of, user_of

# Erasure lines expire with their files, and removing a user's lines removes what tied their sessions to
# them. This file remembers both, as hashes. Its underscore keeps it from being read as a log.
LEDGER, LEDGER_FORMAT = "_erased.json", 1
LOCK, DRAFT = ".erasing.lock", ".erasing.draft"


@dataclass
class Erased:
    users: set[int] = field(default_factory=set)
    sessions: set[int] = field(default_factory=set)  # those of the users too

    def __bool__(self) -> bool:
        return bool(self.users or self.sessions)

    def covers(self, entry: Entry) -> bool:
        return session_of(entry) in self.sessions or user_of(entry) in self.users

    def others(self, clicks: Records) -> Records:
        """The CLICK records of sessions that are not erased."""
        return clicks[[session not in self.sessions for session in clicks["session"].tolist()]]


def find_erased(folders: Iterable[Path]) -> Erased:
    erased, folders = Erased(), list(folders)
    files = [path for folder in folders for path in files_in(folder)]

    def note(erasure: Entry) -> None:
        kind, known = ("user", erased.users) if "user" in erasure else ("session", erased.sessions)
        known.add(from_hex(erasure[kind]))

    def follow(entry: Entry) -> None:
        if user_of(entry) in erased.users:
            erased.sessions.update([session_of(entry)], clicks_of(entry)["session"].tolist())

    scan(files, erasure=note)
    _add_ledgers(folders, erased)
    erased.users.discard(NONE)
    if erased.users:
        scan(files, event=follow, rank=follow)
        _add_ledgers(folders, erased)  # another process may just have moved ties from the lines to there
    return erased


class Removal(NamedTuple):
    lines: int  # removed or cut down
    waiting: int  # files with such lines that are still being written


def remove_erased(folder: Path) -> Removal:
    """Rewrite the closed files that hold anything of an erased visitor. Their names and times stay."""
    _require_journal(folder)
    with _create(folder / LOCK) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # one at a time, so that neither undoes the other's ledger
        (folder / DRAFT).unlink(missing_ok=True)  # left by a run that was killed
        erased, lines, waiting = find_erased([folder]), 0, 0
        if erased:
            hashes = {name: sorted(map(to_hex, known)) for name, known in vars(erased).items()}
            _replace(folder / LEDGER, [orjson.dumps({"format": LEDGER_FORMAT, **hashes})])
            for path in files_in(folder):
                if faulty := _count_faulty(path, erased):
                    if _rewrite(path, erased) or _rewrite(closed_path(path), erased):
                        lines += faulty
                    else:
                        waiting += path.exists()
    return Removal(lines, waiting)


def _require_journal(folder: Path) -> None:
    """A journal may have no files yet, or none left, and may lie at the root of a volume."""
    if not files_in(folder):
        names = {path.name for path in folder.iterdir() if not path.name.startswith(".")}
        # Looking again, because a worker may have begun its first file meanwhile.
        if (others := names - {LEDGER, "lost+found"}) and not files_in(folder):
            raise AhaError(
                f"{folder} holds no journal file, but other things, such as {min(others)}. Name the folder "
                "in the service's AHA_JOURNAL. For a click log, use `aha train`."
            )


def _cleaned(line: bytes, entry: Entry, erased: Erased) -> bytes:
    if "session_id" not in entry:
        return line
    if erased.covers(entry):
        return b""
    if entry.get("clicks") and len(others := erased.others(clicks := clicks_of(entry))) < len(clicks):
        entry["clicks"] = b64encode(others.tobytes()).decode()
        return orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE)
    return line


def _count_faulty(path: Path, erased: Erased) -> int:
    """Torn lines count, because nothing tells whose they are."""
    reader = Reader()
    return sum(_cleaned(line, entry, erased) != line for line, entry in reader.lines(path)) + reader.torn


def _rewrite(path: Path, erased: Erased) -> bool:
    def lines() -> Iterator[bytes]:
        yield HEADER
        yield from (_cleaned(line, entry, erased) for line, entry in Reader().lines(path))

    with claim(path) as held:  # so that expiry cannot delete it meanwhile, only for us to bring it back
        if held:
            _replace(path, lines(), like=path)
    return held


def _replace(path: Path, lines: Iterable[bytes], like: Path | None = None) -> None:
    draft = path.with_name(DRAFT)
    try:
        with _create(draft) as file:
            file.writelines(lines)
            file.flush()
            if like:
                with suppress(PermissionError):
                    shutil.copystat(like, draft)
        flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    flush(path.parent)


def _create(path: Path) -> BinaryIO:
    """For the owner and the group alone, like the journal's files, whatever the umask."""
    file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, FILE_MODE), "wb")
    with suppress(PermissionError):  # it is another user's, or the volume fixes the modes
        os.fchmod(file.fileno(), FILE_MODE)
    return file


def _add_ledgers(folders: Sequence[Path], erased: Erased) -> None:
    for path in (folder / LEDGER for folder in folders if (folder / LEDGER).exists()):
        try:
            ledger = orjson.loads(path.read_bytes())
            if ledger["format"] != LEDGER_FORMAT:
                raise AhaError(f"{path} has format {ledger['format']!r}, not {LEDGER_FORMAT}. Upgrade aha.")
            for name, known in vars(erased).items():
                known.update(map(from_hex, ledger[name]))
        except (LookupError, TypeError, ValueError):
            raise AhaError(f"{path} is damaged. It says who was erased, so restore it from a copy.") from None
