"""The paper's section 3.6.1: what the list itself shows."""

from ranker.arrays import Floats, Ints, Records
from ranker.features.arithmetic import rank
from ranker.features.catalogue import Group
from ranker.jit import inner

feature = Group("list", paper=True)

PRICE = feature("price", "The price shown.")
PRICE_RANK = feature("price_rank", "How many listed hotels are cheaper.", "level")
POSITION = feature("position", "Its place in the list, from 0.", "level", direction=-1, ordered=True)
LENGTH = feature("length", "How many hotels are listed.", direction=-1)


@inner
def shown(out: Floats, prices: Floats) -> None:
    for i in range(len(prices)):
        out[PRICE, i] = prices[i]
        out[POSITION, i] = i
        out[LENGTH, i] = len(prices)
    rank(out[PRICE_RANK], prices)


HOTEL = feature(
    "hotel", "The hotel, as a code that rises with how often it is listed; 0 if rare.", "category"
)
STARS = feature("stars", "Its stars, 1 to 5.", "level")
RATING = feature("rating", "Its rating: 0 for none, then 1 (satisfactory) to 4 (excellent).", "level")


@inner
def hotel(out: Floats, rows: Ints, hotels: Records) -> None:
    for i in range(len(rows)):
        out[HOTEL, i] = hotels[rows[i]]["code"]
        out[STARS, i] = hotels[rows[i]]["stars"]
        out[RATING, i] = hotels[rows[i]]["rating"]


CITY = feature("city", "The city searched, as a code that rises with its frequency; 0 if rare.", "category")
PLATFORM = feature(
    "platform", "The country site, as a code that rises with its frequency; 0 if rare.", "category"
)
DEVICE = feature("device", "The device, as a code that rises with its frequency; 0 if rare.", "category")


@inner
def context(out: Floats, city: int, platform: int, device: int) -> None:
    for i in range(out.shape[1]):
        out[CITY, i] = city
        out[PLATFORM, i] = platform
        out[DEVICE, i] = device
