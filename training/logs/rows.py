"""A block of a file's rows as text, and the account of the rows that are dropped."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np
import pyarrow as pa

from ranker.arrays import Bools, Ints
from ranker.errors import AhaError
from ranker.list_text import split_list
from training.logs.layouts import Layout
from training.logs.separators import Separators

Arrow: TypeAlias = Any  # a pyarrow array or table; pyarrow has no type information

STRAY_ROWS = 5  # so few prove nothing, unless every row is one


class Fault(NamedTuple):
    reason: str
    fix: str
    stray_share: float = 0.05  # any more, and the file is being misread
    drops: bool = True  # or else the row is kept, and only a sign of misreading


@dataclass
class Tally:
    """The faults of one file or of many. Stray rows are dropped, but many are a sign of misreading."""

    faults: Counter[Fault] = field(default_factory=Counter)
    checked: Counter[Fault] = field(default_factory=Counter)
    examples: dict[Fault, tuple[str, str]] = field(default_factory=dict)  # where the first is, and its value

    def update(self, other: "Tally") -> None:
        self.faults += other.faults
        self.checked += other.checked
        self.examples = other.examples | self.examples

    def __add__(self, other: "Tally") -> "Tally":
        both = Tally()
        both.update(self)
        both.update(other)
        return both

    @property
    def dropped(self) -> Counter[str]:
        return Counter({fault.reason: count for fault, count in self.faults.items() if fault.drops})

    def require_stray(self, *, strict: bool = False) -> None:
        for fault, count in self.faults.most_common():
            checked = self.checked[fault]
            many = count > max(STRAY_ROWS, fault.stray_share * checked)
            if many or strict or (fault.drops and count == checked > 1):
                where, value = self.examples[fault]
                shown = f" ({value!r})" if value else ""
                raise AhaError(
                    f"{where}: {fault.reason}{shown}, in {count:,} of {checked:,} rows. {fault.fix}"
                )


@dataclass
class Source:
    """One file, and what has been found in it so far."""

    path: Path
    layout: Layout
    partitions: dict[str, str | None] = field(
        default_factory=dict
    )  # the columns that its folders' names hold
    unit: str = "line"
    delimiter: str = ""
    header: list[str] = field(default_factory=list)  # in JSON, the keys met so far
    tally: Tally = field(default_factory=Tally)
    separators: Separators = field(default_factory=Separators)

    def where(self, line: int) -> str:
        return f"{self.path}, {self.unit} {line}"

    def fail(self, line: int, cause: str) -> NoReturn:
        raise AhaError(f"{self.where(line)}: {cause}") from None

    def note(self, fault: Fault, line: int, value: str, count: int = 1) -> None:
        self.tally.faults[fault] += count
        if fault not in self.tally.examples:
            self.tally.examples[fault] = self.where(line), value[:80]

    def with_partitions(self, header: Sequence[str]) -> list[str]:
        """The file's own columns, then those of its folders that it lacks."""
        own, known = set(self.layout.recognise(header).values()), self.layout.recognise(list(self.partitions))
        return [*header, *(key for i, key in enumerate(self.partitions) if known.get(i) not in own)]

    def locate(self, header: Sequence[str], where: str) -> dict[str, int]:
        """Check and keep the header. Gives the place of each of our columns that the file itself has."""
        self.header[:] = self.with_partitions(header)
        return {name: i for name, i in self.layout.locate(self.header, where).items() if i < len(header)}

    def split(self, line: int, column: str, text: str) -> list[str]:
        try:
            return split_list(text)
        except ValueError as error:
            self.fail(line, f"{text[:80]!r} in {column} is no list: {error}.")

    def finish(self) -> None:
        """Once the file is read, raise if it has been misread."""
        self.tally.require_stray(strict=self.layout.strict)
        if doubt := self.separators.doubt():
            self.fail(*doubt)


class Rows:
    """Columns of strings or lists of strings, under the layout's names, with each row's line."""

    def __init__(self, source: Source, columns: dict[str, Arrow], lines: Ints) -> None:
        self.source, self.columns, self.lines = source, columns, lines
        self.kept = np.ones(len(lines), bool)
        values = list(source.partitions.values())
        for i, name in source.layout.recognise(list(source.partitions)).items():
            columns.setdefault(name, pa.repeat(pa.scalar(values[i], pa.string()), len(lines)))

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, column: str) -> Arrow:
        return self.columns[column] if column in self.columns else pa.nulls(len(self), pa.string())

    def check(self, faulty: Bools, fault: Fault, column: str, among: Bools | None = None) -> None:
        """Drop or note the faulty rows, each under its first fault. Only those `among` can have this one."""
        self.source.tally.checked[fault] += len(self) if among is None else int(among.sum())
        rows = np.flatnonzero(faulty & self.kept)
        if len(rows):
            self.kept[rows] = not fault.drops
            self.source.note(fault, self.lines[rows[0]], str(self[column][rows[0]].as_py() or ""), len(rows))
