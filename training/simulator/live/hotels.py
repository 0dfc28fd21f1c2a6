"""The site's hotels, and what it knows of each."""

import csv
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ranker.arrays import Doubles, Ints
from training.simulator.catalogue import Catalogue, build_catalogue, hotel_id
from training.simulator.vocabulary import BIT, PROPERTIES

CITIES = (2, 5, 10, 18)  # of the catalogue: its first with 50 to 100 hotels
USUAL_COMMISSION, COMMISSION_SPREAD = 0.12, 0.35  # a share of the price, and its logarithm's deviation
KM = 2.0  # in each unit of the catalogue's locations
KM_PER_DEGREE = 111.0


@cache
def catalogue() -> Catalogue:
    return build_catalogue(sessions=1)


def hotels_in(city: int) -> Ints:
    return np.arange(*catalogue().starts[city : city + 2])


def ids_of(hotels: Ints) -> list[str]:
    return [str(hotel) for hotel in hotel_id(hotels)]


def stars_of(hotels: Ints) -> Ints:
    has = catalogue().properties[hotels, None] & [BIT[f"{count} Star"] for count in range(1, 6)] != 0
    return np.asarray(has @ np.arange(1, 6))


def commission_of(hotels: Ints) -> Doubles:
    return USUAL_COMMISSION * np.exp(COMMISSION_SPREAD * catalogue().commission[hotels].astype(np.float64))


def km_to_centre(hotels: Ints) -> Doubles:
    return KM * np.abs(catalogue().location[hotels]).astype(np.float64)


def hotel_rows(*, columns: bool = False) -> list[dict[str, Any]]:
    """Every hotel as `POST /hotels` takes it. No column tells the charm that is most of a hotel's appeal."""
    known, rows = catalogue(), []
    for city in CITIES:
        hotels = hotels_in(city)
        degrees = known.location[hotels].astype(complex) * KM / KM_PER_DEGREE
        details = {
            "review_score": np.round(8 + 1.8 * np.tanh(known.rating[hotels].astype(np.float64) / 2), 1),
            "km_to_centre": np.round(km_to_centre(hotels), 1),
            "lat": np.round(degrees.imag, 5),  # the cities lie along the equator
            "lon": np.round(city + degrees.real, 5),
            "commission": np.round(commission_of(hotels), 3),
        }
        for i, (item_id, bits) in enumerate(zip(ids_of(hotels), known.properties[hotels], strict=True)):
            row = {"item_id": item_id, "properties": [name for name in PROPERTIES if bits & BIT[name]]}
            rows.append(row | {name: values[i].item() for name, values in details.items() if columns})
    return rows


def write_hotels(path: Path, *, columns: bool = False, without: Collection[str] = ()) -> None:
    """The hotel file, which must be new."""
    rows = [row for row in hotel_rows(columns=columns) if row["item_id"] not in without]
    with path.open("x", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(row | {"properties": "|".join(row["properties"])} for row in rows)
