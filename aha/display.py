"""Results that read well in a terminal and in a notebook."""

import io
from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from aha.errors import fixable

WIDTH = 400  # so that no cell is ever cut short


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def as_text(self) -> str:
        from rich import box, console, table

        drawn, text = table.Table(*self.header, box=box.SIMPLE_HEAD, pad_edge=False), io.StringIO()
        for row in self.rows:
            drawn.add_row(*row)
        console.Console(
            file=text, width=WIDTH, markup=False, emoji=False, force_terminal=False, force_jupyter=False
        ).print(drawn)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    def as_html(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            return "".join(f'<{tag} style="text-align: left">{escape(cell)}</{tag}>' for cell in cells)

        body = "".join(f"<tr>{line('td', row)}</tr>" for row in self.rows)
        return f"<table><thead><tr>{line('th', self.header)}</tr></thead><tbody>{body}</tbody></table>"


class Displayed:
    """`print` gives its sentences and tables as text, and a notebook shows them as HTML."""

    def _parts(self) -> Iterator[str | Table]:
        raise NotImplementedError

    @fixable()
    def __str__(self) -> str:
        return "\n".join(part if isinstance(part, str) else part.as_text() for part in self._parts())

    def __repr__(self) -> str:
        return str(self)

    @fixable()
    def _repr_html_(self) -> str:
        parts = self._parts()
        return "\n".join(
            f"<p>{escape(part)}</p>" if isinstance(part, str) else part.as_html() for part in parts
        )
