"""Made-up journals, written as the service writes them."""

import itertools
from base64 import b64encode

import numpy as np
import orjson

from ranker.events import CLICK, EVENT, Action
from ranker.ids import hash_id
from ranker.journal.format import HEADER, closed_path, new_name, to_hex
from tests.made_up import ACTION_NAMES, milliseconds
from training.logs.journal.entries import record_of

_numbers = itertools.count()


def event(session, second, action, reference, event_id=None, **fields):
    return {
        "kind": "event",
        "at": milliseconds(second),
        "session_id": session,
        "timestamp": milliseconds(second),
        "action_type": ACTION_NAMES[action],
        "reference": reference,
        "identity": to_hex(hash_id(event_id or f"made-up {next(_numbers)}")),
        **fields,
    }


def clickout(session, second, hotel, **fields):
    return event(session, second, Action.CLICKOUT, hotel, **fields)


def ranking(session, second, given, served=None, events=(), clicks=(), **fields):
    """`served` is the order of the hotels, by default as given."""
    given = list(given)
    return {
        "kind": "rank",
        "at": milliseconds(second),
        "request_id": f"made-up {next(_numbers)}",
        "model": "rule",
        "arm": "current",
        "session_id": session,
        "timestamp": milliseconds(second),
        "timed": False,
        "impressions": given,
        "prices": [50 + i for i in range(len(given))],
        "served": [given.index(hotel) for hotel in served or given],
        "degraded": False,
        "events": b64encode(np.array(list(events), EVENT).tobytes()).decode(),
        "clicks": b64encode(np.array(list(clicks), CLICK).tobytes()).decode(),
        **fields,
    }


def records(*events):
    """What a ranking sees of these event lines."""
    return sorted(record_of(line).item() for line in events)


def erasure(**whom):
    return {"kind": "erasure", "at": 0, **{kind: to_hex(hash_id(name)) for kind, name in whom.items()}}


def write(folder, *lines, closed=True):
    """One worker's file."""
    folder.mkdir(exist_ok=True)
    path = closed_path(folder / new_name()) if closed else folder / new_name()
    path.write_bytes(HEADER + b"".join(orjson.dumps(line) + b"\n" for line in lines))
    return path


def visits(count, choose, first=0, seed=0):
    """Sessions of one list and one click, on the hotel at the position `choose(prices, rng)`."""
    rng, lines = np.random.default_rng(seed), []
    for i in range(first, first + count):
        hotels, prices = [f"h{h}" for h in rng.choice(40, 8, replace=False)], rng.integers(30, 300, 8)
        lines.append(ranking(f"s{i}", 60 * i, hotels, prices=prices.tolist()))
        lines.append(clickout(f"s{i}", 60 * i + 9, hotels[choose(prices, rng)]))
    return lines
