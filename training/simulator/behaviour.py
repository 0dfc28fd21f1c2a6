"""What visitors do. All the sessions of a chunk make their moves side by side, until the last has left."""

import numpy as np
from numpy.random import Generator

from ranker.arrays import Array, Ints, Records
from ranker.events import TRIVAGO_ACTIONS, Action
from training.simulator import habits
from training.simulator.catalogue import Catalogue, draw
from training.simulator.site import NO_OFFER, OFFERS, PAGE, REQUIRES, Site
from training.simulator.visitors import Visitors
from training.simulator.visits import ROW, WORDS, Visits
from training.simulator.vocabulary import FILTERS, NEAR_A_PLACE, ORDERS, PLACES, SORT_BUTTON


class Browsing:
    """Each method is one kind of move, made by the sessions `who`."""

    def __init__(self, rng: Generator, catalogue: Catalogue, visitors: Visitors) -> None:
        self.rng, self.catalogue, self.visitors = rng, catalogue, visitors
        self.site = Site(rng, catalogue, len(visitors))
        self.liking = np.zeros((len(visitors), OFFERS), np.float32)
        self.touched = np.zeros((len(visitors), OFFERS), bool)
        self.focus = np.full(len(visitors), NO_OFFER)  # the offer last touched, until the list changes
        self.last_move = np.full(len(visitors), habits.ARRIVAL)
        self.clicked = np.zeros(len(visitors), bool)
        self.rows: list[Records] = []
        self.lists: list[tuple[Array, Array, Array]] = []
        self.clickouts = 0

    def play(self) -> Visits:
        moves = {
            Action.ITEM_SEARCH: self.search_for_hotel,
            Action.SORT: self.sort,
            Action.FILTER: self.filter,
            Action.DESTINATION: self.search_for_city,
            Action.POI: self.search_for_place,
        }
        who = np.arange(len(self.visitors))
        self.arrive(who, self.visitors.city)
        while len(who):
            move = self.next_move(who)
            stays = move <= TRIVAGO_ACTIONS
            who, move = who[stays], move[stays]
            self.touch(who[move < Action.ITEM_SEARCH], move[move < Action.ITEM_SEARCH])
            for action, make in moves.items():
                if action in move:
                    make(who[move == action])
            self.last_move[who] = move
        rows = np.concatenate(self.rows)
        lists = (np.concatenate(part) for part in zip(*self.lists, strict=True))
        return Visits(rows[np.argsort(rows["session"], kind="stable")], *lists)

    def next_move(self, who: Ints) -> Ints:
        odds = habits.NEXT_MOVE[self.last_move[who]]
        odds[:, -1] *= (
            np.where(self.clicked[who], 1, habits.LEAVING_EMPTY_HANDED) / self.visitors.persistence[who]
        )
        odds[:, Action.IMAGE - 1] *= self.visitors.persistence[who] ** 0.5
        return 1 + self.pick(odds)

    def touch(self, who: Ints, move: Ints) -> None:
        """Look at a hotel, or click out to it."""
        near_the_end = (self.site.shown(who)[:, -5:] == self.focus[who, None]).any(axis=1)
        near_the_end &= (self.focus[who] != NO_OFFER) & self.site.has_next_page(who)
        self.site.page[who[near_the_end & (self.rng.random(len(who)) < habits.TURNS_THE_PAGE)]] += 1

        shown = self.site.shown(who)
        offer = self.choose(who, shown, self.attention(who, shown, move))
        rows = self.rows_of(who, move, self.site.hotels[who, offer])

        out = move == Action.CLICKOUT
        self.clicked[who[out]] = True
        rows["list"][out] = self.clickouts + np.arange(out.sum())
        self.clickouts += int(out.sum())
        page = who[out, None], shown[out]
        lengths = (shown[out] != NO_OFFER).sum(axis=1)
        self.lists.append((self.site.hotels[page], self.site.prices[page].astype(np.int64), lengths))

        count = np.where(move == Action.IMAGE, self.rng.geometric(1 / self.visitors.photos[who]), 1)
        photos = np.repeat(rows, count)
        photos["pause"] = 10 * (self.rng.random(len(photos)) > habits.SAME_SECOND)
        photos["pause"][np.cumsum(count) - count] = rows["pause"]
        self.rows.append(photos)

    def attention(self, who: Ints, shown: Ints, move: Ints) -> Array:
        """How much each position draws the eye, as log odds."""
        position = np.arange(PAGE)
        from_the_top = habits.TOP_OF_THE_LIST * (position == 0) - self.visitors.haste[who, None] * np.log1p(
            position
        )
        in_focus = (shown == self.focus[who, None]) & (shown != NO_OFFER)
        below = position - np.where(in_focus.any(axis=1), in_focus.argmax(axis=1), PAGE)[:, None]
        scrolling = np.where(below > 0, habits.SCROLLING_ON - 1.2 * np.log(np.maximum(below, 1)), -np.inf)
        staying = np.where(move == self.last_move[who], habits.REPEATING, habits.STAYING)[:, None]
        attention = (
            np.logaddexp(from_the_top, scrolling) + habits.SHORTLISTED * self.touched[who[:, None], shown]
        )
        return np.where(in_focus, staying, attention)

    def choose(self, who: Ints, shown: Ints, attention: Array | float) -> Ints:
        odds = np.exp(self.liking[who[:, None], shown] + attention) * (shown != NO_OFFER)
        offer: Ints = shown[np.arange(len(who)), self.pick(odds)]
        self.focus[who] = offer
        self.touched[who, offer] = True
        return offer

    def search_for_hotel(self, who: Ints) -> None:
        offer = self.choose(who, self.site.shown(who), 0)
        self.site.arrange(who, first=offer)
        self.rows.append(self.rows_of(who, Action.ITEM_SEARCH, self.site.hotels[who, offer]))

    def search_for_city(self, who: Ints) -> None:
        again = who[self.last_move[who] != habits.ARRIVAL]
        elsewhere = draw(self.rng, self.catalogue.popularity, len(again))
        self.arrive(
            again,
            np.where(self.rng.random(len(again)) < habits.ANOTHER_CITY, elsewhere, self.site.city[again]),
        )
        self.rows.append(self.rows_of(who, Action.DESTINATION, self.site.city[who]))

    def search_for_place(self, who: Ints) -> None:
        self.site.place[who] = self.rng.integers(len(PLACES), size=len(who))
        self.site.order[who] = NEAR_A_PLACE
        self.start_over(who)
        self.rows.append(self.rows_of(who, Action.POI, self.site.place[who]))

    def sort(self, who: Ints) -> None:
        """Open the menu, and perhaps pick an order. The smaller the budget, the likelier it is by price."""
        self.rows.append(self.rows_of(who, Action.SORT, WORDS.index(SORT_BUTTON)))
        who = who[self.rng.random(len(who)) < habits.PICKS_AN_ORDER]
        thrift = np.exp(-2 * self.visitors.budget[who, None] - 0.4) ** [o.price > 0 for o in ORDERS]
        self.site.order[who] = order = self.pick(thrift * [o.use for o in ORDERS])
        self.start_over(who)
        for number in np.unique(order):
            chosen, those = ORDERS[number], who[order == number]
            self.rows.append(self.rows_of(those, Action.SORT, WORDS.index(chosen.name)))
            if chosen.filter:
                self.rows.append(self.rows_of(those, Action.FILTER, WORDS.index(chosen.filter), at_once=True))

    def filter(self, who: Ints) -> None:
        """Switch a filter on or off, most likely one for something that the visitor cares about."""
        cares = (self.visitors.tastes[who] | self.site.filters[who])[:, None] & REQUIRES != 0
        control = self.pick(np.where(cares, 4, 1) * [f.use for f in FILTERS])
        self.site.filters[who] ^= REQUIRES[control]
        for number in np.unique(control):
            for later, name in enumerate(FILTERS[number].names):
                those = who[control == number]
                self.rows.append(self.rows_of(those, Action.FILTER, WORDS.index(name), at_once=later > 0))
        self.start_over(who)

    def arrive(self, who: Ints, city: Ints) -> None:
        self.site.search(who, city)
        offers = self.site.hotels[who], self.site.prices[who]
        self.liking[who] = self.visitors.liking(who, self.catalogue, city, *offers)
        self.touched[who] = False
        self.start_over(who)

    def start_over(self, who: Ints) -> None:
        self.site.arrange(who)
        self.focus[who] = NO_OFFER

    def pick(self, odds: Array) -> Ints:
        """One column of each row, as likely as its odds."""
        edges = np.cumsum(odds, axis=1, dtype=float)
        picked: Ints = (edges <= self.rng.random((len(odds), 1)) * edges[:, -1:]).sum(axis=1)
        return picked

    def rows_of(self, who: Ints, action: Ints | int, subject: Ints | int, at_once: bool = False) -> Records:
        rows = np.zeros(len(who), ROW)
        rows["session"], rows["action"], rows["subject"] = who, action, subject
        rows["city"], rows["filters"] = self.site.city[who], self.site.filters[who]
        rows["order"] = self.site.order[who]
        if not at_once:
            rows["pause"] = np.minimum(habits.PAUSE[action] * self.rng.lognormal(0, 1.4, len(who)), 1_800)
        return rows
