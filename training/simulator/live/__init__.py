"""A small site whose visitors react to the order that they are shown, to judge a ranker by what they do."""

from training.simulator.live.bookings import count_outcomes
from training.simulator.live.browsing import Funnel, Habits, browse, count_clicks
from training.simulator.live.hotels import hotel_rows, write_hotels
from training.simulator.live.log import write_log
from training.simulator.live.orders import Orderer, OwnOrder, ServedOrder, TrueOrder
from training.simulator.live.searches import PLAIN, Market, Search, draw_searches

__all__ = [
    "PLAIN",
    "Funnel",
    "Habits",
    "Market",
    "Orderer",
    "OwnOrder",
    "Search",
    "ServedOrder",
    "TrueOrder",
    "browse",
    "count_clicks",
    "count_outcomes",
    "draw_searches",
    "hotel_rows",
    "write_hotels",
    "write_log",
]
