"""The parts of a page that needs no other file. Whatever is passed as text stays text."""

import base64
import io
from collections.abc import Iterable
from html import escape

from matplotlib.figure import Figure

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.5rem } img { max-width: 100% } pre { white-space: pre-wrap }
p, td, pre { overflow-wrap: anywhere }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .25rem 1.2rem .25rem 0; border-bottom: 1px solid #dde2e8 }
.warning { background: #fff3cd; padding: .6rem 1rem }
.verdict { background: #eef3f9; padding: .6rem 1rem; font-weight: 600 }
@media (max-width: 40rem) {
  table, tbody, tr { display: block } thead { display: none }
  tr { padding: .4rem 0; border-bottom: 1px solid #dde2e8 }
  td { display: flex; justify-content: space-between; gap: 1rem; padding: 0; border: 0; text-align: right }
  td::before { content: attr(data-title); color: #566; text-align: left; flex: none; max-width: 45% }
  td:first-child { font-weight: 600 }
}
"""


def document(title: str, parts: Iterable[str]) -> str:
    """`parts` are HTML."""
    head = (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>aha: {escape(title)}</title>'
        f'<meta name="viewport" content="width=device-width"><style>{STYLE}</style><h1>{escape(title)}</h1>'
    )
    return "\n".join([head, *parts, "</html>"])


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    """On a narrow screen each row is a block, in which every cell has its title beside it."""
    titles = [escape(title) for title in header]

    def line(row: Iterable[str]) -> str:
        cells = zip(titles, row, strict=True)
        return (
            "<tr>"
            + "".join(f'<td data-title="{title}">{escape(cell)}</td>' for title, cell in cells)
            + "</tr>"
        )

    head = "".join(f"<th>{title}</th>" for title in titles)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(map(line, rows))}</tbody></table>"


def paragraph(text: str, kind: str = "") -> str:
    return f'<p class="{kind}">{escape(text)}</p>'


def image(figure: Figure, description: str) -> str:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    source = base64.b64encode(svg.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{source}">'
