"""The parts of a page that needs no other file. Whatever is passed as text stays text."""

import base64
import io
from collections.abc import Iterable
from html import escape

from matplotlib.figure import Figure

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.5rem } img { max-width: 100% } div { overflow-x: auto }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .25rem 1.2rem .25rem 0; border-bottom: 1px solid #dde2e8 }
.warning { background: #fff3cd; padding: .6rem 1rem }
.verdict { background: #eef3f9; padding: .6rem 1rem; font-weight: 600 }
"""


def document(title: str, parts: Iterable[str]) -> str:
    """`parts` are HTML."""
    head = (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>aha: {escape(title)}</title>'
        f'<meta name="viewport" content="width=device-width"><style>{STYLE}</style><h1>{escape(title)}</h1>'
    )
    return "\n".join([head, *parts, "</html>"])


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    def line(tag: str, cells: Iterable[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<div><table>{line('th', header)}{''.join(line('td', row) for row in rows)}</table></div>"


def image(figure: Figure, description: str) -> str:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    source = base64.b64encode(svg.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{source}">'
