"""What the features know beyond the request: vocabularies, hotels and statistics."""

from typing import NamedTuple

import numpy as np

from ranker.arrays import Array, Doubles, Floats, Ints, Records
from ranker.jit import inner
from ranker.schema import KINDS, SCOPES, Schema

PROPERTY_WORDS = 4  # a hotel's properties are bits: the 256 commonest
RARE = 0  # the code that rare and unseen ids share; the others rise with frequency

# Sums over the impressions that have something in common: a hotel, a city, a position.
TALLY = np.dtype(
    [
        ("shown", "<f4"),  # a hotel's impressions count by the attention that their places get
        ("clicks", "<f4"),
        ("expected", "<f4"),  # the clicks that their places alone would bring
        ("position", "<f4"),  # mean
        ("log_price", "<f4"),  # mean of log(1 + price), or NaN
        ("log_price_spread", "<f4"),  # its standard deviation
    ]
)

HOTEL = np.dtype([("code", "<i4"), ("stars", "<f4"), ("rating", "<f4")])

# A schema's column, for compiled code.
COLUMN = np.dtype([("id", "<i8"), ("scope", "u1"), ("kind", "u1")])
CONTEXT_SCOPE, HOTEL_SCOPE = SCOPES.index("context"), SCOPES.index("hotel")
NUMBER, DATE, CATEGORY = KINDS.index("number"), KINDS.index("date"), KINDS.index("category")


class Tables(NamedTuple):
    """Each `*_ids` holds sorted hashes. The arrays beside it have one more row, last, for unknown ids."""

    hotel_ids: Ints
    hotels: Records  # HOTEL
    properties: Array  # int64, PROPERTY_WORDS per hotel
    property_ids: Ints  # a property's bit is its index here
    city_ids: Ints
    city_codes: Ints
    platform_ids: Ints
    platform_codes: Ints
    device_ids: Ints
    device_codes: Ints
    # The statistics. Those of a training row come from the other folds.
    overall: Records  # one TALLY
    hotel_tallies: Records
    city_tallies: Records
    position_tallies: Records  # up to the longest list in training
    price_rank_tallies: Records
    touches: Floats  # per hotel, the sessions that looked at it
    pair_ids: Ints  # hotel XOR platform
    pair_clicks: Floats
    # A site's own data, in the order of the schema.
    columns: Records  # COLUMN
    coordinates: Ints  # see `Schema.coordinates`
    action_codes: Ints
    hotel_values: Doubles  # per hotel, its value in each column of hotels
    category_ids: Ints  # see `category_key`
    category_codes: Ints
    category_tallies: Records  # a statistic too
    originals: Array  # uint8: as packed `Changes`, what the live catalogue has replaced of these hotels


PER_HOTEL = ("hotels", "properties", "hotel_tallies", "touches", "hotel_values")  # beside `hotel_ids`


def empty_tables() -> Tables:
    """Tables that know no hotel, with the types of a bundle's, so that the same compiled code reads them."""
    tallies, floats = np.zeros(1, TALLY), np.zeros(1, np.float32)
    return Tables._make(np.zeros(0, np.int64) for _ in Tables._fields)._replace(
        hotels=np.zeros(1, HOTEL),
        properties=np.zeros((1, PROPERTY_WORDS), np.int64),
        city_codes=np.zeros(1, np.int64),
        platform_codes=np.zeros(1, np.int64),
        device_codes=np.zeros(1, np.int64),
        overall=tallies,
        hotel_tallies=tallies,
        city_tallies=tallies,
        position_tallies=tallies,
        price_rank_tallies=tallies,
        touches=floats,
        pair_clicks=floats,
        columns=np.zeros(0, COLUMN),
        hotel_values=np.zeros((1, 0)),
        category_codes=np.zeros(1, np.int64),
        category_tallies=tallies,
        originals=np.zeros(0, np.uint8),
    )


def with_schema(tables: Tables, schema: Schema) -> Tables:
    columns = [(column.id, SCOPES.index(column.scope), KINDS.index(column.kind)) for column in schema.columns]
    return tables._replace(
        columns=np.array(columns, COLUMN),
        coordinates=np.array(schema.coordinates(), np.int64),
        action_codes=np.array([action.code for action in schema.actions], np.int64),
    )


@inner
def find(ids: Ints, wanted: int) -> int:
    """The index of a hash, or -1. Hashes are evenly spread, so guessing by value takes about four steps."""
    low, high = 0, len(ids) - 1
    while low <= high and ids[low] <= wanted <= ids[high]:
        share = (float(wanted) - float(ids[low])) / (float(ids[high]) - float(ids[low]) + 1.0)
        guess = low + int(share * (high - low))
        if ids[guess] == wanted:
            return guess
        if ids[guess] < wanted:
            low = guess + 1
        else:
            high = guess - 1
    return -1
