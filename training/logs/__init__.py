"""Read click logs and hotel files as people have them."""

from training.logs.assembly import read_log
from training.logs.hotels import read_hotels
from training.logs.log import CLICKOUT, SIMULATED_PREFIX, Hotels, Log

__all__ = ["CLICKOUT", "SIMULATED_PREFIX", "Hotels", "Log", "read_hotels", "read_log"]
