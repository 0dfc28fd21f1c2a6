"""Folders as warehouses lay them out: files, partitions, and tables that are more than their files."""

import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NoReturn
from urllib.parse import unquote

from ranker.errors import AhaError

NULL_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "__NULL__")

# These keep superseded, deleted or uncommitted rows in their files, and only their own readers know which.
TABLE_MARKS = {
    "_delta_log": "a Delta table",
    "metadata/*.metadata.json*": "an Iceberg table",
    ".hoodie": "a Hudi table",
    "snapshot/snapshot-[0-9]*": "a Paimon table",
    "_spark_metadata": "the output of a Spark stream",
    "delete_delta_[0-9]*_[0-9]*": "a transactional Hive table",
    "base_[0-9][0-9][0-9][0-9][0-9][0-9][0-9]*": "a transactional Hive table",
}


def walk(folder: Path) -> list[Path]:
    """The files at any depth, by name, through links too."""
    refuse_tables(_absolute(folder).parents)
    return sorted(_walk(folder, {folder.resolve()}))


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    refuse_tables([folder])
    try:
        paths = sorted(path for path in folder.iterdir() if not _is_bookkeeping(path.name))
    except OSError as error:
        raise AhaError(f"{folder} cannot be listed: {error.strerror}. Check its permissions.") from None
    for path in paths:
        if not path.is_dir():
            yield path
        elif path.resolve() not in seen:
            seen.add(path.resolve())
            yield from _walk(path, seen)


def _is_bookkeeping(name: str) -> bool:
    """Of whatever wrote the folder, by Hadoop's convention, or of the file system."""
    hidden = name.startswith(".") or (name.startswith("_") and "=" not in name)
    return hidden or name.endswith("_$folder$") or name == "lost+found"


def refuse_tables(folders: Iterable[Path]) -> None:
    for folder in folders:
        if kind := _table_in(folder):
            _refuse(folder, kind)


def refuse_parts_of_tables(files: Iterable[Path]) -> None:
    """`table/*.parquet` names superseded files too. One file alone supersedes nothing."""
    table_in, met = functools.cache(_table_in), set()
    for file in dict.fromkeys(map(_absolute, files)):
        for folder in file.parents:
            if kind := table_in(folder):
                if folder in met:
                    _refuse(folder, kind)
                met.add(folder)


def _table_in(folder: Path) -> str | None:
    return next((kind for mark, kind in TABLE_MARKS.items() if any(folder.glob(mark))), None)


def _refuse(folder: Path, kind: str) -> NoReturn:
    raise AhaError(
        f"{folder} is {kind}, whose files may hold rows that were since replaced or deleted. Export its "
        "current rows to a new folder of plain Parquet, as Spark's df.write.parquet or Athena's UNLOAD does."
    )


def partitions_of(path: Path) -> dict[str, str | None]:
    """The columns that folders such as `platform=DE` hold in place of their files."""
    pairs = (name.split("=", 1) for name in _absolute(path).parent.parts if "=" in name)
    return {_decode(key): None if value in NULL_PARTITIONS else _decode(value) for key, value in pairs}


def _decode(name: str) -> str:
    return unquote(os.fsencode(name).decode(errors="replace"))


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))
