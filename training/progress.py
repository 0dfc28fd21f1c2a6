"""Progress on standard error: a bar on a terminal, and a line per task anywhere."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event, Lock

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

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


_bars = Progress(
    TextColumn("{task.description}"),
    BarColumn(),
    MofNCompleteColumn(),
    TimeElapsedColumn(),
    console=console,
    transient=True,
)
_bars_lock = Lock()
_stop: ContextVar[Event | None] = ContextVar("stop", default=None)


@contextmanager
def stopped_by(stop: Event) -> Iterator[None]:
    """Once `stop` is set, this thread's tasks raise `CancelledError` at their next step."""
    token = _stop.set(stop)
    try:
        yield
    finally:
        _stop.reset(token)


@contextmanager
def _bar(name: str, steps: int | None) -> Iterator[TaskID]:
    """Tasks that run at once share one display, since they may end in any order."""
    with _bars_lock:
        task = _bars.add_task(name, total=steps)
    try:
        with _bars_lock:
            if console.is_terminal:
                _bars.start()
        yield task
    finally:
        with _bars_lock:
            _bars.remove_task(task)
            if not _bars.tasks and _bars.live.is_started:
                _bars.stop()


@contextmanager
def progress(name: str, steps: int | None = None) -> Iterator[Callable[[], None]]:
    """Yields the function to call after each step."""
    started = spoke = time.monotonic()
    stop, done = _stop.get(), itertools.count(1)
    with _bar(name, steps) as task:

        def advance() -> None:
            nonlocal spoke
            if stop and stop.is_set():
                raise CancelledError
            _bars.advance(task)
            step = next(done)
            if not console.is_terminal and time.monotonic() - spoke > QUIET_SECONDS:
                spoke = time.monotonic()
                console.print(f"{name}: {step:,} of {steps:,}")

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
