"""The models folder: its bundles, and the files that name the live one, the staged one and earlier ones."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Final

from ranker.disk import DiskFullError, replace_text, replace_texts, write_over, writing_to
from ranker.errors import BundleError
from ranker.locks import locked

MANIFEST = "manifest.json"
CURRENT = "current"
CANDIDATE = "candidate"
RULE: Final = "rule"  # these two stand where a version would, so no bundle may have their names
GIVEN: Final = "given"
HISTORY = "history.json"
HISTORY_FORMAT = 1
MAX_HISTORY = 100
LOCK = ".lock"  # held while `current`, `candidate` or the history changes
PRUNED = ".pruned"
TRAINED = re.compile(r"\d{8}-\d{6}-\w+")  # the versions that training gives, which sort by time


def versions(models: Path) -> list[str]:
    """The bundles in the folder, oldest first. Unfinished ones are hidden behind a dot."""
    names = (manifest.parent.name for manifest in models.glob(f"*/{MANIFEST}"))
    return sorted(name for name in names if not name.startswith("."))


def check_folder(models: Path) -> None:
    if not models.is_dir():
        raise BundleError(f"There is no folder {models}. Name yours with --models, or create it.")
    refuse_bundle(models)


def is_bundle(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and not versions(folder)


def refuse_bundle(models: Path) -> None:
    if is_bundle(models):
        parent = models.resolve().parent if models.name in ("", "..") else models.parent
        raise BundleError(
            f"{models} is a bundle, not a folder of bundles. Use --models {parent}, and choose the bundle "
            "with `aha models promote`."
        )


def bundle_path(models: Path, version: str) -> Path:
    """Where a bundle lies. A version is a name in the folder, and never a way out of it."""
    check_folder(models)
    if version not in versions(models):
        raise BundleError(
            f"{models} has no bundle {version[:255]!r} with a {MANIFEST}. See `aha models list`."
        )
    if version in (RULE, GIVEN):
        raise BundleError(
            f"{version!r} names a ranking without a bundle. Rename the folder {models / version}."
        )
    return models / version


def current_version(models: Path) -> str | None:
    """RULE after a rollback to the rule. None says less: the file may only have gone missing."""
    return named_version(models, CURRENT)


def live_version(models: Path) -> str | None:
    """What running workers serve: the current version or, if that file has gone missing, the last one."""
    if version := current_version(models):
        return version
    return next(iter(earlier_versions(models)), None)


def candidate_version(models: Path) -> str | None:
    return named_version(models, CANDIDATE)


def named_version(models: Path, pointer: str) -> str | None:
    """What the file CURRENT or CANDIDATE says."""
    try:
        return (models / pointer).read_text(encoding="utf-8-sig", errors="replace").strip() or None
    except FileNotFoundError:
        return None


def current_bundle(models: Path) -> Path:
    check_folder(models)
    version = current_version(models)
    if version is None or version == RULE:
        raise BundleError(f"No bundle in {models} is current. Run `aha train` or `aha models promote`.")
    return models / version


def set_current(models: Path, version: str, replacing: str | None = None) -> bool:
    """As `promote`, but a service never starts on the rule in place of this bundle, as `aha train` wants."""
    return _advance(models, version, replacing, first=[])


def promote(models: Path, version: str, replacing: str | None = None) -> bool:
    """Make a bundle current, and say whether that was done.

    With `replacing`, it is done only if that version is still the live one. RULE stands for no bundle.
    If the rule ranked until now, it also ranks for a service that starts and finds this bundle broken.
    """
    return _advance(models, version, replacing, first=[RULE])


def _advance(models: Path, version: str, replacing: str | None, first: list[str]) -> bool:
    with _locked(models):
        if replacing not in (None, live_version(models) or RULE):
            return False
        if version != RULE:
            bundle_path(models, version)  # it may have been pruned since the caller checked it
        current = current_version(models)
        history = _history(models) or ([] if current else first)
        for name in (current, version):  # `current` may have been written by hand
            if name is not None and history[-1:] != [name]:
                history.append(name)
        # In this order, a crash in between looks like `current` written by hand.
        replace_texts({models / CURRENT: f"{version}\n", models / HISTORY: _history_text(history)})
        return True


def earlier_versions(models: Path) -> list[str]:
    """The bundles that were current before this one and are still there, or RULE, latest first."""
    others = {*versions(models), RULE} - {current_version(models)}
    return list(dict.fromkeys(name for name in reversed(_history(models)) if name in others))


def way_back(models: Path) -> list[str]:
    """Where rollbacks lead, in order. The rule comes before the first bundle, though no history says so."""
    earlier = earlier_versions(models)
    return earlier if RULE in (*earlier, live_version(models) or RULE) else [*earlier, RULE]


def return_to(models: Path, version: str, replacing: str | None = None) -> bool:
    """Make one of `way_back` current and forget what followed it. `replacing` is as in `promote`.

    This works on a full disk too, where it writes over the two files, and where nobody else can promote.
    """
    with ExitStack() as stack:
        with suppress(DiskFullError):
            stack.enter_context(_locked(models))
        if replacing not in (None, live_version(models) or RULE) or version not in way_back(models):
            return False
        history = _history(models)
        kept = history[: len(history) - history[::-1].index(version)] if version in history else [RULE]
        texts = {models / HISTORY: _history_text(kept), models / CURRENT: f"{version}\n"}
        try:
            replace_texts(texts)
        except DiskFullError:
            for path in filter(Path.exists, texts):
                write_over(path, texts[path])
            if current_version(models) != version:
                raise
        return True


def set_candidate(models: Path, version: str | None, replacing: str | None = None) -> bool:
    """Stage a bundle beside the current one, or with None, none. With `replacing`, only in place of that."""
    with _locked(models):
        if replacing not in (None, candidate_version(models)):
            return False
        if version is None:
            (models / CANDIDATE).unlink(missing_ok=True)
        else:
            replace_text(models / CANDIDATE, f"{bundle_path(models, version).name}\n")
        return True


def prune(models: Path, keep: int) -> list[str]:
    """Delete old bundles, and return their versions.

    The `keep` newest stay. So do the current one, the staged one, the one that a rollback returns to, and
    any that somebody has named.
    """
    with _locked(models):
        needed = {current_version(models), candidate_version(models), *earlier_versions(models)[:1]}
        trained = list(filter(TRAINED.fullmatch, versions(models)))
        old = [version for version in trained[::-1][keep:] if version not in needed][::-1]
        for version in old:
            (models / version).rename(models / f".{version}{PRUNED}")  # so that nobody meets half a bundle
    for path in models.glob(f".*{PRUNED}"):  # with any that an interrupted call left
        if path.is_symlink():
            path.unlink()
        else:
            shutil.rmtree(path)
    return old


@contextmanager
def _locked(models: Path) -> Iterator[None]:
    with writing_to(models), locked(models / LOCK):
        yield


def _history(models: Path) -> list[str]:
    """Every version that became current, oldest first."""
    path = models / HISTORY
    try:
        stored = json.loads(path.read_bytes())
    except FileNotFoundError:
        return []
    except ValueError:
        stored = None
    match stored:
        case {"format": number, "versions": list(names)} if number == HISTORY_FORMAT:
            return list(map(str, names))
    raise BundleError(
        f"{path} is damaged or in a newer format. Deleting it loses only the order of rollbacks."
    )


def _history_text(history: list[str]) -> str:
    return json.dumps({"format": HISTORY_FORMAT, "versions": history[-MAX_HISTORY:]}) + "\n"
