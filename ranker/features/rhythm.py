"""The pattern of a session. A run is a stretch of events that name the same hotel or thing."""

import math

from ranker.arrays import Floats, Ints, Records
from ranker.events import IS_LIST_CHANGE, Action
from ranker.features.arithmetic import fill, seconds
from ranker.features.catalogue import Group
from ranker.features.visit import NO_HOTEL
from ranker.jit import inner

feature = Group("rhythm")

RUN_EVENTS = feature("run_events", "Events in the latest run.")
RUN_SECONDS = feature("run_seconds", "Seconds from its first event to its last.")
RUN_CLICKS = feature("run_clicks", "Clickouts in it.")
SECONDS_BEFORE_RUN = feature("seconds_before_run", "The pause before it.")
PACE = feature("pace", "The session's mean seconds from one event to the next.")


@inner
def latest_run(out: Floats, events: Records) -> None:
    if not len(events):
        return
    last = events[len(events) - 1]
    start, clicks = len(events), 0.0
    while start and events[start - 1]["reference"] == last["reference"]:
        start -= 1
        clicks += events[start]["action"] == Action.CLICKOUT.value
    fill(out[RUN_EVENTS], float(len(events) - start))
    fill(out[RUN_SECONDS], seconds(events[start]["timestamp"], last["timestamp"]))
    fill(out[RUN_CLICKS], clicks)
    if start:
        fill(out[SECONDS_BEFORE_RUN], seconds(events[start - 1]["timestamp"], events[start]["timestamp"]))
    if len(events) > 1:
        fill(out[PACE], seconds(events[0]["timestamp"], last["timestamp"]) / (len(events) - 1))


EVENTS_SINCE_CHANGE = feature(
    "events_since_change", "Events since the last sort, filter or search for a place changed the list."
)
TOUCHES_SINCE_CHANGE = feature("touches_since_change", "Its touches since then, or in the whole session.")
LOOKS_SINCE_CLICK = feature("looks_since_click", "Its touches since its last clickout, or all of them.")


@inner
def fresh_touches(out: Floats, events: Records, touched: Ints) -> None:
    fill(out[TOUCHES_SINCE_CHANGE], 0.0)
    fill(out[LOOKS_SINCE_CLICK], 0.0)
    change = len(events) - 1
    while change >= 0 and not IS_LIST_CHANGE[events[change]["action"]]:
        change -= 1
    fill(out[EVENTS_SINCE_CHANGE], float(len(events) - 1 - change) if change >= 0 else math.nan)
    for e in range(len(events)):
        hotel = touched[e]
        if 0 <= hotel < out.shape[1]:
            out[TOUCHES_SINCE_CHANGE, hotel] += e > change
            clicked = events[e]["action"] == Action.CLICKOUT.value
            out[LOOKS_SINCE_CLICK, hotel] = 0 if clicked else out[LOOKS_SINCE_CLICK, hotel] + 1


TOUCH_SHARE = feature("touch_share", "Its touches, over those of the most touched listed hotel.")
LISTED_SHARE = feature("listed_share", "The share of the session's touches that were of listed hotels.")
LOOKED_FIRST_SHARE = feature(
    "looked_first_share", "The share of clickouts that came straight after a look at their hotel."
)


@inner
def shares(out: Floats, events: Records, touched: Ints) -> None:
    fill(out[TOUCH_SHARE], 0.0)
    touches, listed, most, clicks, looked_first = 0.0, 0.0, 1.0, 0.0, 0.0
    for e in range(len(events)):
        hotel = touched[e]
        touches += hotel != NO_HOTEL
        if 0 <= hotel < out.shape[1]:
            listed += 1
            out[TOUCH_SHARE, hotel] += 1
            most = max(most, float(out[TOUCH_SHARE, hotel]))
        if events[e]["action"] == Action.CLICKOUT.value:
            clicks += 1
            after_look = e > 0 and events[e - 1]["action"] != Action.CLICKOUT.value
            looked_first += after_look and hotel != NO_HOTEL and touched[e - 1] == hotel
    for i in range(out.shape[1]):
        out[TOUCH_SHARE, i] /= most
    fill(out[LISTED_SHARE], listed / touches)
    fill(out[LOOKED_FIRST_SHARE], looked_first / clicks)
