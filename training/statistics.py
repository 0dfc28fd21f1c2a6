"""The tables that count clicks. A training row gets them from the other folds, so it never sees its label."""

import numpy as np

from ranker.arrays import Array, Bools, Ints, Records, spans
from ranker.events import Action
from ranker.features import columns_of, compute
from ranker.tables import TALLY, Tables
from training.examples import Examples
from training.vocabulary import rows_of

FOLDS = 5
BATCH = 100_000  # lists


class Statistics:
    """Sums per fold, from which the tables for any choice of folds follow."""

    def __init__(self, vocabulary: Tables, examples: Examples, folds: Ints) -> None:
        self._vocabulary = vocabulary
        longest = int(examples.lists.lengths.max())
        sizes = {
            "hotel": len(vocabulary.hotel_tallies),
            "city": len(vocabulary.city_tallies),
            "position": longest,
            "price_rank": longest + 1,  # the last row takes unknown prices
        }
        # Per fold and id: impressions, clicks, positions, known prices, their logs and those squared.
        self._sums = {name: np.zeros((FOLDS, 6, size)) for name, size in sizes.items()}
        self._placements: list[tuple[int, Array, Array]] = []  # fold, hotels, their positions
        self._touches = np.zeros((FOLDS, sizes["hotel"]), np.float32)
        for fold in range(FOLDS):
            own = examples.take(np.flatnonzero(folds == fold))
            for batch in own.batches(BATCH):
                self._add(fold, batch)
            self._touches[fold] = self._count_touches(own)
        clicked = examples.lists.impressions[examples.lists.contexts["hotels_start"] + examples.labels]
        self._pairs, self._folds = clicked ^ examples.lists.contexts["platform"], folds

    def _add(self, fold: int, batch: Examples) -> None:
        lists, vocabulary = batch.lists, self._vocabulary
        columns = columns_of(["position", "price_rank", "price"])
        positions, price_ranks, prices = compute(lists, vocabulary, columns, "request").matrix.T
        clicks = np.zeros(len(prices))
        clicks[batch.clicked_rows()] = 1
        log_prices = np.nan_to_num(np.log1p(prices.astype(np.float64)))
        keys = {
            "hotel": rows_of(vocabulary.hotel_ids, lists.impressions[batch.rows()]),
            "city": np.repeat(rows_of(vocabulary.city_ids, lists.contexts["city"]), lists.lengths),
            "position": positions.astype(np.int64),
            "price_rank": np.nan_to_num(price_ranks, nan=-1).astype(np.int64),
        }
        for name, key in keys.items():
            sums = self._sums[name][fold]
            key %= sums.shape[1]
            for total, weights in zip(
                sums, (None, clicks, positions, ~np.isnan(prices), log_prices, log_prices**2), strict=True
            ):
                total += np.bincount(key, weights, len(total))
        self._placements.append((fold, keys["hotel"].astype(np.int32), positions.astype(np.int16)))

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
        for fold, rows, positions in self._placements:
            if kept[fold]:
                hotels["expected"][:-1] += np.bincount(rows, rates[positions], len(hotels))[:-1]
        pair_ids, pair_clicks = np.unique(self._pairs[kept[self._folds]], return_counts=True)
        return self._vocabulary._replace(
            overall=_tallies(sums["position"].sum(axis=1, keepdims=True)),
            hotel_tallies=hotels,
            city_tallies=_tallies(sums["city"]),
            position_tallies=_tallies(sums["position"]),
            price_rank_tallies=_tallies(sums["price_rank"][:, :-1]),
            touches=self._touches[kept].sum(axis=0),
            pair_ids=pair_ids,
            pair_clicks=np.append(pair_clicks, 0).astype(np.float32),
        )


def _tallies(sums: Array) -> Records:
    shown, clicks, positions, priced, log_prices, squares = sums
    tallies = np.zeros(len(shown), TALLY)
    tallies["shown"], tallies["clicks"] = shown, clicks
    with np.errstate(invalid="ignore"):  # 0/0: nothing is known
        tallies["position"], tallies["log_price"] = positions / shown, log_prices / priced
        tallies["log_price_spread"] = np.sqrt(np.maximum(squares / priced - (log_prices / priced) ** 2, 0))
    return tallies
