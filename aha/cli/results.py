"""The table that `aha train` and `aha evaluate` end with."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from training.dataset.visitors import bound_note
from training.evaluation.figures import FEWEST_USERS, SIMULATED, TITLES, WEIGHTED, with_interval


def print_figures(title: str, figures: dict[str, Any], simulated: bool) -> None:
    moments = figures, figures["before_browsing"]
    table = Table(
        "MRR [95% interval]", "at the click", "before browsing", box=box.SIMPLE_HEAD, pad_edge=False
    )
    for ranker, name in TITLES.items():
        table.add_row(name, *(with_interval(own["mrr"][ranker], own["intervals"][ranker]) for own in moments))
    gains = (own["differences"]["blend"]["last_touched"] for own in moments)
    table.add_row("blend - last touched", *(with_interval(**gain, sign="+") for gain in gains))
    console = Console(highlight=False, markup=False, width=100)
    console.print(f"\n{title}: {figures['clicks']:,} clicks by {figures['users']:,} users", table)
    if figures["users"] < FEWEST_USERS:
        console.print(f"With fewer than {FEWEST_USERS} users the intervals mean nothing. Use a longer log.")
    if figures["bounded_users"]:
        console.print(bound_note(figures["bounded_users"]))
    if figures["weighted"]:
        console.print(WEIGHTED)
    if simulated:
        console.print(SIMULATED)
