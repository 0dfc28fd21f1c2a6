"""What the visitor asked for, and how well a hotel's properties answer it."""

import math
from typing import Any

import numpy as np

from ranker.arrays import Array, Floats, Ints, Records
from ranker.events import Action
from ranker.features.arithmetic import fill
from ranker.features.catalogue import Group
from ranker.ids import hash_name
from ranker.jit import inner
from ranker.tables import PROPERTY_WORDS, find

feature = Group("intent")

# Each order as a `change of sort order` names it, and as a filter does.
SORT_ORDERS = (
    ("our recommendations", "sort by popularity"),
    ("price and recommended", "best value"),
    ("price only", "sort by price"),
    ("rating and recommended", "focus on rating"),
    ("rating only", "sort by rating"),
    ("distance and recommended", "focus on distance"),
    ("distance only", "sort by distance"),
)
SORT_NAMES = np.array([hash_name(name) for names in SORT_ORDERS for name in names], np.int64)
COMPARED = 5  # touched hotels to compare with

SORT_ORDER = feature("sort_order", "The sort order in force; 0 is the site's own.", "category")


@inner
def _order_named(name: int, otherwise: int) -> int:
    for i in range(len(SORT_NAMES)):
        if SORT_NAMES[i] == name:
            return i // 2
    return otherwise


@inner
def sort_order(out: Floats, events: Records, filters: Ints) -> None:
    order: Any = np.int64(0)  # a plain 0 would compile the callee twice
    for event in events:
        if event["action"] == Action.SORT.value or event["action"] == Action.FILTER.value:
            order = _order_named(event["reference"], order)
    for name in filters:
        order = _order_named(name, order)
    fill(out[SORT_ORDER], float(order))


EVENTS_SINCE_POI = feature(
    "events_since_poi", "Events since a point of interest was searched, unless a destination was since."
)


@inner
def point_of_interest(out: Floats, events: Records) -> None:
    since = math.nan
    for e in range(len(events)):
        if events[e]["action"] == Action.POI.value:
            since = len(events) - 1 - e
        elif events[e]["action"] == Action.DESTINATION.value:
            since = math.nan
    fill(out[EVENTS_SINCE_POI], since)


@inner
def _shared(first: Array, second: Array) -> float:
    """How many bits two property sets have in common. LLVM turns the loop into one instruction."""
    count = 0
    for word in range(PROPERTY_WORDS):
        bits = first[word] & second[word]
        while bits:
            bits &= bits - 1
            count += 1
    return float(count)


PROPERTIES = feature("properties", "How many properties it has, if it is in the hotel file.")
FILTERS = feature("filters", "How many filters are in force.")
FILTER_MATCH = feature(
    "filter_match", "The share that it has of the properties filtered by, now or in the session.", direction=1
)


@inner
def filter_match(
    out: Floats, rows: Ints, properties: Array, ids: Ints, events: Records, filters: Ints
) -> None:
    wanted = np.empty(PROPERTY_WORDS, np.int64)
    for word in range(PROPERTY_WORDS):
        wanted[word] = 0
    for i in range(len(filters) + len(events)):
        e = i - len(filters)
        if e < 0 or events[e]["action"] == Action.FILTER.value:
            bit = find(ids, filters[i] if e < 0 else events[e]["reference"])
            if bit >= 0:
                wanted[bit // 64] |= 1 << (bit % 64)
    fill(out[FILTERS], float(len(filters)))
    asked = _shared(wanted, wanted)
    for i in range(len(rows)):
        bits = properties[rows[i]]
        count = _shared(bits, bits)
        if count:
            out[PROPERTIES, i] = count
            out[FILTER_MATCH, i] = _shared(bits, wanted) / asked


LIKE_LAST_TOUCHED = feature(
    "like_last_touched",
    "The Jaccard similarity of its properties to the last other touched hotel's.",
    direction=1,
)
LIKE_TOUCHED = feature(
    "like_touched", "Its mean similarity to the others of the last five touched.", direction=1
)


@inner
def similarity(out: Floats, rows: Ints, properties: Array, ids: Ints, events: Records, touched: Ints) -> None:
    recent, found = np.empty(COMPARED, np.int64), 0
    for e in range(len(events) - 1, -1, -1):
        if found < COMPARED and touched[e] >= 0 and (e == len(events) - 1 or touched[e] != touched[e + 1]):
            row = find(ids, events[e]["reference"])
            new = _shared(properties[row], properties[row]) > 0
            for k in range(found):
                new &= recent[k] != row
            if new:
                recent[found] = row
                found += 1
    for i in range(len(rows)):
        total, count = 0.0, 0.0
        for k in range(found):
            if recent[k] != rows[i]:
                other = properties[recent[k]]
                both = _shared(properties[rows[i]], other)
                total += both / (out[PROPERTIES, i] + _shared(other, other) - both)
                count += 1
                if count == 1:
                    out[LIKE_LAST_TOUCHED, i] = total
        out[LIKE_TOUCHED, i] = total / count
