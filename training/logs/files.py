"""Files and folders of any format, as one stream of rows."""

import functools
import gzip
import os
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, TextIO

import pyarrow as pa

from ranker.errors import AhaError
from ranker.journal import HEADER, closed_path, journal_files
from training.logs.delimited import read_delimited
from training.logs.layouts import HOTELS, Layout, MissingColumnsError
from training.logs.rows import Rows, Source
from training.logs.typed import read_json, read_parquet

PARQUET = (".parquet", ".pq")
JSON = (".jsonl", ".ndjson", ".json")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
SUFFIXES = (".csv", ".tsv", *PARQUET, *JSON)


def read_rows(
    paths: Sequence[Path], layout: Layout, dropped: Counter[str], *, beside: Layout | None = None
) -> Iterator[Rows]:
    """Count in `dropped` what the caller drops too. In a folder, pass over files of the kind `beside`."""
    seen = set()
    for given in map(Path, paths):
        for path in list_folder(given) if given.is_dir() else [given]:
            if path.resolve() in seen:
                continue
            seen.add(path.resolve())
            source = Source(path, layout)
            try:
                yield from _read_file(source)
            except MissingColumnsError:
                if path == given or beside is None or not has_layout(path, beside):
                    raise
                continue
            source.check_faults()
            dropped.update({fault.reason: count for fault, count in source.faults.items() if fault.drops})


def sort_sources(paths: Sequence[Path]) -> tuple[list[Path], list[Path], list[Path]]:
    """The paths that hold plain logs, the journal files that they all name, and those files' folders."""
    plain, files, listing = [], {}, functools.cache(_journal_in)
    for given in map(Path, paths):
        real = given.resolve()
        named = [closed_path(path) for path in (_visible(real) if real.is_dir() else [real])]
        own = {path: listing(path.parent)[path] for path in named if path in listing(path.parent)}
        files.update(own)
        if not own or (real.is_dir() and not all(has_layout(path, HOTELS) for path in _plain_files(real))):
            plain.append(given)
    return plain, [files[name] for name in sorted(files)], sorted({path.parent for path in files})


def _journal_in(folder: Path) -> dict[Path, Path]:
    """By their closed names, as a file may be closed at any moment."""
    try:
        return {closed_path(path): path for path in journal_files(folder)}
    except OSError:  # reading the file itself will say what is wrong
        return {}


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _visible(folder: Path) -> list[Path]:
    """Names that start with a dot or an underscore are the bookkeeping of whatever wrote the folder."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if _suffix(path) in SUFFIXES
        and not path.is_dir()
        and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    ]


def _plain_files(folder: Path) -> list[Path]:
    listing = functools.cache(_journal_in)
    paths = [path for path in _visible(folder) if closed_path(path) not in listing(path.parent)]
    return list(filter(os.path.lexists, paths))  # a journal file may have expired meanwhile


def list_folder(folder: Path) -> list[Path]:
    if not (paths := _plain_files(folder)):
        raise AhaError(f"{folder} holds no {', '.join(SUFFIXES)} file. Name the files themselves.")
    return paths


def has_layout(path: Path, layout: Layout) -> bool:
    try:
        next(_read_file(Source(path, layout)), None)
    except MissingColumnsError:
        return False
    return True


def _open(path: Path, errors: Literal["strict", "replace"] = "strict") -> TextIO:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig", errors=errors)
    return path.open(encoding="utf-8-sig", errors=errors)


def _refuse_journal(source: Source) -> None:
    """Read as a plain log, it would lose its rankings and ignore its erasures."""
    start = HEADER.decode().partition(",")[0]
    with _open(source.path) as file:
        if file.read(len(start)) == start:
            source.fail(1, "this is a journal file. Read it as a log, unpacked and under its original name.")


def _read_file(source: Source) -> Iterator[Rows]:
    path = source.path
    if not path.exists():
        raise AhaError(f"{path} does not exist. Check the path of the {source.layout.kind}.")
    if _suffix(path) in WORKBOOKS:
        raise AhaError(f"{path} is a spreadsheet. Export it as CSV in UTF-8, with the ids as text.")
    try:
        if _suffix(path) in PARQUET:
            yield from read_parquet(source)
        else:
            if _suffix(path) in JSON and path.is_file():
                _refuse_journal(source)
            with _open(path) as file:
                yield from (read_json if _suffix(path) in JSON else read_delimited)(source, file)
    except UnicodeError:
        with _open(path, "replace") as file:
            line = next((line for line, text in enumerate(file, 1) if "\ufffd" in text), 1)
        source.fail(line, "this is not UTF-8. Save text as UTF-8, and name other files *.gz or *.parquet.")
    except (OSError, EOFError, zlib.error, pa.ArrowInvalid) as error:
        raise AhaError(f"{path} cannot be read: {error}. Check that it is whole and rightly named.") from None
