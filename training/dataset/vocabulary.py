"""The tables that no label enters: ids, their codes, and the hotels' properties."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ranker.arrays import Array, Ints, Records, offsets
from ranker.features.site import category_keys
from ranker.ids import NONE
from ranker.schema import NO_SCHEMA, Schema
from ranker.tables import (
    CATEGORY,
    CONTEXT_SCOPE,
    HOTEL,
    PROPERTY_WORDS,
    RARE,
    TALLY,
    Tables,
    empty_tables,
    with_schema,
)
from training.dataset.counts import Counts, total
from training.dataset.examples import Examples
from training.dataset.hotels import with_hotels
from training.logs.log import Hotels
from training.settings import Settings

MOST_CATEGORIES = 50_000  # of one column; the rarer ones count as unseen
NO_HOTELS = Hotels(np.zeros(0, np.int64), np.zeros(1, np.int64), np.zeros(0, np.int32), [])


def empty_tallies(count: int) -> Records:
    tallies = np.zeros(count, TALLY)
    tallies["position"] = tallies["log_price"] = tallies["log_price_spread"] = np.nan
    return tallies


def rows_of(ids: Ints, wanted: Array) -> Array:
    """The index of each id, or -1: the row for unknown ids."""
    return pd.Index(ids).get_indexer(pd.Index(wanted))


@dataclass(frozen=True)
class IdCounts:
    hotels: Counts
    cities: Counts
    platforms: Counts
    devices: Counts

    def __add__(self, other: "IdCounts") -> "IdCounts":
        return IdCounts(**{name: counts + getattr(other, name) for name, counts in vars(self).items()})


def count_ids(examples: Examples) -> IdCounts:
    places = (examples.lists.contexts[name] for name in ("city", "platform", "device"))
    return IdCounts(Counts.of(examples.lists.impressions[examples.rows()]), *map(Counts.of, places))


def build_vocabulary(
    seen: IdCounts, hotels: Hotels, settings: Settings, schema: Schema = NO_SCHEMA
) -> Tables:
    """Tables whose statistics are still blank, and that know no category of the schema's yet."""
    listed, codes = _codes(seen.hotels, settings.rare, settings.hotel_codes)
    undescribed = np.zeros(len(codes), HOTEL)
    undescribed["code"], undescribed["stars"], undescribed["rating"] = codes, np.nan, np.nan
    city_ids, city_codes = _codes(seen.cities, settings.rare)
    platform_ids, platform_codes = _codes(seen.platforms, settings.rare)
    device_ids, device_codes = _codes(seen.devices, settings.rare)
    tables = with_schema(empty_tables(), schema)._replace(
        hotel_ids=listed,
        hotels=undescribed,
        properties=np.zeros((len(codes), PROPERTY_WORDS), np.int64),
        property_ids=_commonest_properties(hotels),
        hotel_values=np.full((len(codes), len(schema.of("hotel"))), np.nan),
        city_ids=city_ids,
        city_codes=city_codes,
        platform_ids=platform_ids,
        platform_codes=platform_codes,
        device_ids=device_ids,
        device_codes=device_codes,
        overall=empty_tallies(1),
        hotel_tallies=empty_tallies(len(codes)),
        city_tallies=empty_tallies(len(city_ids) + 1),
        position_tallies=empty_tallies(1),
        price_rank_tallies=empty_tallies(1),
        touches=np.zeros(len(codes), np.float32),
        originals=hotels.originals,
    )
    return with_hotels(tables, hotels)


def category_columns(tables: Tables) -> list[int]:
    return list(np.flatnonzero(tables.columns["kind"] == CATEGORY).tolist())


def count_categories(examples: Examples, vocabulary: Tables) -> list[Counts]:
    """For each of the `category_columns`, in how many searches or impressions each value occurs."""
    counts, first_rows = [], offsets(examples.lists.lengths)[:-1]
    for column in category_columns(vocabulary):
        keys = category_keys(examples.lists, vocabulary, column)
        counts.append(
            Counts.of(keys[first_rows] if vocabulary.columns["scope"][column] == CONTEXT_SCOPE else keys)
        )
    return counts


def with_categories(vocabulary: Tables, counted: Iterable[list[Counts]], rare: int) -> Tables:
    """`counted` is each partition's `count_categories`."""
    ids, codes = [], []
    for seen in map(total, zip(*counted, strict=True)):
        commonest = np.sort(np.argsort(seen.counts, kind="stable")[-MOST_CATEGORIES:])
        column_ids, column_codes = _codes(Counts(seen.ids[commonest], seen.counts[commonest]), rare)
        ids.append(column_ids)
        codes.append(column_codes[:-1])
    order = np.argsort(np.concatenate(ids))
    return vocabulary._replace(
        category_ids=np.concatenate(ids)[order],
        category_codes=np.append(np.concatenate(codes)[order], RARE),
        category_tallies=empty_tallies(len(order) + 1),
    )


def _codes(seen: Counts, rare: int, most: int = 1 << 23) -> tuple[Ints, Ints]:
    """The distinct ids, and codes that rise with frequency. Features are float32, which bounds a code."""
    ids, counts = seen.ids[seen.ids != NONE], seen.counts[seen.ids != NONE]
    common = np.argsort(counts, kind="stable")[(counts < rare).sum() :][-most:]
    codes = np.full(len(ids) + 1, RARE, np.int64)
    codes[common] = np.arange(1, len(common) + 1)
    return ids, codes


def _commonest_properties(hotels: Hotels) -> Ints:
    hashes = hotels.hashes
    frequency = np.bincount(hotels.properties, minlength=len(hashes))
    return np.sort(hashes[np.argsort(-frequency, kind="stable")[: 64 * PROPERTY_WORDS]])
