"""The files of a log, listed so that each can be read by a task of its own."""

from collections.abc import Sequence
from pathlib import Path

from ranker.errors import AhaError
from training.logs.files import has_layout, list_folder, sort_sources
from training.logs.layouts import HOTELS, LOG


def log_files(paths: Sequence[Path]) -> list[Path]:
    """Those that `read_log` would read, in its order."""
    plain, _, journals = sort_sources(paths)
    if journals:
        raise AhaError(
            f"{journals[0]} holds a journal, which --ray does not read. Train on it without --ray."
        )
    files: dict[Path, Path] = {}
    for given in plain:
        for path in list_folder(given) if given.is_dir() else [given]:
            if not path.is_file():
                raise AhaError(f"{path} is not a file. Check the path of the log.")
            if path == given or not has_layout(path, HOTELS) or has_layout(path, LOG):
                files.setdefault(path.resolve(), path.absolute())  # a link's own name tells its format
    if not files:
        raise AhaError(f"There is no log in {', '.join(map(str, paths))}. Check the path.")
    return list(files.values())
