"""A block of a file's rows as text, and the account of the rows that are dropped."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np
import pyarrow as pa

from ranker.arrays import Bools, Ints
from ranker.errors import AhaError
from training.logs.layouts import Layout

Arrow: TypeAlias = Any  # a pyarrow array or table; pyarrow has no type information

STRAY_ROWS = 5  # so few prove nothing, unless every row is one


class Fault(NamedTuple):
    reason: str
    fix: str
    stray_share: float = 0.05  # any more, and the file is being misread
    drops: bool = True  # or else the row is kept, and only a sign of misreading


@dataclass
class Source:
    """One file. It tells stray rows, which are dropped, from the signs that it is being misread."""

    path: Path
    layout: Layout
    unit: str = "line"
    delimiter: str = ""
    header: list[str] = field(default_factory=list)  # in JSON, the keys met so far
    faults: Counter[Fault] = field(default_factory=Counter)
    checked: Counter[Fault] = field(default_factory=Counter)
    examples: dict[Fault, tuple[int, str]] = field(default_factory=dict)

    def where(self, line: int) -> str:
        return f"{self.path}, {self.unit} {line}"

    def fail(self, line: int, cause: str) -> NoReturn:
        raise AhaError(f"{self.where(line)}: {cause}") from None

    def note(self, fault: Fault, line: int, value: str, count: int = 1) -> None:
        self.faults[fault] += count
        self.examples.setdefault(fault, (line, value[:80]))

    def check_faults(self) -> None:
        """Once the file is read, raise if its faults are more than stray."""
        for fault, count in self.faults.most_common():
            checked = self.checked[fault]
            many = count > max(STRAY_ROWS, fault.stray_share * checked)
            if many or self.layout.strict or (fault.drops and count == checked > 1):
                line, value = self.examples[fault]
                shown = f" ({value!r})" if value else ""
                self.fail(line, f"{fault.reason}{shown}, in {count:,} of {checked:,} rows. {fault.fix}")


class Rows:
    """Columns of strings or lists of strings, under the layout's names, with each row's line."""

    def __init__(self, source: Source, columns: dict[str, Arrow], lines: Ints) -> None:
        self.source, self.columns, self.lines = source, columns, lines
        self.kept = np.ones(len(lines), bool)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, column: str) -> Arrow:
        return self.columns[column] if column in self.columns else pa.nulls(len(self), pa.string())

    def check(self, faulty: Bools, fault: Fault, column: str, among: Bools | None = None) -> None:
        """Drop or note the faulty rows, each under its first fault. Only those `among` can have this one."""
        self.source.checked[fault] += len(self) if among is None else int(among.sum())
        rows = np.flatnonzero(faulty & self.kept)
        if len(rows):
            self.kept[rows] = not fault.drops
            self.source.note(fault, self.lines[rows[0]], str(self[column][rows[0]].as_py() or ""), len(rows))
