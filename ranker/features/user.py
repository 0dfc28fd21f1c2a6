"""What the same user clicked in other sessions of the last 30 days."""

import math
from typing import Any

from ranker.arrays import Floats, Ints, Records
from ranker.events import UNLISTED
from ranker.features.arithmetic import fill, seconds, subtract
from ranker.features.catalogue import Group
from ranker.features.impression import POSITION
from ranker.features.visit import NEVER
from ranker.jit import inner

feature = Group("user")

USER_CLICKS = feature("user_clicks", "The user's clickouts in other sessions.")
USER_HOTEL_CLICKS = feature(
    "user_hotel_clicks", "The user's clickouts on this hotel in other sessions.", direction=1
)
USER_CLICKS_SINCE = feature(
    "user_clicks_since", "The user's clickouts in other sessions since the last on this hotel."
)
USER_AWAY_SECONDS = feature("user_away_seconds", "Seconds since the user's last clickout in another session.")
PRICE_TO_USER = feature(
    "price_to_user", "Its price against the mean that the user clicked in other sessions."
)
POSITION_TO_USER = feature(
    "position_to_user", "Its position minus the mean that the user clicked in other sessions.", ordered=True
)


@inner
def history(out: Floats, log_prices: Floats, clicks: Records, clicked: Ints, context: Any, now: int) -> None:
    fill(out[USER_HOTEL_CLICKS], 0.0)
    count, prices, priced, positions, placed = 0, 0.0, 0.0, 0.0, 0.0
    for c in range(len(clicks) - 1, -1, -1):
        click = clicks[c]
        if click["session"] == context["session"]:
            continue
        if not count and now != NEVER:
            fill(out[USER_AWAY_SECONDS], seconds(click["timestamp"], now))
        if 0 <= clicked[c] < out.shape[1]:
            if not out[USER_HOTEL_CLICKS, clicked[c]]:
                out[USER_CLICKS_SINCE, clicked[c]] = count
            out[USER_HOTEL_CLICKS, clicked[c]] += 1
        if not math.isnan(click["price"]):
            prices += math.log1p(click["price"])
            priced += 1
        if click["position"] != UNLISTED:
            positions += click["position"]
            placed += 1
        count += 1
    fill(out[USER_CLICKS], float(count))
    subtract(out[PRICE_TO_USER], log_prices, prices / priced)
    subtract(out[POSITION_TO_USER], out[POSITION], positions / placed)
