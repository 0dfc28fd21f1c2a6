"""What a visitor does with the lists that they are shown."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from ranker.arrays import Doubles, Ints
from training.simulator.live.orders import Event, Orderer
from training.simulator.live.searches import Search

SEARCH, OPEN, CLICKOUT = "search for destination", "interaction item image", "clickout item"
SECONDS_PER_STEP = 15

TASTE = 0.5  # how far a visitor's liking strays from a hotel's appeal
TEMPTING = 1.25  # the liking above which a hotel is worth a closer look
CONVINCING = 1.7  # the liking at which half of the closer looks convince
MOST_LOOKS = 6  # down the list
GIVING_UP = 0.25  # the chance after each look
SATISFIED = 0.4  # the chance that a clickout is the last
STRAIGHT = 0.8  # in the `list` funnel, the chance that a hotel is judged without being opened
SEEKING = 0.2  # multiplies the position bias of a visitor who knows which hotel they want


class Funnel(StrEnum):
    """Where clickouts are made."""

    LIST = "list"  # mostly straight from the list
    PAGE = "page"  # always on the hotel's page
    RETURN = "return"  # only on the list, after opening the hotel and finding it again


@dataclass(frozen=True)
class Habits:
    funnel: Funnel
    position_bias: float = 0.7  # one look notices the hotel at rank r with chance r to the minus this


class Look(NamedTuple):
    """What chance has in store for one look down the list."""

    attention: Doubles  # for each offer: it is noticed if this is below the chance of its place
    bar: float  # the liking that convinces
    straight: bool  # in the `list` funnel, the hotel is judged without being opened
    memory: float  # in the `return` funnel, it is found again if this is below the chance of its place


class Visitor:
    """All that chance decides is drawn beforehand, so that two orders differ only in what they cause."""

    def __init__(self, search: Search) -> None:
        rng, offers = np.random.default_rng(search.stream), len(search.hotels)
        self.liking = search.appeal + rng.normal(0, TASTE, offers)
        self.most_clicks = rng.geometric(SATISFIED)
        self.looks = [
            Look(rng.random(offers), rng.logistic(CONVINCING), rng.random() < STRAIGHT, rng.random())
            for _ in range(min(rng.geometric(GIVING_UP), MOST_LOOKS))
        ]


class Screen:
    """The list that the visitor sees, and what they have done so far."""

    def __init__(self, search: Search, orderer: Orderer) -> None:
        self._search, self._orderer = search, orderer
        self.events: list[Event] = []
        self.clicks = 0
        self.act(SEARCH, search.city)
        self.rank(opened=None)

    def rank(self, opened: int | None) -> None:
        self._order = self._orderer.order(self._search, self._now() + 1, opened)

    def chances(self, position_bias: float) -> Doubles:
        """The chance that each offer is noticed at its place."""
        return (1.0 + np.argsort(self._order)) ** -position_bias

    def open(self, offer: int) -> None:
        self.act(OPEN, self._search.hotels[offer])

    def click(self, offer: int) -> None:
        hotels, prices = self._search.hotels, self._search.prices
        shown = {"impressions": [hotels[i] for i in self._order], "prices": [prices[i] for i in self._order]}
        self.act(CLICKOUT, hotels[offer], **shown)
        self.clicks += 1

    def act(self, action: str, reference: str, **fields: Any) -> None:
        event = {"step": len(self.events) + 1, "action_type": action, "reference": reference, **fields}
        self.events.append(self._search.visit(self._now() + SECONDS_PER_STEP) | event)
        self._orderer.record(self.events[-1])

    def _now(self) -> int:
        return self._search.timestamp + SECONDS_PER_STEP * len(self.events)


def browse(search: Search, habits: Habits, orderer: Orderer, ranks_again: bool = True) -> list[Event]:
    """Play one visit. With `ranks_again`, the list is ordered anew on each return from a hotel's page."""
    visitor, screen = Visitor(search), Screen(search, orderer)
    tempting = visitor.liking > TEMPTING
    for look in visitor.looks:
        choices = np.flatnonzero(tempting & (look.attention < screen.chances(habits.position_bias)))
        if not len(choices):
            break
        offer = int(choices[visitor.liking[choices].argmax()])
        tempting[offer] = False
        wants = visitor.liking[offer] > look.bar
        opens = not (habits.funnel == Funnel.LIST and look.straight)
        seeks = wants and habits.funnel == Funnel.RETURN

        if opens:
            screen.open(offer)
        if wants and not seeks:
            screen.click(offer)
        stays = look is not visitor.looks[-1] and screen.clicks < visitor.most_clicks
        if opens and ranks_again and (stays or seeks):
            screen.rank(opened=offer)
        if seeks and look.memory < screen.chances(SEEKING * habits.position_bias)[offer]:
            screen.click(offer)
        if screen.clicks == visitor.most_clicks:
            break
    return screen.events


def count_clicks(
    searches: Iterable[Search], habits: Habits, orderer: Orderer, ranks_again: bool = True
) -> Ints:
    """Each visitor's clickouts."""
    visits = (browse(search, habits, orderer, ranks_again) for search in searches)
    return np.array([sum(event["action_type"] == CLICKOUT for event in events) for events in visits])
