"""Made-up changes to the catalogue."""

import orjson

from ranker.catalogue.entries import DELETED, NEW, Entry
from ranker.ids import hash_hotel


def change(hotel, version=NEW, *properties, **columns):
    return Entry(hash_hotel(hotel), version, orjson.dumps({"properties": properties, **columns}))


def deletion(hotel, version=NEW):
    return Entry(hash_hotel(hotel), version, DELETED)
