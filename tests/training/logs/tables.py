"""A made-up site's own tables, under our names."""

import numpy as np

from ranker.site import Site
from tests.made_up import START, write_csv
from training.logs import read_log

SITE = Site(learn={"context": ["nights"], "fields": ["km", "board"]}, actions={"wishlist": "hotel"})


def shown(search, hotel, position, **columns):
    return {"search_id": search, "item_id": hotel, "position": position, "price": 100 + position} | columns


def told(search, second, action, hotel, **columns):
    return {
        "search_id": search,
        "timestamp": START + second,
        "action_type": action,
        "item_id": hotel,
    } | columns


def read_tables(folder, *tables, site=SITE, **options):
    paths = [write_csv(folder / f"table{i}.csv", rows) for i, rows in enumerate(tables)]
    return read_log(paths, site=site, **options)


def random_tables(searches, length=6, seed=0):
    """Rows of hotels shown, and events. Visitors like the nearest hotel, and book one click in three."""
    rng, rows, events = np.random.default_rng(seed), [], []
    for number in range(searches):
        search, second = f"q{number}", 600 * number
        asked = {"session_id": f"s{number // 2}", "user_id": f"u{number // 6}", "timestamp": START + second}
        asked |= {"city": rng.choice(["Lisbon", "Oslo"]), "nights": int(rng.integers(1, 5))}
        hotels, km = rng.choice(40, length, replace=False), rng.uniform(0, 5, length).round(1)
        chosen = np.argsort(km + rng.normal(0, 0.5, length))[: rng.choice([0, 1, 1, 1, 1, 2])]
        for place, hotel in enumerate(hotels):
            booked = place in chosen and rng.random() < 1 / 3
            value = round(rng.uniform(10, 40), 2) if booked else ""
            outcomes = {"clicked": int(place in chosen), "booked": int(booked), "value": value}
            fields = {"km": float(km[place]), "board": rng.choice(["none", "breakfast"])}
            rows.append(shown(search, f"h{hotel}", 2 * place + 5, **asked, **fields, **outcomes))
            looks = [("interaction item image", 0.7), ("wishlist", 0.3)] if place in chosen else []
            actions = [name for name, chance in looks if rng.random() < chance]
            actions += ["clickout item"] * (place in chosen) + ["booking"] * booked
            for action in actions:
                second += 10
                events.append(
                    told(search, second, action, f"h{hotel}", value=value * (action == "booking") or "")
                )
    return rows, events


def without(rows, *names):
    return [{name: value for name, value in row.items() if name not in names} for row in rows]


def renamed(rows, **names):
    return [{names.get(name, name): value for name, value in row.items()} for row in rows]
