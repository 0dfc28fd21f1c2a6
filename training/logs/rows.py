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
from ranker.site import letters_of
from training.logs.layouts import Layout, is_learnt, require_within_limits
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
    examples: dict[Fault, tuple[str, str]] = field(default_factory=dict)  # where the first is, and what
    left_out: dict[str, str] = field(default_factory=dict)  # why, by the label of a hotel file's column
    unknown_actions: Counter[str] = field(default_factory=Counter)  # their rows, by name

    def update(self, other: "Tally") -> None:
        self.faults += other.faults
        self.checked += other.checked
        self.examples = other.examples | self.examples
        self.left_out = other.left_out | self.left_out
        self.unknown_actions += other.unknown_actions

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
                shown = f" ({value})" if value else ""
                raise AhaError(
                    f"{where}: {fault.reason}{shown}, in {count:,} of {checked:,} rows. {fault.fix}"
                )


@dataclass
class Source:
    """One file, and what has been found in it so far."""

    path: Path
    layout: Layout
    partitions: dict[str, str | None] = field(default_factory=dict)  # the columns in its folders' names
    number: int = 0  # in the order of reading
    unit: str = "line"
    delimiter: str = ""
    header: list[str] = field(default_factory=list)  # in JSON, the keys met so far
    tally: Tally = field(default_factory=Tally)
    separators: Separators = field(default_factory=Separators)

    def where(self, line: int) -> str:
        return f"{self.path}, {self.unit} {line}"

    def fail(self, line: int, cause: str) -> NoReturn:
        raise AhaError(f"{self.where(line)}: {cause}") from None

    def name_of(self, column: str) -> str:
        """As the file has it."""
        places = (i for i, name in self.layout.recognise(self.header).items() if name == column)
        return next((self.header[i].strip() for i in places), column)

    def unreadable(self, line: int, column: str, cause: str) -> None:
        if not (self.layout.lenient and is_learnt(column)):
            self.fail(line, cause)
        self.tally.left_out.setdefault(column, f"{self.where(line)}: {cause}")

    def note(self, fault: Fault, line: int, value: str, count: int = 1, column: str = "") -> None:
        self.tally.faults[fault] += count
        if fault not in self.tally.examples:
            shown = [repr(value[:80])] if value else []
            self.tally.examples[fault] = (
                self.where(line),
                " in ".join([*shown, self.name_of(column)] if column else shown),
            )

    def with_partitions(self, header: Sequence[str]) -> list[str]:
        """The file's own columns, then those of its folders that it lacks."""
        spelled = set(map(letters_of, header))
        return [*header, *(key for key in self.partitions if letters_of(key) not in spelled)]

    def locate(self, header: Sequence[str], where: str) -> dict[str, int]:
        """Check and keep the header. Gives the place of each column to read that the file itself has."""
        self.header[:] = self.with_partitions(header)
        self.layout = self.layout.shape_of(self.header)
        places = self.layout.locate(self.header, where)
        require_within_limits(places, where)
        return {name: i for name, i in places.items() if i < len(header)}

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
        for i, name in source.layout.recognise(source.header).items():
            if name not in columns and (key := source.header[i]) in source.partitions:
                columns[name] = pa.repeat(pa.scalar(source.partitions[key], pa.string()), len(lines))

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
            value = self[column][rows[0]].as_py()
            self.source.note(
                fault, self.lines[rows[0]], "" if value is None else str(value), len(rows), column
            )
