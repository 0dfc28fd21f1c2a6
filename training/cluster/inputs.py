"""The files of a log, listed so that each can be read by a task of its own."""

from collections.abc import Sequence
from pathlib import Path

from ranker.errors import AhaError
from ranker.site import NO_SITE, Site
from training.logs.formats import has_layout, list_files, print_passed_over, sort_sources
from training.logs.layouts import HOTELS_AMONG_LOGS, LOG


def log_files(paths: Sequence[Path], site: Site = NO_SITE) -> list[Path]:
    """Those that `read_log` would read, in its order."""
    plain, _, journals = sort_sources(paths, site)
    if journals:
        raise AhaError(
            f"{journals[0]} holds a journal, which --ray does not read. Train on it without --ray."
        )
    files, log = [], LOG.under(site)
    for path in list_files(plain, log):
        if not path.is_file():
            raise AhaError(f"{path} is not a file. Check the path of the log.")
        if path in plain or not has_layout(path, HOTELS_AMONG_LOGS.under(site)):
            files.append(path.absolute())  # not resolved: a link's own path tells its partition
    if not files:
        raise AhaError(f"There is no log in {', '.join(map(str, paths))}. Check the path.")
    print_passed_over(plain, log)
    return files
