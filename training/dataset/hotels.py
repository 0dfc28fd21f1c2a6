"""A bundle's hotels, read back from its tables, so that retraining needs no hotel file."""

import numpy as np

from ranker.ids import hash_name
from ranker.schema import NO_SCHEMA, Schema
from ranker.tables import Tables
from training.dataset.vocabulary import RATINGS, STARS
from training.logs.log import Hotels


def hotels_of(tables: Tables, schema: Schema = NO_SCHEMA) -> Hotels:
    """Properties come back as hashes, but for stars and ratings, which training looks up by name."""
    rows = np.flatnonzero(~np.isnan(tables.hotels["rating"][:-1]))  # those that the hotel file had
    names = sorted([*STARS, *RATINGS])
    named = list(map(hash_name, names))
    unnamed = [hashed for hashed in tables.property_ids.tolist() if hashed not in named]
    columns = [(named + unnamed).index(hashed) for hashed in tables.property_ids.tolist()]

    flags = np.zeros((len(rows), len(named) + len(unnamed)), np.bool_)
    bits = tables.properties[rows].view(np.uint8)
    flags[:, columns] = np.unpackbits(bits, axis=1, count=len(columns), bitorder="little")
    for field, levels in (("stars", STARS), ("rating", RATINGS)):
        for name, level in levels.items():  # they may be too rare to have a bit
            flags[:, names.index(name)] |= tables.hotels[field][rows] == level
    starts = np.r_[0, flags.sum(axis=1).cumsum()]
    properties = np.broadcast_to(np.arange(flags.shape[1], dtype=np.int32), flags.shape)[flags]
    values = {
        column.name: tables.hotel_values[rows, place] for place, column in enumerate(schema.of("hotel"))
    }
    return Hotels(tables.hotel_ids[rows], starts, properties, names, tuple(unnamed), values)
