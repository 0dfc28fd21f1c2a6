"""Turn searches and their outcomes into events, each clickout with its list, as in trivago's format.

An outcome in a hotel's row has no time of its own. It is placed after the clickouts that an events table
has for its search, so that it is in the history of none. Its own history ends where the search began. The
same goes for the click that a booking implies.
"""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from ranker.arrays import Array, Bools, Ints, offsets
from ranker.events import EVENT, UNLISTED, Action
from ranker.ids import NONE
from ranker.row import MAX_STEP
from training.logs.arrays import SHOWN, Arrays, Picker, join
from training.logs.chunks import LINK, NOT_LISTED, find_clicked
from training.logs.rows import Fault, Tally
from training.logs.search_rows import ASKER, OUTCOME
from training.logs.searches import NEVER, Places, earliest, merge_searches

UNKNOWN_SEARCH = Fault(
    "click on a search that has no rows",
    "Name the table of hotels shown too, and spell search_id there as in the events.",
    stray_share=0.5,
    drops=False,
)
LAST_ARRIVALS = 1 << 62

NO_SEARCHES = {
    "shown": np.zeros(0, SHOWN),
    "askers": np.zeros(0, ASKER),
    "filters": np.zeros(0, np.int64),
    "impressions": np.zeros(0, np.int64),
    "prices": np.zeros(0, np.float32),
    "outcomes": np.zeros(0, OUTCOME),
}
NO_EVENTS = {
    "events": np.zeros(0, EVENT),
    "timed": np.zeros(0, bool),
    "links": np.zeros(0, LINK),
    "shown": np.zeros(0, SHOWN),
    **{name: np.zeros(0, np.int64) for name in ("sessions", "users", "arrivals")},
}
_NO_SEARCH = {"shown": np.zeros(1, SHOWN), "askers": np.zeros(1, ASKER)}


def join_tables(
    runs: Arrays,
    table: Arrays,
    files: Mapping[int, str],
    tally: Tally,
    dropped: Counter[str],
    *,
    targets: bool = False,
) -> Arrays:
    """From all the rows of some searches, and those of the events tables. It empties both, to free them.

    Searches that are `targets` have no outcomes. Each gets a clickout whose hotel is hidden.
    """
    runs, table = runs or dict(NO_SEARCHES), table or dict(NO_EVENTS)
    links, clickouts = table.pop("links"), table["events"]["action"] == Action.CLICKOUT
    chosen = links["search"][clickouts | (table["events"]["action"] == Action.BOOKING)]
    searches = merge_searches(runs, runs["shown"]["search"] if targets else chosen, files, tally, dropped)
    if targets:
        lengths = searches["shown"]["hotels"]
        searches["outcomes"]["clicked"][offsets(lengths)[:-1][lengths > 0]] = True
    # `search` has each event's place among the searches. A last one stands for all that are absent.
    ids = searches["shown"]["search"]
    search = np.where(np.isin(links["search"], ids), ids.searchsorted(links["search"]), len(ids))
    searches |= join([{name: searches[name] for name in _NO_SEARCH}, _NO_SEARCH])
    _share_visitors(searches, table, search, links)
    _make_up_sessions(searches, table, search, links)
    _share_times(searches, table, search, links["undated"])

    in_rows, row_lists = _outcomes_in_rows(searches, table, search)
    del searches["askers"], searches["outcomes"]
    lists = Picker(searches).lists(np.r_[search[clickouts], row_lists])
    searches.clear()
    told, of_rows = np.split(lists["shown"], [clickouts.sum()])
    told["hidden"], of_rows["in_row"] = table["shown"]["hidden"], True
    if targets:
        of_rows["hidden"], in_rows["events"]["reference"] = True, NONE
    for name in ("platform", "city", "device"):
        told[name] = _first_known(told[name], table["shown"][name])

    arrays = join([{name: table.pop(name) for name in in_rows}, in_rows]) | lists
    at = np.flatnonzero(arrays["events"]["action"] == Action.CLICKOUT)
    find_clicked(arrays["events"], at, lists["shown"]["hotels"], lists["impressions"], lists["prices"])

    places = Places(links[clickouts], files)
    places.note(tally, UNKNOWN_SEARCH, np.flatnonzero(search[clickouts] == len(ids)), len(told))
    named = (told["hotels"] > 0) & ~told["hidden"]
    unlisted = named & (arrays["events"]["position"][at[: len(told)]] == UNLISTED)
    places.note(tally, NOT_LISTED, np.flatnonzero(unlisted), int(named.sum()))
    return arrays


def _first_known(some: Ints, others: Ints) -> Ints:
    return np.where(some != NONE, some, others)


def _share_visitors(searches: Arrays, table: Arrays, search: Ints, links: Array) -> None:
    """A search and its events each take from the other the session and the user that they lack."""
    askers = searches["askers"]
    for name, of_events in (("session", table["sessions"]), ("user", table["users"])):
        given = np.flatnonzero(of_events != NONE)[::-1]  # backwards, so that the first one stays
        told = np.zeros(len(askers), np.int64)
        told[search[given]] = of_events[given]
        askers[name][:-1] = _first_known(askers[name], told)[:-1]
        of_events[:] = _first_known(of_events, askers[name][search])


def _make_up_sessions(searches: Arrays, table: Arrays, search: Ints, links: Array) -> None:
    """A search without a session is one, and so are the bookings that name only their user.

    Search 7 and user 7 are not session 7, so beside real sessions these get the inverse of their hash.
    """
    askers, ids = searches["askers"], searches["shown"]["search"]
    apart = askers["has_sessions"]
    apart[search[links["has_sessions"]]] = True
    apart[-1] = False
    askers["session"] = _first_known(askers["session"], np.where(apart, ~ids, ids))
    of_search = np.where(apart[search] | links["has_sessions"], ~links["search"], links["search"])
    made_up = np.where(links["search"] == NONE, ~table["users"], of_search)
    table["sessions"] = _first_known(table["sessions"], made_up)


def _share_times(searches: Arrays, table: Arrays, search: Ints, undated: Bools) -> None:
    """Give each search its `shown_at`, and as its timestamp the moment for the outcomes in its rows."""
    askers, events = searches["askers"], table["events"]
    events["timestamp"][undated] = askers["timestamp"][search[undated]]
    table["timed"][undated] = events["timestamp"][undated] > 0
    times, owners = np.r_[askers["timestamp"], events["timestamp"]], np.r_[np.arange(len(askers)), search]
    searches["shown"]["shown_at"] = earliest(times, owners, len(askers))
    clickouts = events["action"] == Action.CLICKOUT
    askers["timestamp"] = np.maximum(askers["timestamp"], searches["shown"]["shown_at"])
    np.maximum.at(askers["timestamp"], search[clickouts], events["timestamp"][clickouts])


def _outcomes_in_rows(searches: Arrays, table: Arrays, search: Ints) -> tuple[Arrays, Ints]:
    """As events, but for those that an events table tells of too. With them comes each clickout's search."""
    outcomes, ids, told = searches["outcomes"], searches["shown"]["search"], table["events"]
    search_of_row = np.arange(len(ids)).repeat(searches["shown"]["hotels"])
    keys = search_of_row ^ searches["impressions"]

    def first_told(action: Action) -> Ints:
        """For each hotel shown, when the events table first tells of this action on it, or NEVER."""
        at = np.flatnonzero(told["action"] == action)
        known, which = np.unique(np.r_[search[at] ^ told["reference"][at], NEVER], return_inverse=True)
        times = np.full(len(known), NEVER)
        np.minimum.at(times, which[:-1], told["timestamp"][at])
        places = known.searchsorted(keys)
        return np.where(known[places] == keys, times[places], NEVER)

    booked_at = first_told(Action.BOOKING)
    chosen = outcomes["clicked"] | (booked_at != NEVER)
    clicks = np.flatnonzero(chosen & (first_told(Action.CLICKOUT) == NEVER))
    bookings = np.flatnonzero(outcomes["booked"] & (booked_at == NEVER))
    rows = np.r_[clicks, bookings]
    owners, is_booking = search_of_row[rows], np.arange(len(rows)) >= len(clicks)
    askers, events = searches["askers"][owners], np.zeros(len(rows), EVENT)
    latest = np.where(booked_at[rows] > 0, booked_at[rows], NEVER)  # no click follows its booking
    events["timestamp"], events["step"] = np.minimum(askers["timestamp"], latest), MAX_STEP
    events["reference"], events["position"] = searches["impressions"][rows], UNLISTED
    events["action"] = np.where(is_booking, Action.BOOKING, Action.CLICKOUT)
    events["price"] = outcomes["value"][rows]
    arrays = {
        "events": events,
        "timed": events["timestamp"] > 0,
        "sessions": askers["session"],
        "users": askers["user"],
        "arrivals": LAST_ARRIVALS + (ids[owners] >> 2),  # so that neither row order nor partitioning matters
    }
    return arrays, owners[: len(clicks)]
