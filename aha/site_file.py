"""Write a first site file."""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from aha.arguments import AnyPath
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
def draft_site(files: AnyPath | Sequence[AnyPath], out: AnyPath = "site.toml") -> SiteDraft:
    """Guess a site file from a site's logs and hotel file, or folders of them. `out` must not exist."""
    from training.dataset.site_file.writing import draft_site_file

    paths = [Path(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    draft = draft_site_file(paths)
    _write_new(Path(out), draft.text)
    logs = [path for path in paths if path not in draft.hotel_files] or [Path("LOG")]
    items = ["--items", *draft.hotel_files] if len(draft.hotel_files) == 1 else []
    return SiteDraft(
        Path(out), draft.to_do, shlex.join(map(str, ["aha", "train", *logs, *items, "--site", out]))
    )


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
