"""Progress on standard error: a bar on a terminal, and a line per task anywhere."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from ranker.schema import Schema

# A notebook draws standard error as a warning, claims to be a terminal though it cannot redraw a bar, and
# would get each of rich's lines as an output of its own. There, progress is plain lines in one output.
IN_NOTEBOOK = Console().is_jupyter
console = Console(
    stderr=not IN_NOTEBOOK,
    force_terminal=False if IN_NOTEBOOK else None,
    force_jupyter=False,
    highlight=False,
    markup=False,
    emoji=False,
    soft_wrap=True,
)

QUIET_SECONDS = 10 if IN_NOTEBOOK else 60  # without a bar, the longest that a task stays silent


@contextmanager
def progress(name: str, steps: int | None = None) -> Iterator[Callable[[], None]]:
    """Yields the function to call after each step."""
    started = spoke = time.monotonic()
    columns = TextColumn(name), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(name, total=steps)

        def advance() -> None:
            nonlocal spoke
            bar.advance(task)
            if not console.is_terminal and time.monotonic() - spoke > QUIET_SECONDS:
                spoke = time.monotonic()
                console.print(f"{name}: {bar.tasks[0].completed:,.0f} of {steps:,}")

        yield advance
    console.print(f"{name}: {time.monotonic() - started:.1f} s")


def print_counts(events: int, clickouts: int, dropped: Counter[str]) -> None:
    console.print(f"{events:,} events, {clickouts:,} usable clickouts")
    for reason, count in dropped.most_common():
        console.print(f"  dropped {count:,}: {reason}")


def print_schema(schema: Schema) -> None:
    if schema.columns:
        console.print("Columns:", ", ".join(f"{column.label} ({column.kind})" for column in schema.columns))
    for label, reason in schema.left_out.items():
        console.print(f"  left out {label}: {reason}")
    if schema.actions:
        console.print("Further actions:", ", ".join(action.name for action in schema.actions))
