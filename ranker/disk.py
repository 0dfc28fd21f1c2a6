"""Files that appear whole or not at all, and survive a power cut."""

import errno
import os
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ranker.errors import AhaError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
FULL_BYTES = 1024 * 1024  # with less than this free, a disk takes the blame for a write that failed

_NUMPYS_SHORT_WRITE = re.compile(r"\d+ requested and \d+ written")


class DiskFullError(AhaError):
    def __init__(self, place: object) -> None:
        super().__init__(
            f"There is no room left to write to {place}. Free some space on that disk, or raise its quota, "
            "and run this again."
        )


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Name the folder if its disk fills up. Use it inside any clean-up, which would free the space again."""
    try:
        yield
    except AhaError:
        raise
    except Exception as error:
        if _found_no_room(error, folder):
            raise DiskFullError(folder) from error
        raise


def _found_no_room(error: Exception, folder: Path) -> bool:
    """Libraries report a failed write in words of their own, without its number."""
    if number := getattr(error, "errno", None):
        return number in NO_ROOM
    if isinstance(error, OSError) and _NUMPYS_SHORT_WRITE.search(str(error)):
        return True
    return folder.exists() and shutil.disk_usage(folder).free < FULL_BYTES


def flush(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden path to write to. Unless the block fails, that file then takes the place of `path`."""
    draft = path.with_name(f".{path.stem}.{secrets.token_hex(4)}{path.suffix}")
    try:
        with writing_to(path.parent):
            yield draft
            flush(draft)
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def replace_text(path: Path, text: str) -> None:
    replace_texts({path: text})


def replace_texts(texts: Mapping[Path, str]) -> None:
    """Write them all before any takes its place, so that a full disk changes none. They do so in order."""
    with ExitStack() as stack:
        for path, text in reversed(list(texts.items())):
            stack.enter_context(replacing(path)).write_text(text, encoding="utf-8")


def write_over(path: Path, text: str) -> None:
    """Change a short file by one write into the blocks that it has. Spaces cover the rest of its old text."""
    with writing_to(path.parent), path.open("r+b") as file:
        file.write(text.encode().ljust(path.stat().st_size))
        file.flush()
        os.fsync(file.fileno())
        file.truncate(len(text.encode()))
