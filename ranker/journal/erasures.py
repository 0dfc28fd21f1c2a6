"""Who has been erased, and the removal of their lines."""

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
from ranker.catalogue.files import FOLDER as CATALOGUE
from ranker.disk import flush, writing_to
from ranker.errors import AhaError
from ranker.ids import NONE
from ranker.journal.entries import Entry, clicks_of, files_in, scan, session_of, skim, user_of
from ranker.journal.format import (
    ERASURES,
    FILE_MODE,
    HEADER,
    OPEN,
    Reader,
    claim,
    closed_path,
    closing_request,
    from_hex,
)
from ranker.journal.ledger import LEDGER, WAITING, Ledger, read_ledger
from ranker.locks import locked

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

    def note(self, erasure: Entry) -> None:
        kind, known = ("user", self.users) if "user" in erasure else ("session", self.sessions)
        known.add(from_hex(erasure[kind]))
        self.users.discard(NONE)

    def follow(self, entry: Entry) -> None:
        """Any line that names an erased user, a list's too, makes its session theirs."""
        if user_of(entry) in self.users:
            self.sessions.update([session_of(entry)], clicks_of(entry)["session"].tolist())

    def add_ledgers(self, folders: Sequence[Path]) -> None:
        for ledger in map(read_ledger, folders):
            self.users |= ledger.users
            self.sessions |= ledger.sessions


def find_erased(folders: Iterable[Path]) -> Erased:
    erased, folders = Erased(), list(folders)
    files = [path for folder in folders for path in files_in(folder)]
    skim(files, erasure=erased.note)
    erased.add_ledgers(folders)
    if erased.users:
        scan(files, event=erased.follow, rank=erased.follow)
    erased.add_ledgers(folders)  # another process may just have moved ties from the lines to there
    return erased


class Removal(NamedTuple):
    lines: int  # removed or cut down
    waiting: int  # files with such lines that are still being written


def remove_erased(folder: Path) -> Removal:
    """Rewrite the closed files that hold anything of an erased visitor, and ask for open ones to be closed.

    Names and times stay. Unless somebody was newly erased, it reads only files that are new or have grown.
    """
    _require_journal(folder)
    with writing_to(folder), locked(folder / LOCK, FILE_MODE):  # so that neither undoes the other's ledger
        (folder / DRAFT).unlink(missing_ok=True)  # left by a run that was killed
        before, sizes = read_ledger(folder), _sizes(folder)
        unread = [path for path, size in sizes.items() if before.clean.get(path.name) != size]
        erased = Erased(set(before.users), set(before.sessions))
        scan(unread, erasure=erased.note, event=erased.follow, rank=erased.follow)
        if erased.users != before.users:
            scan(list(sizes), event=erased.follow, rank=erased.follow)
        if erased != Erased(before.users, before.sessions):
            _replace(folder / LEDGER, [Ledger(erased.users, erased.sessions).text()])  # before the ties go
            unread = list(sizes)
        lines = 0
        for path in unread if erased else ():
            removed, sizes[path] = _clean(path, sizes[path], erased)
            lines += removed
        clean = {path.name: size for path, size in sizes.items()}
        if clean != before.clean and (erased or any(ERASURES in name for name in clean)):
            _replace(folder / LEDGER, [Ledger(erased.users, erased.sessions, clean).text()])
    return Removal(lines, list(sizes.values()).count(WAITING))


def _sizes(folder: Path) -> dict[Path, int]:
    sizes = {}
    for listed in files_in(folder):
        for path in (listed, closed_path(listed)):  # it may have been closed meanwhile, or have expired
            with suppress(FileNotFoundError):
                sizes[path] = path.stat().st_size
                break
    return sizes


def _clean(path: Path, size: int, erased: Erased) -> tuple[int, int]:
    """How many lines were changed, and the size at which the file is clean, or WAITING."""
    if not (faulty := _count_faulty(path, erased)):
        return 0, size
    with claim(path) as held:  # so that expiry cannot delete it meanwhile, only for us to bring it back
        # Lines beyond `size` may tie further sessions to an erased user, and have not been read for that.
        if held and path.stat().st_size == size:
            size = _replace(path, _kept_lines(path, erased), like=path)
            closing_request(path).unlink(missing_ok=True)
            return faulty, size
    if path.name.endswith(OPEN):
        _create(closing_request(path)).close()
    if not path.exists():
        closing_request(path).unlink(missing_ok=True)
    return 0, WAITING if path.exists() or closed_path(path).exists() else size


def _require_journal(folder: Path) -> None:
    """A journal may have no files yet or none left, but a catalogue, and may lie at a volume's root."""
    if not files_in(folder):
        names = {path.name for path in folder.iterdir() if not path.name.startswith(".")}
        # Looking again, because a worker may have begun its first file meanwhile.
        if (others := names - {LEDGER, CATALOGUE, "lost+found"}) and not files_in(folder):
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


def _kept_lines(path: Path, erased: Erased) -> Iterator[bytes]:
    yield HEADER
    yield from (_cleaned(line, entry, erased) for line, entry in Reader().lines(path))


def _replace(path: Path, lines: Iterable[bytes], like: Path | None = None) -> int:
    """Returns the new size."""
    draft = path.with_name(DRAFT)
    try:
        with _create(draft) as file:
            file.writelines(lines)
            file.flush()
            size = file.tell()
            if like:
                with suppress(PermissionError):
                    shutil.copystat(like, draft)
        flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    flush(path.parent)
    return size


def _create(path: Path) -> BinaryIO:
    """For the owner and the group alone, like the journal's files, whatever the umask."""
    file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, FILE_MODE), "wb")
    with suppress(PermissionError):  # it is another user's, or the volume fixes the modes
        os.fchmod(file.fileno(), FILE_MODE)
    return file
