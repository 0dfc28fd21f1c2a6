"""A visitor's browsing: the looks at listed hotels with which a list's history ends."""

import numpy as np

from ranker.arrays import Ints, Records
from ranker.events import IS_LOOK, UNLISTED
from ranker.jit import compiled, inner
from ranker.lists import Lists

MOST_OPENINGS = 6  # of one list; a visitor who opens every hotel tells little by the earlier ones

OPENING = np.dtype(
    [
        ("list", "<i8"),
        ("event", "<i8"),  # the first look of a run on one hotel, as an index into `Lists.events`
        ("position", "<i8"),  # of that hotel
        ("left", "<i8"),  # the position of the hotel that the visitor was looking at until then, or UNLISTED
    ]
)


def before_browsing(lists: Lists) -> Records:
    """The contexts of the same lists, ranked before their browsing."""
    return contexts_before(lists, _starts(_plain(lists)))


def contexts_before(lists: Lists, events: Ints) -> Records:
    """The contexts of the same lists, each ranked just before one of `lists.events`, or else as it was."""
    contexts = lists.contexts.copy()
    pending = np.flatnonzero(events < contexts["events_stop"])
    contexts["events_stop"] = events
    contexts["timestamp"][pending] = lists.events["timestamp"][events[pending]]
    _forget_later_clicks(contexts, pending, lists.clicks)
    return contexts


def openings(lists: Lists) -> Records:
    """Each time that browsing turned to another hotel: an OPENING, the latest first within a list."""
    found = np.empty(len(lists.contexts) * MOST_OPENINGS, OPENING)
    return found[: _find_openings(_plain(lists), found)]


def being_looked_at(lists: Lists) -> Ints:
    """For each list, the position of the hotel with a look at which its history ends, or UNLISTED."""
    return _being_looked_at(_plain(lists))


def _plain(lists: Lists) -> Lists:
    """Compiled code takes only arrays."""
    return lists._replace(catalogue=())


@compiled
def _being_looked_at(lists: Lists) -> Ints:
    positions = np.empty(len(lists.contexts), np.int64)
    for index in range(len(positions)):
        positions[index] = _position_looked_at(lists, index, lists.contexts[index]["events_stop"] - 1)
    return positions


@compiled
def _forget_later_clicks(contexts: Records, which: Ints, clicks: Records) -> None:
    """The user may have clicked in another session meanwhile."""
    for index in which:
        context = contexts[index]
        while (
            context["clicks_stop"] > context["clicks_start"]
            and clicks[context["clicks_stop"] - 1]["timestamp"] > context["timestamp"]
        ):
            context["clicks_stop"] -= 1


@inner
def _position_looked_at(lists: Lists, index: int, event: int) -> int:
    """UNLISTED unless the event is one of this list's history, and a look at one of its hotels."""
    context = lists.contexts[index]
    if event < context["events_start"]:
        return UNLISTED
    if IS_LOOK[lists.events[event]["action"]]:
        for row in range(context["hotels_start"], context["hotels_stop"]):
            if lists.impressions[row] == lists.events[event]["reference"]:
                return int(row - context["hotels_start"])
    return UNLISTED


@compiled
def _starts(lists: Lists) -> Ints:
    starts = np.empty(len(lists.contexts), np.int64)
    for index in range(len(starts)):
        start = lists.contexts[index]["events_stop"]
        while _position_looked_at(lists, index, start - 1) != UNLISTED:
            start -= 1
        starts[index] = start
    return starts


@compiled
def _find_openings(lists: Lists, found: Records) -> int:
    count = 0
    for index in range(len(lists.contexts)):
        event, most = lists.contexts[index]["events_stop"] - 1, count + MOST_OPENINGS
        position = _position_looked_at(lists, index, event)
        while position != UNLISTED and count < most:
            earlier = _position_looked_at(lists, index, event - 1)
            if earlier != position:
                opening = found[count]
                opening["list"], opening["event"] = index, event
                opening["position"], opening["left"] = position, earlier
                count += 1
            event, position = event - 1, earlier
    return count
