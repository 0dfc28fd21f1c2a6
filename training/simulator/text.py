"""Visits and hotels as lines of trivago's files, with the oddities of the real log."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator

from ranker.arrays import Array, Bools, Ints, Records, offsets
from ranker.events import ACTIONS, Action
from training.logs.log import SIMULATED_PREFIX
from training.simulator.catalogue import Catalogue, city_name, hotel_id
from training.simulator.site import PAGE
from training.simulator.visitors import Visitors
from training.simulator.visits import WORDS, Visits
from training.simulator.vocabulary import BIT, DEVICES, FILTERS, ORDERS, PLACES, PLATFORMS, PROPERTIES

LOG_HEADER = (
    b"user_id,session_id,timestamp,step,action_type,reference,"
    b"platform,city,device,current_filters,impressions,prices\n"
)
HOTELS_HEADER = b"item_id,properties\n"

FIRST_SECOND = 1_541_030_400  # 1 November 2018
SECONDS = 6 * 24 * 3_600

UNLISTED_CLICKS = 749 / 1_586_586  # of clickouts
RESTARTS = 49 / 580_000  # of sessions with three events or more
BACKWARDS = 29 / 15_022_309  # of events that follow another
UNKNOWN_HOTELS = 2e-5  # of looks at a hotel

WITH_FILTERS = [Action.CLICKOUT, Action.FILTER, Action.DESTINATION, Action.POI]


class LogText:
    """Turns one chunk of sessions after another into lines."""

    def __init__(self, catalogue: Catalogue, seed: int) -> None:
        self.seed = seed
        self.sessions = self.users = 0
        self.hotels = len(catalogue)
        self.cities = pa.array(
            [f'"{city_name(number, town)}"' for number, town in enumerate(catalogue.towns)]
        )
        self.ids = _digits(hotel_id(np.arange(len(catalogue))))
        places = pa.array([f"{town} {place}" for town in catalogue.towns for place in PLACES])
        kinds = [self.ids, pa.array(["unknown"]), self.cities, places, pa.array(WORDS)]
        self.references = pa.concat_arrays(kinds)
        _, self.unknown, self.first_city, self.first_place, self.first_word, _ = offsets(
            np.array([len(kind) for kind in kinds])
        )

    def lines(self, rng: Generator, visitors: Visitors, visits: Visits) -> pa.Buffer:
        rows = visits.rows
        session = rows["session"]
        starts = offsets(np.bincount(session))
        users = [f"U{self.seed}-{self.users + user}" for user in visitors.user.tolist()]
        sessions = [f"{SIMULATED_PREFIX}{self.seed}-{self.sessions + n}" for n in range(len(visitors))]
        self.users += int(visitors.user[-1]) + 1
        self.sessions += len(visitors)

        listed = np.arange(PAGE) < visits.lengths[:, None]
        lists = pa.array(rows["list"], mask=rows["action"] != Action.CLICKOUT)
        return _lines(
            pc.take(users, session),
            pc.take(sessions, session),
            _digits(_timestamps(rng, rows, starts, visitors.user)),
            _digits(_steps(rng, starts)),
            pc.take(sorted(ACTIONS, key=ACTIONS.__getitem__), rows["action"] - 1),
            self.references.take(self._references(rng, rows)),
            pc.take(list(PLATFORMS), visitors.platform[session]),
            self.cities.take(rows["city"]),
            pc.take(list(DEVICES), visitors.device[session]),
            _current_filters(rows),
            _piped(self.ids.take(visits.impressions[listed]), listed).take(lists),
            _piped(_digits(visits.prices[listed]), listed).take(lists),
        )

    def _references(self, rng: Generator, rows: Records) -> Ints:
        action, subject, chance = rows["action"], rows["subject"], rng.random(len(rows))
        cases = [
            (action == Action.POI, self.first_place + rows["city"] * len(PLACES) + subject),
            (action == Action.DESTINATION, self.first_city + subject),
            (action > Action.ITEM_SEARCH, self.first_word + subject),
            (
                (action == Action.CLICKOUT) & (chance < UNLISTED_CLICKS),
                (subject + self.hotels // 2) % self.hotels,
            ),
            ((action != Action.CLICKOUT) & (chance < UNKNOWN_HOTELS), self.unknown),
        ]
        references: Ints = np.select([case for case, _ in cases], [index for _, index in cases], subject)
        return references


def hotel_lines(catalogue: Catalogue, hotels: Ints) -> pa.Buffer:
    has = catalogue.properties[hotels, None] & [BIT[name] for name in PROPERTIES] != 0
    return _lines(_digits(hotel_id(hotels)), _piped(pc.take(PROPERTIES, np.nonzero(has)[1]), has))


def _timestamps(rng: Generator, rows: Records, starts: Ints, user: Ints) -> Ints:
    """A user's sessions follow one another, at random moments of the time that they leave free."""
    elapsed = np.cumsum(rows["pause"], dtype=np.int64)
    busy = np.bincount(user[rows["session"]], rows["pause"]).astype(np.int64)
    moment = rng.random(len(user))
    idle = (moment[np.lexsort((moment, user))] * np.maximum(SECONDS - busy[user], 0)).astype(np.int64)
    timestamps: Ints = FIRST_SECOND + elapsed + (idle - offsets(busy)[user])[rows["session"]]
    backwards = np.setdiff1d(np.flatnonzero(rng.random(len(rows)) < BACKWARDS), starts)
    timestamps[backwards] = timestamps[backwards - 1] - 1
    return timestamps


def _steps(rng: Generator, starts: Ints) -> Ints:
    """Steps count from 1, and in a rare session do so again from its middle."""
    lengths = np.diff(starts)
    restarts = (lengths >= 3) & (rng.random(len(lengths)) < RESTARTS)
    period = np.where(restarts, (lengths + 1) // 2, lengths)
    steps: Ints = (np.arange(starts[-1]) - np.repeat(starts[:-1], lengths)) % np.repeat(period, lengths) + 1
    return steps


def _current_filters(rows: Records) -> pa.Array:
    states = (rows["filters"] * len(ORDERS) + rows["order"]) * np.isin(rows["action"], WITH_FILTERS)
    encoded = pc.dictionary_encode(states)
    texts = []
    for state in encoded.dictionary.to_pylist():
        required, order = divmod(state, len(ORDERS))
        controls = [f for f in FILTERS if required & BIT[f.requires]]
        names = [name for control in controls for name in control.names] + [ORDERS[order].filter]
        texts.append("|".join(dict.fromkeys(filter(None, names))))
    return pc.take(texts, encoded.indices)


def _digits(numbers: Array) -> pa.Array:
    return pc.cast(numbers, pa.string())


def _piped(values: pa.Array, present: Bools) -> pa.Array:
    """One text per row of `present`, of as many values as that row has."""
    return pc.binary_join(pa.ListArray.from_arrays(offsets(present.sum(axis=1)), values), "|")


def _lines(*columns: pa.Array) -> pa.Buffer:
    """Arrow's CSV writer would quote every text, and trivago quotes only those with a comma."""
    last = pc.binary_join_element_wise(columns[-1], "\n", "", null_handling="replace")
    lines = pc.binary_join_element_wise(*columns[:-1], last, ",", null_handling="replace")
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]
