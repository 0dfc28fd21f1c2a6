"""The log that the site would keep without aha."""

import csv
from collections.abc import Iterable
from pathlib import Path

from training.simulator.live.browsing import Habits, browse
from training.simulator.live.orders import OwnOrder
from training.simulator.live.searches import CITIES, Search, catalogue, hotels_in
from training.simulator.text import HOTELS_HEADER, LOG_HEADER, hotel_lines


def write_hotels(path: Path) -> None:
    with path.open("xb") as file:
        file.write(HOTELS_HEADER)
        file.writelines(hotel_lines(catalogue(), hotels_in(city)) for city in CITIES)


def write_log(path: Path, searches: Iterable[Search], habits: Habits) -> None:
    """These visitors under the site's own order, in trivago's format. The file must be new."""
    with path.open("x", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, LOG_HEADER.decode().strip().split(","), lineterminator="\n")
        writer.writeheader()
        for search in searches:
            for event in browse(search, habits, OwnOrder()):
                lists = {name: "|".join(map(str, event.get(name, ()))) for name in ("impressions", "prices")}
                writer.writerow(event | lists)
