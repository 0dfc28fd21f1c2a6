"""From the order by score to the order shown: what was seen stays first, and what is pinned stays put."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence

from ranker.ids import plain_id


def arrange(
    hotels: Sequence[str], best_first: Sequence[int], seen: Iterable[str], pinned: Mapping[str, int]
) -> list[int]:
    """`best_first` and the result are indices into `hotels`. Naming a hotel claims one copy of it."""
    copies: defaultdict[str | None, deque[int]] = defaultdict(deque)
    for index in best_first:
        copies[plain_id(hotels[index])].append(index)
    first = [left.popleft() for hotel in seen if (left := copies[plain_id(hotel)])]
    pins = {left.popleft(): place for hotel, place in pinned.items() if (left := copies[plain_id(hotel)])}
    return with_pins(best_first, pins, first)


def with_pins(order: Iterable[int], pins: Mapping[int, int], first: Sequence[int] = ()) -> list[int]:
    """`first`, then the rest of `order` around the pinned items, whose places count from 1.

    An item whose place is taken, by `first` or by an earlier pin, gets the next free one. One whose place
    lies past the end comes last.
    """
    placed = {*first, *pins}
    free = deque(item for item in order if item not in placed)
    length = len(first) + len(pins) + len(free)
    holders: dict[int, int] = {}
    waiting: deque[int] = deque()
    for item, place in sorted(pins.items(), key=lambda pin: pin[1]):
        if len(first) < place <= length and place not in holders:
            holders[place] = item
        else:
            waiting.append(item)
    arranged = list(first)
    for place in range(len(first) + 1, length + 1):
        if place in holders:
            arranged.append(holders[place])
        elif waiting and (pins[waiting[0]] <= place or not free):
            arranged.append(waiting.popleft())
        else:
            arranged.append(free.popleft())
    return arranged
