"""A made-up site whose visitors click at random, and book by rules that a test chooses."""

import numpy as np

from ranker.events import Action
from ranker.ids import hash_id
from tests.made_up import log_of, row

HOTELS = [f"h{number}" for number in range(12)]
BOOKED_MOST = HOTELS[:4]
COMMISSION = 0.1


def booking(session, second, hotel, value=None, **columns):
    return row(session, second, Action.BOOKING, hotel, value=value, **columns)


def log_with_bookings(folder, rows):
    """Rows happen in the order given. Those with the same `search` are clicks on one list."""
    log = log_of(folder, [one | {"step": step} for step, one in enumerate(rows)])
    steps = log.events["step"][log.clickouts["event"]]
    log.clickouts["search"] = [hash_id(rows[step].get("search")) for step in steps]
    return log


def market(
    clicks,
    *,
    seed=0,
    every=60,
    delay=lambda _rng: 5,
    rate=lambda hotel: 0.6 if hotel in BOOKED_MOST else 0.15,
):
    """A click by a new user `every` so many seconds. Bookings due after the last click are cut off."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(clicks):
        listed, prices = rng.choice(HOTELS, 5, replace=False), rng.lognormal(4.6, 0.5, 5).round()
        chosen, second, user = rng.integers(5), every * number, f"u{seed}-{number}"
        rows.append(
            row(f"s{seed}-{number}", second, Action.CLICKOUT, listed[chosen], listed, prices, user_id=user)
        )
        if rng.random() < rate(listed[chosen]) and (booked := second + delay(rng)) < every * clicks:
            value = COMMISSION * prices[chosen] * rng.uniform(0.8, 1.2)
            rows.append(booking(f"b{seed}-{number}", booked, listed[chosen], value, user_id=user))
    return rows
