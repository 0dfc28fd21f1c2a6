"""Files and folders of any format, as one stream of rows."""

import codecs
import contextlib
import functools
import io
import os
import re
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from ranker.errors import AhaError
from ranker.journal.format import HEADER, closed_path, journal_files
from ranker.site import NO_SITE, Site
from training.logs import streams
from training.logs.delimited import read_delimited
from training.logs.folders import partitions_of, refuse_parts_of_tables, walk
from training.logs.json_lines import read_json
from training.logs.layouts import HOTELS_AMONG_LOGS, LOG, Layout, MissingColumnsError
from training.logs.parquet import read_parquet
from training.logs.rows import Rows, Source, Tally
from training.logs.streams import JSON, PARQUET, PARQUET_START, UNREAD, kind_of, suffix_of
from training.progress import console

NAMED = 10  # files, of those passed over
DATA = (*streams.DELIMITED, *JSON, *PARQUET)
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
ARCHIVES = (".zip", ".tar", ".tgz", ".7z")

# Copies and unfinished files may well have the right columns. A manifest only lists the parts of an export.
_NOT_DATA = re.compile(
    r"(?i)(~|\.(bak|old|orig|tmp|temp|part|partial|crdownload|inprogress|_copying_|crc|metadata)"
    r"|manifest(\.csv|\.json)?)$"
)
_PART = re.compile(r"[^.]*\d[^.]*(\.\d+)?")  # 000000_0, 0000_part_00, export.000


def read_rows(
    paths: Sequence[Path],
    layout: Layout,
    tally: Tally | None = None,
    *,
    beside: Layout | None = None,
    first_number: int = 0,
) -> Generator[Rows, None, None]:
    """Count in `tally` what the caller drops too. In a folder, pass over files of the kind `beside`."""
    tally = tally or Tally()
    named = set(map(Path, paths))
    for number, path in enumerate(list_files(paths, layout), first_number):
        source = Source(path, layout, partitions_of(path), number)
        try:
            yield from _read_file(source)
        except MissingColumnsError:
            if path in named or beside is None or not has_layout(path, beside):
                raise
            continue
        source.finish()
        tally.update(source.tally)
    tally.require_stray()  # in many small files, a few rows of each add up


def list_files(paths: Sequence[Path], layout: Layout) -> list[Path]:
    """Each file once, in the order of reading."""
    files: dict[Path, Path] = {}
    refuse_parts_of_tables(path for path in map(Path, paths) if not path.is_dir())
    for given in map(Path, paths):
        if not (found := _data_files(given, layout) if given.is_dir() else [given]):
            raise AhaError(f"{given} holds no CSV, JSON Lines or Parquet file. Name the files themselves.")
        for path in found:
            files.setdefault(Path(os.path.realpath(path)), path)
    return list(files.values())


def print_passed_over(paths: Sequence[Path], layout: Layout) -> None:
    """Name the files of these folders that are taken to hold no rows at all."""
    folders = filter(Path.is_dir, map(Path, paths))
    others = [str(path) for folder in folders for path in _plain_files(folder) if not _is_data(path, layout)]
    if others:
        more = f", and {len(others) - NAMED:,} more" if len(others) > NAMED else ""
        console.print(f"  files passed over: {', '.join(others[:NAMED])}{more}")


def sort_sources(paths: Sequence[Path], site: Site = NO_SITE) -> tuple[list[Path], list[Path], list[Path]]:
    """The paths that hold plain logs, the journal files that they all name, and those files' folders."""
    plain, files, listing = [], {}, functools.cache(_journal_in)
    for given in map(Path, paths):
        real = given.resolve()
        named = [closed_path(path) for path in (walk(real) if real.is_dir() else [real])]
        journal = {path: listing(path.parent)[path] for path in named if path in listing(path.parent)}
        files.update(journal)
        others = _data_files(real, LOG.under(site)) if journal and real.is_dir() else []
        if not journal or not all(has_layout(path, HOTELS_AMONG_LOGS.under(site)) for path in others):
            plain.append(given)
    return plain, [files[name] for name in sorted(files)], sorted({path.parent for path in files})


def _journal_in(folder: Path) -> dict[Path, Path]:
    """By their closed names, as a file may be closed at any moment."""
    try:
        return {closed_path(path): path for path in journal_files(folder)}
    except OSError:  # reading the file itself will say what is wrong
        return {}


def _plain_files(folder: Path) -> list[Path]:
    listing = functools.cache(_journal_in)
    paths = [path for path in walk(folder) if closed_path(path) not in listing(path.parent)]
    return list(filter(os.path.lexists, paths))  # a journal file may have expired meanwhile


def _data_files(folder: Path, layout: Layout) -> list[Path]:
    return [path for path in _plain_files(folder) if _is_data(path, layout)]


def _is_data(path: Path, layout: Layout) -> bool:
    """Whether it must be read, or else be refused. It is, if its name or its contents suggest so."""
    suffix = suffix_of(path)
    if _NOT_DATA.search(path.name) or suffix in (*WORKBOOKS, *ARCHIVES):
        return False
    if suffix in DATA or path.suffix.lower() in streams.PACKED or _PART.fullmatch(path.name):
        return True
    if not path.is_file():
        return False
    source = Source(path, layout, partitions_of(path))
    try:
        if not streams.is_plain_text(path):
            return True
        next(_read_file(source), None)
    except MissingColumnsError:
        return False
    except OSError:  # reading it will say what is wrong
        return True
    except AhaError:  # such as a picture, unless a header came first
        pass
    return bool(source.header)


def has_layout(path: Path, layout: Layout) -> bool:
    try:
        next(_read_file(Source(path, layout, partitions_of(path))), None)
    except MissingColumnsError:
        return False
    return True


def _read_file(source: Source) -> Iterator[Rows]:
    path = source.path
    if not path.exists():
        raise AhaError(f"{path} does not exist. Check the path of the {source.layout.kind}.")
    if suffix_of(path) in WORKBOOKS:
        raise AhaError(f"{path} is a spreadsheet. Export it as CSV in UTF-8, with the ids as text.")
    if suffix_of(path) in ARCHIVES:
        raise AhaError(f"{path} is an archive. Unpack it, and name what it holds.")
    try:
        with streams.unpacked(path) as stream:
            yield from _read_stream(source, stream)
    except UnicodeError:
        source.fail(
            _first_line_not_utf8(source),
            "this is not UTF-8. Save text as UTF-8, plain or packed by gzip, zstd, bzip2 or lz4.",
        )
    except (OSError, pa.ArrowException) as error:
        raise AhaError(f"{path} cannot be read: {error}. Check that it is whole and rightly named.") from None


def _read_stream(source: Source, stream: io.BufferedReader) -> Iterator[Rows]:
    head, suffix = stream.peek(streams.HEAD), suffix_of(source.path)
    start = head.removeprefix(codecs.BOM_UTF8).lstrip()
    if (kind := kind_of(head, UNREAD)) and suffix not in streams.DELIMITED:  # whose header may be ORCID
        raise AhaError(f"{source.path} is {kind}. Export it as Parquet, or as CSV, plain or gzipped.")
    if suffix in PARQUET or head.startswith(PARQUET_START):
        yield from read_parquet(source)
        return
    if start.startswith(HEADER.partition(b",")[0]):
        # Read as a plain log, it would lose its rankings and ignore its erasures.
        source.fail(1, "this is a journal file. Read it as a log, unpacked and under its original name.")
    if re.match(rb"\[\s*\{", start) or (suffix in JSON and start.startswith(b"[")):
        source.fail(1, "this is a JSON array. Write one object on each line, as `jq -c '.[]'` does.")
    is_json = suffix in JSON or re.match(rb'\{\s*"', start)
    with streams.as_text(stream) as file:
        yield from (read_json if is_json else read_delimited)(source, file)


def _first_line_not_utf8(source: Source) -> int:
    with contextlib.suppress(OSError, pa.ArrowException):
        if source.path.is_file():  # a pipe cannot be read again
            with streams.unpacked(source.path) as stream, streams.as_text(stream, "replace") as file:
                lines = streams.read_lines(source, file)
                return next((line for line, text in lines if "\ufffd" in text), 1)
    return 1
