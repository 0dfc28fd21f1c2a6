"""The first rows of files whose columns have no known meaning yet."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ranker.arrays import Doubles
from training.logs.columns import read_column
from training.logs.formats import list_files, read_rows
from training.logs.layouts import LOG, Layout, is_unnamed
from training.logs.rows import Arrow, Rows

SAMPLE_ROWS = 200_000  # of the files that share a header

_NAME = re.compile(r"(?=.*[^\W\d])[^,;\t|]{1,200}")


class _AnyTable(Layout):
    def fit(self, header: Sequence[str]) -> tuple[bool, int]:
        """With no name to look for, the header is the first of the widest lines that hold only names."""
        names = [name for name in header if not is_unnamed(name)]
        return False, len(names) if all(map(_NAME.fullmatch, names)) else 0

    def recognise(self, header: Sequence[str]) -> dict[int, str]:
        return {i: f"column.{name.strip()}" for i, name in enumerate(header) if not is_unnamed(name)}


@dataclass
class Table:
    """Files with the same columns."""

    paths: list[Path] = field(default_factory=list)
    blocks: list[Rows] = field(default_factory=list)

    def __len__(self) -> int:
        return sum(map(len, self.blocks))

    @property
    def names(self) -> list[str]:
        labels = dict.fromkeys(label for rows in self.blocks for label in rows.columns)
        return [label.removeprefix("column.") for label in labels]

    def text(self, name: str) -> Arrow:
        parts = [rows[f"column.{name}"].cast(pa.string()) for rows in self.blocks]
        return pc.utf8_trim_whitespace(pa.concat_arrays(parts)).fill_null("")

    def values(self, name: str) -> Doubles:
        return np.concatenate([read_column(rows, f"column.{name}") for rows in self.blocks])

    def fault(self, name: str) -> str | None:
        """Why some of its `values` could not be read, once they have been."""
        faults = (rows.source.tally.left_out.get(f"column.{name}") for rows in self.blocks)
        return next(filter(None, faults), None)


def survey(paths: Sequence[Path]) -> list[Table]:
    tables: dict[frozenset[str], Table] = {}
    for path in list_files(paths, LOG):
        with contextlib.closing(read_rows([path], _AnyTable("table", (), lenient=True))) as blocks:
            table = None
            for rows in blocks:
                if table is None:
                    table = tables.setdefault(frozenset(rows.columns), Table())
                    table.paths.append(path)
                if len(table) >= SAMPLE_ROWS:
                    break
                table.blocks.append(rows)
    return [table for table in tables.values() if len(table)]
