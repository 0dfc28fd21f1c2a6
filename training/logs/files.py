"""Files and folders of any format, as one stream of rows."""

import gzip
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, TextIO

import pyarrow as pa

from ranker.errors import AhaError
from training.logs.delimited import read_delimited
from training.logs.layouts import Layout, MissingColumnsError
from training.logs.rows import Rows, Source
from training.logs.typed import read_json, read_parquet

PARQUET = (".parquet", ".pq")
JSON = (".jsonl", ".ndjson", ".json")
SUFFIXES = (".csv", ".tsv", *PARQUET, *JSON)


def read_rows(
    paths: Sequence[Path], layout: Layout, dropped: Counter[str], *, beside: Layout | None = None
) -> Iterator[Rows]:
    """Count in `dropped` what the caller drops too. In a folder, pass over files of the kind `beside`."""
    seen = set()
    for given in map(Path, paths):
        for path in _list_folder(given) if given.is_dir() else [given]:
            if path.resolve() in seen:
                continue
            seen.add(path.resolve())
            source = Source(path, layout)
            try:
                yield from _read_file(source)
            except MissingColumnsError:
                if path == given or beside is None or not _has_layout(path, beside):
                    raise
                continue
            source.check_faults()
            dropped.update({fault.reason: count for fault, count in source.faults.items() if fault.drops})


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _list_folder(folder: Path) -> list[Path]:
    """Names that start with a dot or an underscore are the bookkeeping of whatever wrote the folder."""
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if _suffix(path) in SUFFIXES
        and not path.is_dir()
        and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    ]
    if not paths:
        raise AhaError(f"{folder} holds no {', '.join(SUFFIXES)} file. Name the files themselves.")
    return paths


def _has_layout(path: Path, layout: Layout) -> bool:
    try:
        next(_read_file(Source(path, layout)), None)
    except MissingColumnsError:
        return False
    return True


def _open(path: Path, errors: Literal["strict", "replace"] = "strict") -> TextIO:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig", errors=errors)
    return path.open(encoding="utf-8-sig", errors=errors)


def _read_file(source: Source) -> Iterator[Rows]:
    path = source.path
    if not path.exists():
        raise AhaError(f"{path} does not exist. Check the path of the {source.layout.kind}.")
    try:
        if _suffix(path) in PARQUET:
            yield from read_parquet(source)
        else:
            with _open(path) as file:
                yield from (read_json if _suffix(path) in JSON else read_delimited)(source, file)
    except UnicodeError:
        with _open(path, "replace") as file:
            line = next((line for line, text in enumerate(file, 1) if "\ufffd" in text), 1)
        source.fail(line, "this is not UTF-8. Save text as UTF-8, and name other files *.gz or *.parquet.")
    except (OSError, EOFError, zlib.error, pa.ArrowInvalid) as error:
        raise AhaError(f"{path} cannot be read: {error}. Check that it is whole and rightly named.") from None
