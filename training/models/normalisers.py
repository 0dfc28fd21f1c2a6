"""Fit the network's encoding: min-max and RankGauss for numbers, table rows for categories."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from ranker.arrays import Floats, offsets
from ranker.bundle.encoding import KNOTS, Encoding, empty_encoding
from ranker.features import Feature
from ranker.tables import Tables


def fit_encoding(sample: Floats, features: Sequence[Feature], tables: Tables, embed_levels: bool) -> Encoding:
    # A number that never varies tells nothing, and under dropout it would be noise.
    varies = np.ptp(np.nan_to_num(sample, nan=-1e30), axis=0) > 0
    numbers = [
        column for column, feature in enumerate(features) if feature.kind != "category" and varies[column]
    ]
    knots, gauss = np.zeros((2, len(numbers), KNOTS), np.float32)
    for n, column in enumerate(numbers):
        if len(values := np.sort(sample[~np.isnan(sample[:, column]), column])):
            knots[n], gauss[n] = _rank_gauss(values)

    # The hotels come first even if they are not a feature, because the history uses their rows too.
    highest = {
        "hotel": tables.hotels["code"].max(),
        "city": tables.city_codes.max(),
        "platform": tables.platform_codes.max(),
        "device": tables.device_codes.max(),
    }
    kinds = ("category", "level") if embed_levels else ("category",)
    coded = {feature.name: column for column, feature in enumerate(features) if feature.kind in kinds}
    for name, column in coded.items():
        highest.setdefault(name, np.nan_to_num(sample[:, column]).max())
    first_hotel = empty_encoding(len(tables.action_codes)).first_hotel
    edges = first_hotel + offsets(np.array(list(highest.values()), np.int64) + 2)  # one row is for "missing"
    fields = np.array([list(highest).index(name) for name in coded], np.int64)
    return Encoding(
        np.array(numbers, np.int64),
        knots,
        gauss,
        np.array(list(coded.values()), np.int64),
        edges[fields],
        edges[fields + 1] - 1,
        first_hotel,
    )


def _rank_gauss(ordered: Floats) -> tuple[Floats, Floats]:
    """Knots, and erfinv of each one's rank mapped to (-1, 1). Tied values share their middle rank."""
    quantiles = np.unique(ordered[np.linspace(0, len(ordered) - 1, KNOTS).round().astype(int)])
    knots = np.pad(quantiles, (0, KNOTS - len(quantiles)), mode="edge")
    shares = (ordered.searchsorted(knots, "left") + ordered.searchsorted(knots, "right")) / (2 * len(ordered))
    return knots, np.array([NormalDist().inv_cdf(share) / np.sqrt(2) for share in shares], np.float32)
