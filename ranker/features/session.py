"""The paper's section 3.6.2: what the visitor did. To touch a hotel is to do anything that names it."""

from ranker.arrays import Floats, Ints, Records
from ranker.events import Action
from ranker.features.arithmetic import fill, seconds
from ranker.features.catalogue import Group
from ranker.features.visit import NO_HOTEL
from ranker.jit import inner

feature = Group("session", paper=True)

TIME_DIFFERENCE = feature(
    "time_difference",
    "Seconds since the last event; on the `last-event` clock, the gap before that event.",
)
ITEM_TIME_DIFFERENCE = feature("item_time_difference", "Seconds since this hotel was last touched.")


@inner
def times(out: Floats, events: Records, touched: Ints, now: int, request_clock: bool) -> None:
    before = len(events) - (1 if request_clock else 2)
    if before >= 0:
        fill(out[TIME_DIFFERENCE], seconds(events[before]["timestamp"], now))
    for e in range(len(events)):
        if 0 <= touched[e] < out.shape[1]:
            out[ITEM_TIME_DIFFERENCE, touched[e]] = seconds(events[e]["timestamp"], now)


IS_LAST_TOUCHED = feature("is_last_touched", "1 if it is the last touched hotel.", direction=1)
LAST_TOUCHED_POSITION = feature(
    "last_touched_position", "Where the last touched hotel is, if it is listed.", ordered=True
)


@inner
def last_touched(out: Floats, touched: Ints) -> None:
    fill(out[IS_LAST_TOUCHED], 0.0)
    e = len(touched) - 1
    while e >= 0 and touched[e] == NO_HOTEL:
        e -= 1
    if e >= 0 and touched[e] < out.shape[1]:
        out[IS_LAST_TOUCHED, touched[e]] = 1
        fill(out[LAST_TOUCHED_POSITION], float(touched[e]))


LAST_LISTED_POSITION = feature(
    "last_listed_position", "Where the most recently touched listed hotel is.", ordered=True
)
PREDICTED_POSITION = feature(
    "predicted_position",
    "The latest position that the visitor moved through, plus the move that led there.",
    ordered=True,
)


@inner
def movement(out: Floats, path: Floats) -> None:
    fill(out[LAST_LISTED_POSITION], float(path[0]))
    fill(out[PREDICTED_POSITION], float(path[0] + (path[0] - path[1])))


# In the order of `Action`.
CLICKOUTS = feature("clickouts", "Earlier clickouts on this hotel in the session.")
feature("image_views", "Views of its photos.")
feature("info_views", "Views of its description.", direction=1)
feature("rating_views", "Views of its ratings.", direction=1)
feature("deal_views", "Views of its deals.", direction=1)
ITEM_SEARCHES = feature("item_searches", "Searches for it by name.", direction=1)


@inner
def counts(out: Floats, events: Records, touched: Ints) -> None:
    for count in range(CLICKOUTS, ITEM_SEARCHES + 1):
        fill(out[count], 0.0)
    for e in range(len(events)):
        if 0 <= touched[e] < out.shape[1] and events[e]["action"] <= Action.ITEM_SEARCH.value:
            out[CLICKOUTS + events[e]["action"] - 1, touched[e]] += 1
