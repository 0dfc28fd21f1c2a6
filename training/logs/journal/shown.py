"""The order in which a ranking was really shown: its answer, unless a clickout says otherwise."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Sequence

from ranker.pages import with_pins

# A hotel that the caller moved up in this share of its lists is taken to be sponsored in all of them.
SPONSORED_SHARE = 0.25


def places_of(given: Sequence[int], shown: Sequence[int]) -> list[int]:
    """Where each hotel given was shown, from 1, or 0. Of its copies, the first has the best place."""
    places: defaultdict[int, deque[int]] = defaultdict(deque)
    for place, hotel in enumerate(shown, 1):
        places[hotel].append(place)
    return [places[hotel].popleft() if places[hotel] else 0 for hotel in given]


def moved_up(answer: Sequence[int], shown: Sequence[int]) -> set[int]:
    """The hotels shown ahead of one that the answer had before them, or had in their stead."""
    moved, best_below = set(), math.inf
    for hotel, place in reversed(list(zip(shown, places_of(shown, answer), strict=True))):
        if (place or math.inf) > best_below:
            moved.add(hotel)
        elif place:
            best_below = place
    return moved


class Moves:
    """What the caller does to our answers, learnt from the clickouts that carry their own list.

    Nothing records how the ranking in which a hotel was found was shown. If a sponsored hotel passed for
    found far down there, its click would weigh most, and training would lift it into the organic order.
    """

    def __init__(self) -> None:
        self._listed: Counter[int] = Counter()
        self._moved: Counter[int] = Counter()

    def note(self, answer: Sequence[int], shown: Sequence[int]) -> None:
        moved = moved_up(answer, shown)
        self._moved.update(moved)
        # A hotel that was just looked at tends to head the answer, where no move up can show.
        self._listed.update(hotel for hotel in shown if hotel in moved or hotel not in answer[:1])

    def repeated(self, earlier: Sequence[int], answer: Sequence[int], shown: Sequence[int]) -> list[int]:
        """An `earlier` answer as it was likely shown, given that a later `answer` was `shown` so."""
        moved, pins = moved_up(answer, shown), dict[int, int]()
        for place, hotel in enumerate(shown, 1):
            if hotel in moved or self._moved[hotel] > SPONSORED_SHARE * self._listed[hotel]:
                pins.setdefault(hotel, place)
        return with_pins(earlier, pins)
