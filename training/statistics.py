"""The tables that count clicks. A training row gets them from the other folds, so it never sees its label."""

import copy

import numpy as np

from ranker.arrays import Array, Bools, Ints, Records, spans
from ranker.events import MAX_HOTELS, Action
from ranker.features import columns_of, compute
from ranker.tables import TALLY, Tables
from training.counts import Counts
from training.examples import Examples
from training.split import lots
from training.vocabulary import rows_of

FOLDS = 5
BATCH = 100_000  # lists
GRAIN = 2.0**-24  # logs of prices are summed as whole numbers of it, which add up the same in any order
POSITION_BITS = MAX_HOTELS.bit_length()


def folds_of(examples: Examples, seed: int) -> Ints:
    """A fold for each click, by its user alone."""
    return lots(examples.owners, seed) % FOLDS


class Statistics:
    """Sums per fold, from which the tables for any choice of folds follow. Those of partitions add up."""

    def __init__(self, vocabulary: Tables, examples: Examples, folds: Ints) -> None:
        self._vocabulary = vocabulary
        sizes = {
            "hotel": len(vocabulary.hotel_tallies),
            "city": len(vocabulary.city_tallies),
            "position": MAX_HOTELS,
            "price_rank": MAX_HOTELS + 1,  # the last row takes unknown prices
        }
        # Per fold and id: impressions, clicks, positions, known prices, their logs and those squared.
        self._sums = {name: np.zeros((FOLDS, 6, size), np.int64) for name, size in sizes.items()}
        self._touches = np.zeros((FOLDS, sizes["hotel"]), np.int32)
        self._placements: list[Counts] = []  # per fold, of a hotel's row and its position
        self._pairs: list[Counts] = []  # per fold, the clicks on a hotel from a platform
        for fold in range(FOLDS):
            own = examples.take(np.flatnonzero(folds == fold))
            placed = [self._add(fold, batch) for batch in own.batches(BATCH)]
            self._placements.append(Counts.of(np.concatenate([np.zeros(0, np.int64), *placed])))
            self._touches[fold] = self._count_touches(own)
            clicked = own.lists.impressions[own.lists.contexts["hotels_start"] + own.labels]
            self._pairs.append(Counts.of(clicked ^ own.lists.contexts["platform"]))

    def __add__(self, other: "Statistics") -> "Statistics":
        both = copy.copy(self)
        both._sums = {name: sums + other._sums[name] for name, sums in self._sums.items()}
        both._touches = self._touches + other._touches
        both._placements = [self._placements[fold] + other._placements[fold] for fold in range(FOLDS)]
        both._pairs = [self._pairs[fold] + other._pairs[fold] for fold in range(FOLDS)]
        return both

    def _add(self, fold: int, batch: Examples) -> Ints:
        """Add a batch to the sums, and return its placements."""
        lists, vocabulary = batch.lists, self._vocabulary
        columns = columns_of(["position", "price_rank", "price"])
        positions, price_ranks, prices = compute(lists, vocabulary, columns, "request").matrix.T
        clicks = np.zeros(len(prices))
        clicks[batch.clicked_rows()] = 1
        logs = np.rint(np.nan_to_num(np.log1p(prices.astype(np.float64))) / GRAIN)
        amounts = None, clicks, positions, ~np.isnan(prices), logs, np.rint(logs**2 * GRAIN)
        keys = {
            "hotel": rows_of(vocabulary.hotel_ids, lists.impressions[batch.rows()]),
            "city": np.repeat(rows_of(vocabulary.city_ids, lists.contexts["city"]), lists.lengths),
            "position": positions.astype(np.int64),
            "price_rank": np.nan_to_num(price_ranks, nan=-1).astype(np.int64),
        }
        for name, key in keys.items():
            sums = self._sums[name][fold]
            key %= sums.shape[1]
            for total, weights in zip(sums, amounts, strict=True):
                total += np.bincount(key, weights, len(total)).astype(np.int64)
        return np.asarray(keys["hotel"] << POSITION_BITS | keys["position"])

    def _count_touches(self, examples: Examples) -> Array:
        """Per hotel, the sessions that did something other than click it, up to their last clickout."""
        contexts, size = examples.lists.contexts, self._touches.shape[1]
        last = len(contexts) - 1 - np.unique(contexts["session"][::-1], return_index=True)[1]
        starts, stops = contexts["events_start"][last], contexts["events_stop"][last]
        events = examples.lists.events[spans(starts, stops)]
        hotels = rows_of(self._vocabulary.hotel_ids, events["reference"])
        looks = (
            (hotels >= 0) & (events["action"] > Action.CLICKOUT) & (events["action"] <= Action.ITEM_SEARCH)
        )
        sessions = np.repeat(np.arange(len(last)), stops - starts)
        return np.bincount(np.unique((sessions * size + hotels)[looks]) % size, minlength=size)

    def tables(self, without_fold: int | None = None) -> Tables:
        kept: Bools = np.arange(FOLDS) != without_fold
        sums = {name: sums[kept].sum(axis=0) for name, sums in self._sums.items()}
        sums["hotel"][:, -1] = sums["city"][:, -1] = 0  # nothing is known of an unknown id
        shown, clicks = sums["position"][:2]
        hotels, rates = _tallies(sums["hotel"]), clicks / np.maximum(shown, 1)
        pairs = Counts.of(np.zeros(0, np.int64))
        for fold in np.flatnonzero(kept):
            placed = self._placements[fold]
            expected = rates[placed.ids & (1 << POSITION_BITS) - 1] * placed.counts
            hotels["expected"][:-1] += np.bincount(placed.ids >> POSITION_BITS, expected, len(hotels))[:-1]
            pairs += self._pairs[fold]
        longest = np.count_nonzero(self._sums["position"][:, 0].sum(axis=0))
        return self._vocabulary._replace(
            overall=_tallies(sums["position"].sum(axis=1, keepdims=True)),
            hotel_tallies=hotels,
            city_tallies=_tallies(sums["city"]),
            position_tallies=_tallies(sums["position"][:, :longest]),
            price_rank_tallies=_tallies(sums["price_rank"][:, :longest]),
            touches=self._touches[kept].sum(axis=0).astype(np.float32),
            pair_ids=pairs.ids,
            pair_clicks=np.append(pairs.counts, 0).astype(np.float32),
        )


def _tallies(sums: Array) -> Records:
    shown, clicks, positions, priced, log_prices, squares = sums
    tallies = np.zeros(len(shown), TALLY)
    tallies["shown"], tallies["clicks"] = shown, clicks
    with np.errstate(invalid="ignore"):  # 0/0: nothing is known
        tallies["position"], mean = positions / shown, log_prices * GRAIN / priced
        variance = squares * GRAIN / priced - mean**2
    tallies["log_price"] = mean
    tallies["log_price_spread"] = np.sqrt(np.where(variance <= GRAIN, 0, variance))  # rounding is no spread
    return tallies
