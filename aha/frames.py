"""DataFrames as Parquet files, so that one reader reads both, and reads them alike."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from aha.arguments import Data, Logs, path_of
from ranker.disk import writing_to
from ranker.errors import AhaError
from ranker.list_text import split_list
from training.logs.rows import Arrow

LIST_CELLS = (list, tuple, set, frozenset, np.ndarray)


def named_parts(given: Logs, argument: str) -> dict[str, Data]:
    """Each path or DataFrame, by what a message calls it."""
    parts: dict[str, Any] = {argument: given}
    if isinstance(given, list | tuple):
        parts = {f"{argument}[{i}]": part for i, part in enumerate(given)}
    if not parts:
        raise AhaError(f"`{argument}` is an empty list. Give a path or a DataFrame.")
    for name, part in parts.items():
        if not isinstance(part, str | PathLike) and not hasattr(part, "__arrow_c_stream__"):
            raise AhaError(f"`{name}` is of type {type(part).__name__}. Give a path or a DataFrame.")
    return parts


def paths_among(given: Logs) -> list[Path]:
    return [
        path_of(part, name)
        for name, part in named_parts(given, "log").items()
        if isinstance(part, str | PathLike)
    ]


@contextmanager
def as_files(given: Logs, argument: str) -> Iterator[list[Path]]:
    """An error in the block names the DataFrame and its row, and not the file that stands for it."""
    parts = named_parts(given, argument)
    if len(paths := paths_among(given)) == len(parts):
        yield paths
        return
    with tempfile.TemporaryDirectory(prefix="aha-") as folder:
        files = {
            name: path_of(part, name)
            if isinstance(part, str | PathLike)
            else _write(part, name, Path(folder))
            for name, part in parts.items()
        }
        try:
            yield list(files.values())
        except AhaError as error:
            message = str(error)
            for name, path in files.items():
                if path not in paths:
                    message = _reworded(message, path, name, parts[name])
            raise AhaError(message) from None


@contextmanager
def as_file(given: Data, argument: str) -> Iterator[Path]:
    if isinstance(given, list | tuple):
        raise AhaError(f"`{argument}` is a list. Give one path or one DataFrame.")
    with as_files(given, argument) as (path,):
        yield path


def _reworded(message: str, path: Path, name: str, frame: Any) -> str:
    labels = frame.index if isinstance(frame, pd.DataFrame) else range(len(frame))

    def place(found: re.Match[str]) -> str:
        return f"DataFrame `{name}`" + (f", row {labels[int(found[1]) - 1]}" if found[1] else "")

    return re.sub(rf"{re.escape(str(path))}(?:, row (\d+))?", place, message)


def _write(frame: Any, name: str, folder: Path) -> Path:
    path = folder / f"{name}.parquet"
    try:
        table = _table(frame) if isinstance(frame, pd.DataFrame) else pa.table(frame)
        with writing_to(folder.parent):
            pa.parquet.write_table(table, path)
    except (pa.ArrowException, ValueError) as error:
        raise AhaError(f"`{name}` cannot be read as a table: {error}") from None
    return path


def _table(frame: pd.DataFrame) -> Arrow:
    """An index that has a name is a column too."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [*((name, frame.index.get_level_values(str(name))) for name in levels), *frame.items()]
    return pa.table([_array(cells) for _, cells in columns], [str(name) for name, _ in columns])


def _array(column: Any) -> Arrow:
    """Arrow gives a column one type. Where its cells have several, they become the text of a CSV file."""
    with suppress(pa.ArrowException, TypeError, OverflowError):
        array = pa.array(column, from_pandas=True)
        if _is_plain(array.type):
            return array
    if any(isinstance(cell, LIST_CELLS) for cell in column):
        lists = (cell if isinstance(cell, LIST_CELLS) else split_list(_text(cell)) for cell in column)
        return pa.array([list(map(_text, values)) for values in lists], pa.list_(pa.string()))
    return pa.array(list(map(_text, column)), pa.string())


def _is_plain(kind: Arrow) -> bool:
    """Unlike a dict, or the periods and intervals of pandas, whose text says more than what Arrow keeps."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return not pa.types.is_struct(kind) and not isinstance(kind, pa.ExtensionType)


def _text(cell: Any) -> str | None:
    return None if pd.isna(cell) is True else str(cell)
