"""The log that the site would keep without aha."""

import csv
from collections.abc import Iterable
from pathlib import Path

from training.simulator.live.browsing import Habits, browse
from training.simulator.live.orders import OwnOrder
from training.simulator.live.searches import Search
from training.simulator.text import LOG_HEADER


def write_log(path: Path, searches: Iterable[Search], habits: Habits) -> None:
    """These visitors under the site's own order, in trivago's format. The file must be new."""
    with path.open("x", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, LOG_HEADER.decode().strip().split(","), lineterminator="\n")
        writer.writeheader()
        for search in searches:
            for event in browse(search, habits, OwnOrder()):
                lists = {name: "|".join(map(str, event.get(name, ()))) for name in ("impressions", "prices")}
                writer.writerow(event | lists)
