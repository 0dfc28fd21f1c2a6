"""Visitors who go on to book, some of them days later."""

import heapq
from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from ranker.arrays import Records
from training.simulator.live.browsing import CLICKOUT, Habits, Visitor, browse
from training.simulator.live.orders import Event, Orderer
from training.simulator.live.searches import Search

BOOKING = "booking"
WORTH_BOOKING = 3.0  # the liking at which half of the visitors book
NIGHTS = 2.5  # on average
PROMPT = 0.6  # the share of bookings that are made within the visit
PROMPT_SECONDS, LATE_SECONDS = 300, 86_400  # the median delay of each kind
SESSION_SECONDS = 1_800  # after so long a pause, the site gives the user a new session

OUTCOME = np.dtype(
    [
        ("clicks", "i8"),
        ("bookings", "i8"),
        ("value", "f8"),
        ("expected_value", "f8"),  # given the clickouts: the same on average, with far less noise
    ]
)


def _booking_of(search: Search, offer: int, chance: float, left_at: int) -> Event | None:
    # A stream of its own, so that the visit is the same with bookings and without.
    rng = np.random.default_rng(np.random.PCG64(search.stream).jumped())
    if expit(rng.logistic()) > chance:
        return None
    delay = 1 + int((PROMPT_SECONDS if rng.random() < PROMPT else LATE_SECONDS) * rng.lognormal())
    return search.visit(left_at + delay) | {
        "session_id": search.session_id + ("-later" if delay > SESSION_SECONDS else ""),
        "event_id": BOOKING,
        "action_type": BOOKING,
        "reference": search.hotels[offer],
        "value": round(float(search.commissions[offer] * rng.geometric(1 / NIGHTS)), 2),
    }


def count_outcomes(
    searches: Sequence[Search], habits: Habits, orderer: Orderer, ranks_again: bool = True
) -> Records:
    """Each visitor's OUTCOME, however late they book.

    The orderer hears of a booking when its time has come, so not of those still due after the last search.
    """
    outcomes = np.zeros(len(searches), OUTCOME)
    due: list[tuple[int, int, Event]] = []
    for number, search in enumerate(searches):
        while due and due[0][0] <= search.timestamp:
            orderer.record(heapq.heappop(due)[-1])
        events = browse(search, habits, orderer, ranks_again)
        clicked = [search.hotels.index(one["reference"]) for one in events if one["action_type"] == CLICKOUT]
        if not clicked:
            continue
        # The visitor may book the hotel that they like best of those.
        liking, outcome = Visitor(search).liking, outcomes[number]
        offer = clicked[liking[clicked].argmax()]
        chance = expit(liking[offer] - WORTH_BOOKING)
        outcome["clicks"], outcome["expected_value"] = (
            len(clicked),
            chance * search.commissions[offer] * NIGHTS,
        )
        if booking := _booking_of(search, offer, chance, events[-1]["timestamp"]):
            outcome["bookings"], outcome["value"] = 1, booking["value"]
            heapq.heappush(due, (booking["timestamp"], number, booking))
    return outcomes
