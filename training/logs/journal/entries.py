"""A journal's lines, as the records that the service made of the same requests."""

import re
from base64 import b64decode
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from ranker.arrays import Ints, Records
from ranker.catalogue.changes import ORIGINAL
from ranker.events import ACTIONS, EVENT, Action, event_fields
from ranker.ids import hash_hotel
from ranker.journal.entries import Entry, clicks_of, scan, session_of, skim
from ranker.journal.format import from_hex
from ranker.lists import NOTHING_SENT, Lists, Sent, one_list, read_sent

_REPLAYED = re.compile(r"(sim-)?replay-[0-9a-f]{8}-")  # how `aha replay` begins its session ids


class Handler(Protocol):
    def __call__(self, line: Entry, /, file: int) -> object:
        """`file` is the number of the line's file."""


def scan_events(files: Sequence[Path], handler: Handler) -> int:
    """Returns how many lines were torn, of any kind."""
    return sum(scan([path], event=partial(handler, file=number)) for number, path in enumerate(files))


def skim_rankings(files: Sequence[Path], handler: Handler) -> None:
    for number, path in enumerate(files):
        skim([path], rank=partial(handler, file=number))


def is_replayed(entry: Entry) -> bool:
    return _REPLAYED.match(entry["session_id"]) is not None


def hotels_of(entry: Entry) -> Ints:
    return np.array(list(map(hash_hotel, entry.get("impressions") or ())), np.int64)


def answer_of(ranking: Entry) -> list[int]:
    """The hotels that it returned, in order."""
    return [hash_hotel(ranking["impressions"][index]) for index in ranking.get("served") or ()]


def events_of(ranking: Entry) -> Records:
    return np.frombuffer(b64decode(ranking.get("events") or ""), EVENT)


def action_of(event: Entry) -> Action:
    if "about_hotel" in event:
        return Action.SITE_HOTEL if event["about_hotel"] else Action.SITE_OTHER
    return ACTIONS[event["action_type"]]


def record_of(event: Entry) -> Records:
    """The one EVENT record that the store was given."""
    fields = event_fields(
        action_of(event),
        event.get("reference"),
        event["timestamp"],
        event.get("step"),
        from_hex(event["identity"]),
        event.get("impressions") or [],
        event.get("prices") or [],
        name=event["action_type"],
        value=event.get("value"),
    )
    return np.array([fields], EVENT)


def list_of(entry: Entry) -> Lists:
    """What a ranking scored, or the list that a clickout carries."""
    hotels = entry["impressions"]
    lists = one_list(
        hotels,
        entry.get("prices") or [None] * len(hotels),
        session=session_of(entry),
        events=events_of(entry).tobytes(),
        clicks=clicks_of(entry).tobytes(),
        timestamp=entry["timestamp"],
        platform=entry.get("platform"),
        city=entry.get("city"),
        device=entry.get("device"),
        filters=[name for name in entry.get("current_filters") or () if name],
        sent=_sent_with(entry),
    )
    lists.contexts["timed"] = bool(entry.get("timed"))
    lists.contexts["catalogue"] = entry.get("catalogue", ORIGINAL)
    return lists


def _sent_with(entry: Entry) -> Sent:
    context, fields = entry.get("context") or {}, entry.get("fields") or {}
    return read_sent(context, fields, len(entry["impressions"])) if context or fields else NOTHING_SENT
