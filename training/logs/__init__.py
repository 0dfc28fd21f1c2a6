"""Read click logs, journals and hotel files as people have them.

Bytes become rows in `formats.py`, under the column names of `layouts.py`. `chunks.py` and `search_rows.py`
check and hash them, `outcomes.py` joins a site's tables into events, and `assembly.py` orders those.
`sources.py` adds the journals.
"""

from training.logs.hotels import read_hotels
from training.logs.log import CLICKOUT, SIMULATED_PREFIX, Hotels, Log
from training.logs.sources import read_journal, read_log

__all__ = ["CLICKOUT", "SIMULATED_PREFIX", "Hotels", "Log", "read_hotels", "read_journal", "read_log"]
