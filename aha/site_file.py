"""Write a first site file."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from aha.arguments import AnyPath, Logs, path_of
from aha.display import Displayed, Table
from aha.errors import fixable
from ranker.disk import writing_to
from ranker.errors import AhaError


@dataclass(frozen=True, repr=False)
class SiteDraft(Displayed):
    path: Path
    to_do: list[str]  # what could not be guessed
    command: str  # that trains with it

    def _parts(self) -> Iterator[str | Table]:
        yield f"Wrote {self.path}."
        yield from (f"To do: {task}" for task in self.to_do)
        yield f"Check its guesses, then run: {self.command}"


@fixable()
def draft_site(files: Logs, out: AnyPath = "site.toml") -> SiteDraft:
    """Guess a site file from a site's logs and hotel file, as paths or DataFrames. `out` must not exist."""
    from aha.frames import as_files, paths_among
    from training.dataset.site_file.writing import draft_site_file

    target = path_of(out, "out")
    with as_files(files, "files") as paths:
        draft = draft_site_file(paths)
    _write_new(target, draft.text)
    if len(paths_among(files)) < len(paths):
        return SiteDraft(target, draft.to_do, f"aha.train(log, items=hotels, site={str(target)!r})")
    logs = [path for path in paths if path not in draft.hotel_files] or [Path("LOG")]
    items = ["--items", *draft.hotel_files] if len(draft.hotel_files) == 1 else []
    command = ["aha", "train", *logs, *items, "--site", target]
    return SiteDraft(target, draft.to_do, shlex.join(map(str, command)))


def _write_new(path: Path, text: str) -> None:
    try:
        file = path.open("x", encoding="utf-8")
    except FileExistsError:
        raise AhaError(f"{path} exists, and was left as it is. Name a new file with --out.") from None
    except OSError as error:
        raise AhaError(f"{path} cannot be written ({error.strerror}). Name another with --out.") from None
    try:
        with writing_to(path), file:
            file.write(text)
    except BaseException:
        path.unlink()
        raise
