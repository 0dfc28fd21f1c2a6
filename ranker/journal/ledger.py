"""`_erased.json`: who has been erased, and which of the journal's files are known to hold nothing of them.

Erasure lines expire with their files, and removing a user's lines removes what tied their sessions to them.
This file remembers both, as hashes. Its underscore keeps it from being read as a log.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import orjson

from ranker.errors import AhaError
from ranker.journal import format as journal

LEDGER, FORMAT = "_erased.json", 1
WAITING = -1  # in place of a size: the file holds erased lines, and its worker has been asked to close it


@dataclass
class Ledger:
    users: set[int] = field(default_factory=set)
    sessions: set[int] = field(default_factory=set)
    clean: dict[str, int] = field(default_factory=dict)  # sizes, by name

    def text(self) -> bytes:
        users, sessions = (sorted(map(journal.to_hex, hashes)) for hashes in (self.users, self.sessions))
        return orjson.dumps({"format": FORMAT, "users": users, "sessions": sessions, "clean": self.clean})


def read_ledger(folder: Path) -> Ledger:
    path = folder / LEDGER
    try:
        stored = orjson.loads(path.read_bytes())
        if stored["format"] != FORMAT:
            raise AhaError(f"{path} has format {stored['format']!r}, not {FORMAT}. Upgrade aha.")
        users, sessions = (set(map(journal.from_hex, stored[name])) for name in ("users", "sessions"))
        return Ledger(users, sessions, dict(stored.get("clean", {})))
    except FileNotFoundError:
        return Ledger()
    except (LookupError, TypeError, ValueError):
        raise AhaError(f"{path} is damaged. It says who was erased, so restore it from a copy.") from None


def removal_is_due(folder: Path) -> bool:
    """Whether an erasure is new, or a finished file has yet to be checked. It reads no journal file."""
    ledger = read_ledger(folder)
    for path in journal.journal_files(folder):
        clean = ledger.clean.get(path.name)
        if journal.ERASURES not in path.name and not (ledger.users or ledger.sessions):
            continue
        if not path.name.endswith(journal.OPEN):
            if clean in (None, WAITING):
                return True
        elif journal.ERASURES in path.name or clean == WAITING or _abandoned(path):
            with suppress(FileNotFoundError):  # it has just been closed
                if path.stat().st_size != clean:
                    return True
    return False


def _abandoned(path: Path) -> bool:
    """A live worker would have closed it by now."""
    return time.time() - journal.started(path) > journal.ROTATE_SECONDS + 60
