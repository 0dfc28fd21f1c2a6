"""What the name of a column or of an action suggests."""

import re
from collections.abc import Iterable
from typing import NamedTuple


class Meaning(NamedTuple):
    """A name has it if it holds one of the `words`, and otherwise only `fillers`. Spaces separate both."""

    words: str  # the likeliest first
    fillers: str = ""

    def rank(self, name: str) -> int | None:
        words, parts = self.words.split(), words_of(name)
        if not all(_is_among(part, [*words, *self.fillers.split()]) for part in parts):
            return None
        return next(
            (i for i, word in enumerate(words) if any(_is_among(part, [word]) for part in parts)), None
        )


_ID = "id uuid guid key code number no"
_TRUTH = "is was has did bool boolean flag indicator count hotel item"
_PLACE = "hotel property item geo gps location coordinates degrees"
_MONEY = "usd eur gbp chf cad aud jpy brl inr local amount total gross net"

COLUMNS = {
    "search_id": Meaning("search searchid query request ranking serp list", f"{_ID} result results"),
    "session_id": Meaning("session sessionid visit", _ID),
    "user_id": Meaning("user userid visitor customer uid", f"{_ID} pseudo anonymous"),
    "item_id": Meaning("item itemid hotel hotelid property accommodation listing product", _ID),
    "action_type": Meaning("action event activity", "name kind type"),
    "event_id": Meaning("event eventid", _ID),
    "timestamp": Meaning(
        "timestamp ts datetime time at date", "event search searched created shown logged unix utc ms"
    ),
    "step": Meaning("step sequence", "number event"),
    "position": Meaning("position pos rank slot", "list result shown display displayed hotel item index"),
    "impressions": Meaning("impressions hotels items results", "shown list"),
    "prices": Meaning("prices", f"{_MONEY} impression shown"),
    "price": Meaning("price", f"{_MONEY} nightly per night shown display displayed hotel item list"),
    "platform": Meaning("platform market", f"{_ID} name"),
    "city": Meaning("city destination", f"{_ID} name search"),
    "device": Meaning("device", "type category class"),
    "current_filters": Meaning("filters", "current active applied"),
    "clicked": Meaning("clicked click clicks clickout", _TRUTH),
    "booked": Meaning("booked booking bookings purchased purchase converted conversion", _TRUTH),
    "value": Meaning("commission margin revenue value", f"{_MONEY} booking order"),
    "reference": Meaning("reference"),
    "properties": Meaning("properties amenities facilities tags", "hotel"),
    "lat": Meaning("lat latitude", _PLACE),
    "lon": Meaning("lon lng long longitude", _PLACE),
}

_SEEN = "view viewed open opened click clicked show expand swipe page tab hotel item"
_CHANGED = "change changed apply applied select selected set order"
ACTIONS = {
    "clickout item": Meaning("clickout click clicked redirect", "out hotel item result deal offer partner"),
    "booking": Meaning(
        "booking booked book purchase reservation order", "hotel complete completed confirmed success made"
    ),
    "interaction item image": Meaning("photo photos image images picture gallery", _SEEN),
    "interaction item rating": Meaning("review reviews rating ratings", _SEEN),
    "interaction item deals": Meaning("deals offers rates prices", _SEEN),
    "interaction item info": Meaning("detail details info description", _SEEN),
    "change of sort order": Meaning("sort sorting", _CHANGED),
    "filter selection": Meaning("filter filters", _CHANGED),
    "search for destination": Meaning("search", "destination city new submit submitted"),
}

_OUTCOME = re.compile(
    r"\b(click\w*|book(ed|ings?)?(?! (window|lead|horizon))|purchase\w*|order|conver[ts]\w*|revenue"
    r"|commission|margin|profit|paid|cancell?ed|refunded|dwell|viewed|opened|outcome|label|target|relevance)\b"
)
_ORDERING = re.compile(r"\b(position|pos|rank\w*|slot|random\w*|shuffle\w*|experiment|variant)\b")
_IDENTIFIER = re.compile(r"\b(id|code|key)$")


def words_of(name: str) -> list[str]:
    """`hotelID`, `Hotel Id` and `hotel_id` have the same two."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _is_among(part: str, words: Iterable[str]) -> bool:
    """People shorten a long word to its start, or to its consonants."""
    return any(
        part == word
        or (len(part) >= 4 and len(word) >= len(part) + 3 and word.startswith(part))
        or (len(part) >= 3 and part == word[0] + re.sub("[aeiou]", "", word[1:]))
        for word in words
    )


def candidates(meaning: Meaning, names: Iterable[str]) -> list[str]:
    """Those that may have this meaning, the likeliest first."""
    ranks = {name: rank for name in names if (rank := meaning.rank(name)) is not None}
    return sorted(ranks, key=lambda name: (ranks[name], len(name)))


def suggests_outcome(name: str) -> bool:
    return bool(_OUTCOME.search(" ".join(words_of(name))))


def suggests_ordering(name: str) -> bool:
    return bool(_ORDERING.search(" ".join(words_of(name))))


def suggests_id(name: str) -> bool:
    return bool(_IDENTIFIER.search(" ".join(words_of(name))))
