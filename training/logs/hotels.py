"""The hotel file: each hotel's properties."""

from pathlib import Path

import numpy as np

from ranker.errors import AhaError
from ranker.ids import NONE, hash_hotel, plain_name
from training.logs.cells import read_ids, read_text
from training.logs.formats import read_rows
from training.logs.layouts import HOTELS, LOG
from training.logs.log import Hotels
from training.logs.rows import Fault, Tally

NO_HOTEL = Fault("no hotel id", "Give every row an item_id.")


def read_hotels(path: Path, tally: Tally | None = None) -> Hotels:
    """A hotel that has several rows gets the properties of them all. `tally` counts the rows dropped."""
    numbers: dict[str, int] = {}  # of the properties, in the order met
    hotels, counts, properties = [], [], []
    for rows in read_rows([path], HOTELS, tally, beside=LOG):
        items, listed = read_ids(rows, "item_id", hotels=True), read_text(rows, "properties")
        filled = items.given | (listed.lengths > 0)
        rows.check(filled & ~items.given, NO_HOTEL, "item_id", among=filled)
        hashes = items.map(hash_hotel.__wrapped__)
        known = hashes != NONE
        wanted = known.repeat(listed.lengths) & listed.given
        hotels.append(hashes[known])
        counts.append(listed.count(wanted)[known])
        properties.append(
            listed.take(wanted).map(lambda name: numbers.setdefault(plain_name(name), len(numbers)), np.int32)
        )
    if not sum(map(len, hotels)):
        raise AhaError(f"The hotel file is empty: no hotel in {path}. Check the path.")

    ids, owners = np.unique(np.concatenate(hotels), return_inverse=True)
    names = sorted(numbers)
    ranks = np.argsort([numbers[name] for name in names]).astype(np.int32)
    # One number for each (hotel, property), so that one sort orders both and brings repeats together.
    pairs = (owners << 32).repeat(np.concatenate(counts))
    pairs |= ranks[np.concatenate(properties)]
    pairs.sort()
    first = np.ones(len(pairs), bool)
    first[1:] = pairs[1:] != pairs[:-1]
    pairs = pairs[first]
    return Hotels(ids, pairs.searchsorted(np.arange(len(ids) + 1) << 32), pairs.astype(np.int32), names)
