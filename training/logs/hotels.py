"""The hotel file: each hotel's properties and columns."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from ranker.arrays import Doubles, Ints, offsets
from ranker.errors import AhaError
from ranker.ids import NONE, hash_hotel, plain_name
from ranker.site import NO_SITE, Site
from training.logs.cells import read_ids, read_text
from training.logs.columns import read_column
from training.logs.formats import read_rows
from training.logs.layouts import HOTELS, LOG, in_scope, require_within_limits
from training.logs.log import Hotels
from training.logs.rows import Tally
from training.logs.search_rows import NO_HOTEL


def read_hotels(path: Path, tally: Tally | None = None, *, site: Site = NO_SITE) -> Hotels:
    """A hotel that has several rows gets the properties of them all, and each column's last value.

    `tally` counts the rows that are dropped, and names the columns that cannot be read.
    """
    tally = tally or Tally()
    blocks: defaultdict[str, dict[int, Doubles]] = defaultdict(dict)  # each column's values, by block
    numbers: dict[str, int] = {}  # of the properties, in the order met
    hotels, counts, properties = list[Ints](), [], []
    for rows in read_rows([path], HOTELS.under(site), tally, beside=LOG.under(site)):
        items, listed = read_ids(rows, "item_id", hotels=True), read_text(rows, "properties")
        filled = items.given | (listed.lengths > 0)
        rows.check(filled & ~items.given, NO_HOTEL, "item_id", among=filled)
        hashes = items.map(hash_hotel.__wrapped__)
        known = hashes != NONE
        wanted = known.repeat(listed.lengths) & listed.given
        for label in in_scope(rows.columns, "hotel"):
            blocks[label][len(hotels)] = read_column(rows, label, known)[known]
        hotels.append(hashes[known])
        counts.append(listed.count(wanted)[known])
        properties.append(
            listed.take(wanted).map(lambda name: numbers.setdefault(plain_name(name), len(numbers)), np.int32)
        )
    if not sum(map(len, hotels)):
        raise AhaError(f"The hotel file is empty: no hotel in {path}. Check the path.")

    require_within_limits(blocks, path)
    ids, owners = np.unique(np.concatenate(hotels), return_inverse=True)
    edges = offsets(np.array(list(map(len, hotels))))
    columns = {
        label.removeprefix("hotel."): _last_values(values, owners, edges, len(ids))
        for label, values in blocks.items()
        if label not in tally.left_out
    }
    names = sorted(numbers)
    ranks = np.argsort([numbers[name] for name in names]).astype(np.int32)
    # One number for each (hotel, property), so that one sort orders both and brings repeats together.
    pairs = (owners << 32).repeat(np.concatenate(counts))
    pairs |= ranks[np.concatenate(properties)]
    pairs.sort()
    first = np.ones(len(pairs), bool)
    first[1:] = pairs[1:] != pairs[:-1]
    pairs = pairs[first]
    starts = pairs.searchsorted(np.arange(len(ids) + 1) << 32)
    return Hotels(ids, starts, pairs.astype(np.int32), names, columns=columns)


def _last_values(blocks: dict[int, Doubles], owners: Ints, edges: Ints, count: int) -> Doubles:
    last = np.full(count, np.nan)
    for block, values in blocks.items():
        given = ~np.isnan(values)
        last[owners[edges[block] : edges[block + 1]][given]] = values[given]
    return last
