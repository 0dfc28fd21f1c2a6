"""How a hotel did with other visitors."""

from typing import Any

from ranker.arrays import Floats, Ints, Records
from ranker.features.arithmetic import mean, rank, subtract
from ranker.features.catalogue import Group
from ranker.features.impression import RATING, STARS
from ranker.jit import inner
from ranker.tables import find

feature = Group("reputation")

PRIOR_CLICKS = 3.0  # a hotel starts from this many clicks, all of them expected

LIFT = feature("lift", "Its clicks over those that its places alone would bring, smoothed.", direction=1)
USUAL_POSITION = feature("usual_position", "Its mean position.")
POSITION_TO_USUAL = feature("position_to_usual", "Its position minus its mean position.", ordered=True)
EXPOSURE = feature("exposure", "How often it is listed, per million impressions.")
TOUCH_RATE = feature("touch_rate", "Sessions that looked at it per impression, smoothed.", direction=1)


@inner
def lift(tally: Any) -> float:
    return float((tally["clicks"] + PRIOR_CLICKS) / (tally["expected"] + PRIOR_CLICKS))


@inner
def record(out: Floats, rows: Ints, hotels: Records, touches: Floats, overall: Any) -> None:
    for i in range(len(rows)):
        tally = hotels[rows[i]]
        out[LIFT, i] = lift(tally)
        out[USUAL_POSITION, i] = tally["position"]
        out[POSITION_TO_USUAL, i] = i - tally["position"]
        out[EXPOSURE, i] = 1e6 * tally["shown"] / (overall["shown"] + 1.0)
        out[TOUCH_RATE, i] = touches[rows[i]] / (tally["shown"] + 20.0)


PLATFORM_POPULARITY = feature(
    "platform_popularity", "Its clicks on this platform, per million clicks anywhere.", direction=1
)


@inner
def popularity(
    out: Floats, impressions: Ints, platform: int, ids: Ints, clicks: Floats, overall: Any
) -> None:
    for i in range(len(impressions)):
        on_platform = clicks[find(ids, impressions[i] ^ platform)]
        out[PLATFORM_POPULARITY, i] = 1e6 * on_platform / (overall["clicks"] + 1.0)


LIFT_RANK = feature("lift_rank", "How many listed hotels have a lower lift.", direction=1)
USUAL_POSITION_RANK = feature("usual_position_rank", "How many listed hotels usually stand higher.")
POPULARITY_RANK = feature(
    "popularity_rank", "How many listed hotels are less popular on this platform.", direction=1
)
STARS_TO_LIST = feature("stars_to_list", "Its stars minus the list's mean.")
RATING_TO_LIST = feature("rating_to_list", "Its rating minus the list's mean.", direction=1)


@inner
def standing(out: Floats) -> None:
    rank(out[LIFT_RANK], out[LIFT])
    rank(out[USUAL_POSITION_RANK], out[USUAL_POSITION])
    rank(out[POPULARITY_RANK], out[PLATFORM_POPULARITY])
    subtract(out[STARS_TO_LIST], out[STARS], mean(out[STARS]))
    subtract(out[RATING_TO_LIST], out[RATING], mean(out[RATING]))
