"""Notice lists of names that have commas between them, where there should be bars.

`Pool,Spa` may be two names, and `Bed, King` one. So they are never split, but a file is refused if it has no
proper list in that column, and a part of one cell turns up in another.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow.compute as pc

from ranker.arrays import Ints
from ranker.ids import plain_name
from ranker.list_text import SEPARATOR

NAME_LISTS = ("current_filters", "properties")  # other lists are found out by their prices and clicks
SAMPLE = 1_000  # distinct cells of a column

_OTHER_SEPARATOR = re.compile(r";|,(?!\d{3}\b)")  # but not the comma of `Under 1,000`


@dataclass
class Separators:
    proven: set[str] = field(default_factory=set)  # the columns in which a bar or an array was met
    cells: defaultdict[str, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))  # with lines

    def watch(self, column: str, text: Any, lines: Ints) -> None:
        if column not in NAME_LISTS or column in self.proven:
            return
        if pc.match_substring(text, SEPARATOR).true_count:
            self.proven.add(column)
        elif len(self.cells[column]) < SAMPLE:
            distinct = text.unique().drop_null()[:SAMPLE]
            firsts = lines[np.asarray(pc.index_in(distinct, text), np.int64)]
            for cell, line in zip(distinct.to_pylist(), firsts.tolist(), strict=True):
                self.cells[column].setdefault(plain_name(cell), line)

    def doubt(self) -> tuple[int, str] | None:
        """The line of a cell that seems to hold several names, and what to say of it."""
        for column in sorted(self.cells.keys() - self.proven):
            parts = {cell: set(map(str.strip, _OTHER_SEPARATOR.split(cell))) for cell in self.cells[column]}
            counts = Counter(part for of_cell in parts.values() for part in of_cell)
            for cell, line in self.cells[column].items():
                if len(parts[cell]) > 1 and any(counts[part] > 1 for part in parts[cell]):
                    return line, (
                        f"{cell[:80]!r} in {column} could be one name or several. Put | between names. "
                        "If it is one name, put a | after it."
                    )
        return None
