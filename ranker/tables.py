"""What the features know beyond the request: vocabularies, hotels and statistics."""

from typing import NamedTuple

import numpy as np

from ranker.arrays import Array, Floats, Ints, Records
from ranker.jit import inner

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
