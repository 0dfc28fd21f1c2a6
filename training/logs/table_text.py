"""`Log.text` for a log that was joined from tables, whose events are no rows of any file."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ranker.arrays import Ints, offsets
from ranker.events import NO_STEP
from ranker.ids import hash_id
from training.logs.log import Log
from training.logs.rows import Arrow


def text_of(log: Log, ids: Sequence[Arrow]) -> Arrow:
    """Each event's keys, and each usable clickout's list, spelled as among `ids`."""
    spellings = pa.chunked_array(ids, pa.string()).drop_null().unique()
    known = pa.array(map(hash_id, spellings.to_pylist()), pa.int64())

    def spell(hashes: Ints) -> Arrow:
        return spellings.take(pc.index_in(pa.array(hashes), known))

    at, events = log.clickouts["event"], log.events
    searches, lengths = np.zeros((2, len(events)), np.int64)
    searches[at], lengths[at] = log.clickouts["search"], np.diff(np.r_[0, log.clickouts["hotels_stop"]])
    times = pa.array(events["timestamp"], pa.timestamp("ms"), mask=events["timestamp"] == 0)
    untold = events["step"] == NO_STEP
    untold[at] |= log.clickouts["in_row"]
    hotels = spell(log.impressions).fill_null("unknown")
    return pa.table(
        {
            "search_id": spell(searches),
            "user_id": spell(log.users),
            "session_id": pc.coalesce(spell(log.sessions), spell(~log.sessions)),  # as made up for a search
            "timestamp": times.cast(pa.string()),
            "step": pa.array(events["step"], pa.int64(), mask=untold),
            "impressions": pa.LargeListArray.from_arrays(offsets(lengths), hotels),
        }
    )
