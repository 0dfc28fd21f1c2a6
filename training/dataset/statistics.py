"""The tables that count clicks. A training row gets them from the other folds, so it never sees its label."""

import copy
import itertools

import numpy as np

from ranker.arrays import Array, Bools, Ints, Records, spans
from ranker.events import IS_LOOK, MAX_HOTELS, Action
from ranker.features import columns_of, compute
from ranker.features.site import category_keys
from ranker.tables import CONTEXT_SCOPE, TALLY, Tables
from training.dataset.attention import Bias, click_credits
from training.dataset.counts import Counts, total
from training.dataset.examples import Examples
from training.dataset.split import random_by_id
from training.dataset.vocabulary import category_columns, rows_of

FOLDS = 5
BATCH = 100_000  # lists
GRAIN = 2.0**-24  # fractions are summed as whole numbers of it, which add up the same in any order

# What is summed over the impressions that have something in common. `seen` counts each by its attention,
# and `expected` by its share of the list's. Those two and the logarithms are in grains.
SUMS = ("shown", "seen", "clicks", "expected", "positions", "priced", "log_prices", "log_price_squares")


def folds_of(examples: Examples, seed: int) -> Ints:
    """A fold for each click, by its user alone."""
    return random_by_id(examples.owners, seed) % FOLDS


class Statistics:
    """Sums per fold, from which the tables for any choice of folds follow. Those of partitions add up.

    A click counts once, in the list where its hotel was found. Hotels that were not shown there do not count.
    """

    def __init__(self, vocabulary: Tables, examples: Examples, folds: Ints, bias: Bias) -> None:
        self._vocabulary, self._bias = vocabulary, bias
        sizes = {
            "hotel": len(vocabulary.hotel_tallies),
            "city": len(vocabulary.city_tallies),
            "category": len(vocabulary.category_tallies),
            "position": MAX_HOTELS,
            "price_rank": MAX_HOTELS + 1,  # the last row takes unknown prices
        }
        self._sums = {name: np.zeros((FOLDS, len(SUMS), size), np.int64) for name, size in sizes.items()}
        self._touches = np.zeros((FOLDS, sizes["hotel"]), np.int32)
        self._pairs = [Counts.of(np.zeros(0, np.int64))] * FOLDS  # the clicks on a hotel from a platform
        for fold in range(FOLDS):
            in_fold = examples.take(np.flatnonzero(folds == fold))
            for batch in in_fold.before_browsing().batches(BATCH):
                self._add(fold, batch)
            self._touches[fold] = self._count_touches(in_fold)

    def __add__(self, other: "Statistics") -> "Statistics":
        both = copy.copy(self)
        both._sums = {name: sums + other._sums[name] for name, sums in self._sums.items()}
        both._touches = self._touches + other._touches
        both._pairs = [self._pairs[fold] + other._pairs[fold] for fold in range(FOLDS)]
        return both

    def _add(self, fold: int, batch: Examples) -> None:
        lists, vocabulary, clicked = batch.lists, self._vocabulary, batch.clicked_rows()
        columns = columns_of(["position", "price_rank", "price"])
        positions, price_ranks, prices = compute(lists, vocabulary, columns, "request").matrix.T
        hotels, attention = lists.impressions[batch.rows()], self._bias.attention(batch)
        shown, owners = attention > 0, np.arange(len(batch)).repeat(lists.lengths)
        logs = _grains(np.nan_to_num(np.log1p(prices.astype(np.float64)))).astype(np.float64)
        amounts = {
            "shown": shown,
            "seen": _grains(attention),
            "clicks": np.bincount(clicked, minlength=len(shown)),
            "expected": _grains(attention / np.bincount(owners, shown)[owners]),
            "positions": positions,
            "priced": ~np.isnan(prices),
            "log_prices": logs,
            "log_price_squares": np.rint(logs**2 * GRAIN),
        }
        keys = {
            "hotel": rows_of(vocabulary.hotel_ids, hotels),
            "city": rows_of(vocabulary.city_ids, lists.contexts["city"])[owners],
            "position": positions.astype(np.int64),
            "price_rank": np.nan_to_num(price_ranks, nan=-1).astype(np.int64),
        }
        of_hotels = (
            one for one in category_columns(vocabulary) if vocabulary.columns["scope"][one] != CONTEXT_SCOPE
        )
        categories = (
            ("category", rows_of(vocabulary.category_ids, category_keys(lists, vocabulary, column)))
            for column in of_hotels
        )
        for name, key in itertools.chain(keys.items(), categories):
            sums = self._sums[name][fold]
            key %= sums.shape[1]
            for column, amount in zip(sums, SUMS, strict=True):
                column += np.bincount(key, amounts[amount] * shown, len(column)).astype(np.int64)
        credits = _grains(click_credits(attention[clicked], self._bias.weight_clip))
        self._pairs[fold] += Counts.weighted(hotels[clicked] ^ lists.contexts["platform"], credits)

    def _count_touches(self, examples: Examples) -> Array:
        """Per hotel, the sessions that did something other than click it, up to their last clickout."""
        contexts, size = examples.lists.contexts, self._touches.shape[1]
        last = len(contexts) - 1 - np.unique(contexts["session"][::-1], return_index=True)[1]
        starts, stops = contexts["events_start"][last], contexts["events_stop"][last]
        events = examples.lists.events[spans(starts, stops)]
        hotels = rows_of(self._vocabulary.hotel_ids, events["reference"])
        looks = (hotels >= 0) & (IS_LOOK[events["action"]] | (events["action"] == Action.ITEM_SEARCH))
        sessions = np.repeat(np.arange(len(last)), stops - starts)
        return np.bincount(np.unique((sessions * size + hotels)[looks]) % size, minlength=size)

    def tables(self, without_fold: int | None = None) -> Tables:
        kept: Bools = np.arange(FOLDS) != without_fold
        sums = {name: sums[kept].sum(axis=0) for name, sums in self._sums.items()}
        for name in ("hotel", "city", "category"):
            sums[name][:, -1] = 0  # nothing is known of an unknown id
        pairs = total(self._pairs[fold] for fold in np.flatnonzero(kept))
        longest = np.flatnonzero(self._sums["position"].any(axis=(0, 1))).max(initial=0) + 1
        return self._vocabulary._replace(
            overall=_tallies(sums["position"].sum(axis=1, keepdims=True)),
            hotel_tallies=_tallies(sums["hotel"], by_attention=True),
            city_tallies=_tallies(sums["city"]),
            category_tallies=_tallies(sums["category"]),
            position_tallies=_tallies(sums["position"][:, :longest]),
            price_rank_tallies=_tallies(sums["price_rank"][:, :longest]),
            touches=self._touches[kept].sum(axis=0).astype(np.float32),
            pair_ids=pairs.ids,
            pair_clicks=np.append(pairs.counts * GRAIN, 0).astype(np.float32),
        )


def _grains(values: Array) -> Ints:
    return np.asarray(np.rint(values / GRAIN), np.int64)


def _tallies(columns: Array, *, by_attention: bool = False) -> Records:
    """`by_attention` counts an impression in a good place for more, so that rates allow for the place."""
    sums = dict(zip(SUMS, columns, strict=True))
    tallies = np.zeros(columns.shape[1], TALLY)
    tallies["shown"] = sums["seen"] * GRAIN if by_attention else sums["shown"]
    tallies["clicks"], tallies["expected"] = sums["clicks"], sums["expected"] * GRAIN
    with np.errstate(invalid="ignore"):  # 0/0: nothing is known
        tallies["position"] = sums["positions"] / sums["shown"]
        mean = sums["log_prices"] * GRAIN / sums["priced"]
        variance = sums["log_price_squares"] * GRAIN / sums["priced"] - mean**2
    tallies["log_price"] = mean
    tallies["log_price_spread"] = np.sqrt(np.where(variance <= GRAIN, 0, variance))  # rounding is no spread
    return tallies
