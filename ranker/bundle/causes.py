"""Every built-in feature's cause, and what may truly be said of a hotel that the cause helps or hurts.

A wording gets a hotel and whether the cause helps it. It returns a fact about that hotel which points the
same way, or None if there is none: a dear hotel is never said to gain by its price.
"""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ranker.arrays import Floats, Ints

SAME_PRICE, LIKE_PRICE = 0.02, 0.15  # differences of log prices


class Hotel:
    """One hotel's features, beside those of the rest of its list."""

    def __init__(self, values: Mapping[str, Floats], ids: Ints, row: int) -> None:
        self._values, self._row = values, row
        self.others = len(ids) - 1
        self.listed_before = ids[row] in ids[:row]  # then what the visitor did counts for that first copy

    def __getitem__(self, name: str) -> float:
        return float(self._values[name][self._row])

    def lacks(self, name: str) -> bool:
        return math.isnan(self[name])

    def beside_others(self, name: str) -> tuple[int, int]:
        """How many of the others have less of it, and how many have more."""
        values, value = self._values[name], self[name]
        return int(np.count_nonzero(values < value)), int(np.count_nonzero(values > value))

    def compared(
        self, name: str, helps: bool, ahead: str, behind: str, less_is_better: bool = False
    ) -> str | None:
        """`ahead` if it beats most, `behind` if a good part beat it. In either, `{}` says how many."""
        less, more = self.beside_others(name)
        beaten, better = (more, less) if less_is_better else (less, more)
        if helps:
            return ahead.format(self.among_others(beaten)) if beaten > better else None
        return behind.format(self.among_others(better)) if 2 * better > beaten else None

    def among_others(self, count: int) -> str:
        if count < self.others:
            return f"{count} of the {self.others} others"
        return "all the others" if count > 1 else "the other hotel"


Wording = Callable[[Hotel, bool], str | None]


class Cause(NamedTuple):
    name: str
    wording: Wording


CAUSES: dict[str, Cause] = {}  # by feature


def _cause(name: str, features: str) -> Callable[[Wording], Cause]:
    def declare(wording: Wording) -> Cause:
        CAUSES.update(dict.fromkeys(features.split(), cause := Cause(name, wording)))
        return cause

    return declare


LOOKED_LAST = "You looked at it last"
_VIEWS = {
    "image_views": "photos",
    "rating_views": "ratings",
    "deal_views": "deals",
    "info_views": "description",
}


@_cause(
    "attention",
    """is_last_touched item_time_difference clickouts image_views info_views rating_views deal_views
    item_searches hotel_last_action events_since_touch hotels_since_touch dwell recent_touches returns
    clicks_since_click touches_since_change looks_since_click touch_share""",
)
def attention(hotel: Hotel, helps: bool) -> str | None:
    if hotel.lacks("events_since_touch"):
        passed_over = hotel["touched_hotels"] and not hotel.listed_before and not helps
        return "You looked at other hotels, but not at this one" if passed_over else None
    if not helps:
        if hotel["clickouts"]:
            return "You have already clicked out on it"
        return None if hotel["is_last_touched"] else "You have moved on to other hotels since"
    if hotel["clickouts"]:
        return "You clicked out on it"
    if views := " and ".join(view for name, view in _VIEWS.items() if hotel[name]):
        return f"You {'just ' if hotel['is_last_touched'] else ''}looked at its {views}"
    return LOOKED_LAST if hotel["is_last_touched"] else "You looked at it earlier"


@_cause(
    "position",
    """position position_click_rate places_below position_to_usual position_to_clicked
    position_to_last_clicked position_to_user""",
)
def position(hotel: Hotel, helps: bool) -> str | None:
    place = f"No. {hotel['position'] + 1:.0f} of {hotel.others + 1} in the site's own order"
    return place if (2 * hotel["position"] < hotel.others if helps else hotel["position"]) else None


@_cause(
    "browsing",
    """distance distance_2 distance_from_predicted past_furthest strides_away untouched_between touched_above
    touched_below""",
)
def browsing(hotel: Hotel, helps: bool) -> str | None:
    distance = hotel["distance"]
    near = abs(distance) <= max(2, hotel.others / 4)
    if hotel.lacks("distance") or not distance or not (near if helps else distance < 0 or not near):
        return None
    places = "just" if abs(distance) == 1 else f"{abs(distance):.0f} places"
    return f"The site lists it {places} {'after' if distance > 0 else 'before'} the last one you looked at"


@_cause(
    "price",
    """price price_rank price_rank_click_rate city_price_bin cheaper_share price_to_median price_to_cheapest
    price_in_spreads price_to_first price_to_previous price_to_next price_to_cheapest_above price_to_above
    price_to_three_above cheaper_above cheaper_above_share places_since_cheaper places_until_cheaper
    cheaper_between""",
)
def price(hotel: Hotel, helps: bool) -> str | None:
    if hotel.lacks("price"):
        return None if helps else "Its price is not known"
    if in_list := hotel.compared("price", helps, "Cheaper than {}", "Dearer than {}", less_is_better=True):
        return in_list
    if not helps and hotel["price_to_previous"] > SAME_PRICE:
        return "Dearer than the hotel that the site lists before it"
    return None


@_cause("usual_price", "price_to_usual")
def usual_price(hotel: Hotel, helps: bool) -> str | None:
    if helps:
        return "Cheaper than it usually is" if hotel["price_to_usual"] < -SAME_PRICE else None
    return "Dearer than it usually is" if hotel["price_to_usual"] > SAME_PRICE else None


_BUDGETS = {
    "price_to_touched": "what you looked at",
    "price_to_clicked": "what you clicked",
    "price_to_user": "what you clicked on earlier visits",
}


@_cause(
    "budget",
    """price_to_touched price_to_last_touched price_to_cheapest_touched price_to_dearest_touched
    price_gap_to_touched apter_between price_to_clicked price_to_last_clicked price_to_cheapest_clicked
    price_to_dearest_clicked price_to_user""",
)
def budget(hotel: Hotel, helps: bool) -> str | None:
    for name, what in _BUDGETS.items():
        gap = hotel[name]
        if helps and abs(gap) <= LIKE_PRICE:
            return f"Priced like {what}"
        if gap < -LIKE_PRICE:
            return f"Cheaper than {what}" if helps else f"In a lower price class than {what}"
        if gap > LIKE_PRICE and not helps:
            return f"Dearer than {what}"
    return None


@_cause("stars", "stars stars_to_list")
def stars(hotel: Hotel, helps: bool) -> str | None:
    if hotel.lacks("stars"):
        return None if helps else "It has no known stars"
    return hotel.compared("stars", helps, "More stars than {}", "Fewer stars than {}")


@_cause("rating", "rating rating_to_list")
def rating(hotel: Hotel, helps: bool) -> str | None:
    if not hotel["rating"] > 0:
        return None if helps else "It has no known good rating"
    return hotel.compared("rating", helps, "Rated better than {}", "Rated worse than {}")


@_cause(
    "popularity",
    """hotel hotel_click_rate lift lift_rank touch_rate platform_popularity popularity_rank exposure
    usual_position usual_position_rank""",
)
def popularity(hotel: Hotel, helps: bool) -> str | None:
    if not hotel["exposure"]:
        return None if helps else "It has no record with visitors yet"
    return (
        hotel.compared("lift", helps, "Clicked more readily than {}", "Clicked less readily than {}")
        or hotel.compared("touch_rate", helps, "Looked at more often than {}", "Looked at less often than {}")
        or hotel.compared("exposure", helps, "Listed more often than {}", "Listed less often than {}")
    )


@_cause("amenities", "properties filter_match")
def amenities(hotel: Hotel, helps: bool) -> str | None:
    if hotel.lacks("properties"):
        return None if helps else "Its amenities are not known"
    return hotel.compared(
        "filter_match", helps, "Meets more of your filters than {}", "Meets fewer of your filters than {}"
    ) or hotel.compared("properties", helps, "Lists more amenities than {}", "Lists fewer amenities than {}")


@_cause("likeness", "like_last_touched like_touched")
def likeness(hotel: Hotel, helps: bool) -> str | None:
    return hotel.compared(
        "like_touched", helps, "More like what you looked at than {}", "Less like what you looked at than {}"
    )


@_cause("earlier_visits", "user_hotel_clicks user_clicks_since")
def earlier_visits(hotel: Hotel, helps: bool) -> str | None:
    if hotel["user_hotel_clicks"]:
        return "You clicked out on it on an earlier visit"
    passed_over = hotel["user_clicks"] and not hotel.listed_before and not helps
    return "You chose other hotels on earlier visits" if passed_over else None


@_cause(
    "search",
    """length city platform device city_click_rate time_difference last_touched_position last_listed_position
    predicted_position path_2 path_3 path_4 path_5 last_action session_events session_seconds
    events_since_listed touched_hotels session_clicks repeat_share same_place sort_order events_since_poi
    filters rising_share user_clicks user_away_seconds price_spread places_below_cursor stride top_click_share
    run_events run_seconds run_clicks seconds_before_run pace events_since_change listed_share
    looked_first_share""",
)
def search(_hotel: Hotel, _helps: bool) -> None:
    """These are the same for every hotel listed, so they are no reason for an order."""
