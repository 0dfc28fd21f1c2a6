"""Read click logs, journals and hotel files as people have them."""

from training.logs.hotels import read_hotels
from training.logs.log import CLICKOUT, SIMULATED_PREFIX, Hotels, Log
from training.logs.sources import read_journal, read_log

__all__ = ["CLICKOUT", "SIMULATED_PREFIX", "Hotels", "Log", "read_hotels", "read_journal", "read_log"]
