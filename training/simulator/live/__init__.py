"""A small site whose visitors react to the order that they are shown, to judge a ranker by their clicks."""

from training.simulator.live.browsing import Funnel, Habits, browse, count_clicks
from training.simulator.live.log import write_hotels, write_log
from training.simulator.live.orders import Orderer, OwnOrder, ServedOrder, TrueOrder
from training.simulator.live.searches import Search, draw_searches

__all__ = [
    "Funnel",
    "Habits",
    "Orderer",
    "OwnOrder",
    "Search",
    "ServedOrder",
    "TrueOrder",
    "browse",
    "count_clicks",
    "draw_searches",
    "write_hotels",
    "write_log",
]
