"""Where on the list the visitor's attention is, and how it got there."""

import math

import numpy as np

from ranker.arrays import Floats, Ints, Records
from ranker.events import Action
from ranker.features.arithmetic import fill, seconds, subtract
from ranker.features.catalogue import Group
from ranker.features.impression import POSITION
from ranker.features.session import PREDICTED_POSITION
from ranker.features.visit import NO_HOTEL
from ranker.jit import inner

feature = Group("attention")

PATH = 5
DECAY = 0.8  # per event
LONGEST_DWELL = 300.0  # seconds; after that the visitor was away

DISTANCE = feature(
    "distance", "Its position minus that of the most recently touched listed hotel.", ordered=True
)
DISTANCE_2 = feature(
    "distance_2", "Its position minus the second latest that the visitor moved through.", ordered=True
)
DISTANCE_FROM_PREDICTED = feature(
    "distance_from_predicted", "Its position minus the predicted one.", ordered=True
)
PATH_2 = feature("path_2", "The second latest position that the visitor moved through.", ordered=True)
feature("path_3", "The third latest position that the visitor moved through.", ordered=True)
feature("path_4", "The fourth latest position that the visitor moved through.", ordered=True)
feature("path_5", "The fifth latest position that the visitor moved through.", ordered=True)


@inner
def distances(out: Floats, path: Floats) -> None:
    subtract(out[DISTANCE], out[POSITION], float(path[0]))
    subtract(out[DISTANCE_2], out[POSITION], float(path[1]))
    subtract(out[DISTANCE_FROM_PREDICTED], out[POSITION], float(out[PREDICTED_POSITION, 0]))
    for back in range(1, PATH):
        fill(out[PATH_2 + back - 1], float(path[back]))


LAST_ACTION = feature("last_action", "The kind of the last event; 0 if there is none.", "category")
SESSION_EVENTS = feature("session_events", "Events in the session.")
SESSION_SECONDS = feature("session_seconds", "Seconds since its first event.")


@inner
def progress(out: Floats, events: Records, now: int) -> None:
    fill(out[LAST_ACTION], float(events[len(events) - 1]["action"]) if len(events) else 0.0)
    fill(out[SESSION_EVENTS], float(len(events)))
    if len(events):
        fill(out[SESSION_SECONDS], seconds(events[0]["timestamp"], now))


HOTEL_LAST_ACTION = feature(
    "hotel_last_action", "The kind of the last event on this hotel, or 0.", "category"
)
EVENTS_SINCE_TOUCH = feature("events_since_touch", "Events since this hotel was last touched.")
HOTELS_SINCE_TOUCH = feature("hotels_since_touch", "Distinct hotels touched since this one was.")
EVENTS_SINCE_LISTED = feature("events_since_listed", "Events since any listed hotel was touched.")
TOUCHED_HOTELS = feature("touched_hotels", "How many of the listed hotels were touched.")
PAST_FURTHEST = feature("past_furthest", "Its position minus that of the lowest touched hotel.", ordered=True)


@inner
def recency(out: Floats, events: Records, touched: Ints) -> None:
    length = out.shape[1]
    met = np.empty(length + len(events), np.float32)
    fill(met, 0.0)
    fill(out[HOTEL_LAST_ACTION], 0.0)
    distinct, listed, furthest = 0, 0, 0
    for since in range(len(events)):
        e = len(events) - 1 - since
        hotel = touched[e]
        if hotel == NO_HOTEL or met[hotel]:
            continue
        met[hotel] = 1
        if hotel < length:
            out[HOTEL_LAST_ACTION, hotel] = events[e]["action"]
            out[EVENTS_SINCE_TOUCH, hotel] = since
            out[HOTELS_SINCE_TOUCH, hotel] = distinct
            if not listed:
                fill(out[EVENTS_SINCE_LISTED], float(since))
            listed += 1
            furthest = max(furthest, hotel)
        distinct += 1
    fill(out[TOUCHED_HOTELS], float(listed))
    subtract(out[PAST_FURTHEST], out[POSITION], float(furthest) if listed else math.nan)


DWELL = feature("dwell", "Seconds from each touch of this hotel to the next event, up to 300 each, summed.")
RECENT_TOUCHES = feature(
    "recent_touches", "Its touches, each worth 0.8 times the event after it.", direction=1
)
RETURNS = feature("returns", "How often the visitor came to it from something else.", direction=1)


@inner
def interest(out: Floats, events: Records, touched: Ints, now: int) -> None:
    for row in (DWELL, RECENT_TOUCHES, RETURNS):
        fill(out[row], 0.0)
    weight, later = 1.0, now
    for e in range(len(events) - 1, -1, -1):
        hotel = touched[e]
        if 0 <= hotel < out.shape[1]:
            out[DWELL, hotel] += min(seconds(events[e]["timestamp"], later), LONGEST_DWELL)
            out[RECENT_TOUCHES, hotel] += weight
            out[RETURNS, hotel] += e == 0 or touched[e - 1] != hotel
        weight *= DECAY
        later = events[e]["timestamp"]


SESSION_CLICKS = feature("session_clicks", "Earlier clickouts in the session.")
CLICKS_SINCE_CLICK = feature("clicks_since_click", "Clickouts since the last one on this hotel.")
REPEAT_SHARE = feature("repeat_share", "The share of clickouts that repeated the one before them.")
SAME_PLACE = feature(
    "same_place", "1 if the last clicked hotel is still where it was clicked, else 0.", ordered=True
)


@inner
def repeats(out: Floats, events: Records, touched: Ints) -> None:
    clicks, repeated, later = 0, 0.0, NO_HOTEL
    for e in range(len(events) - 1, -1, -1):
        if events[e]["action"] == Action.CLICKOUT.value:
            hotel = touched[e]
            listed = 0 <= hotel < out.shape[1]
            if listed and math.isnan(out[CLICKS_SINCE_CLICK, hotel]):
                out[CLICKS_SINCE_CLICK, hotel] = clicks
            if not clicks:
                fill(out[SAME_PLACE], 1.0 if listed and hotel == events[e]["position"] else 0.0)
            repeated += hotel == later and hotel != NO_HOTEL
            clicks += 1
            later = hotel
    fill(out[SESSION_CLICKS], float(clicks))
    if clicks > 1:
        fill(out[REPEAT_SHARE], repeated / (clicks - 1))
