"""Who orders the list: the site itself, an oracle, or a running service."""

from typing import Any

import numpy as np

from ranker.arrays import Ints
from ranker.errors import AhaError
from training.evaluation.replay import Client
from training.simulator.live.searches import Search

Event = dict[str, Any]  # as /events takes it, and as a row of a log


class Orderer:
    def order(self, search: Search, timestamp: int, opened: int | None) -> Ints:
        """The offers from the top. `opened` is the one whose page the visitor returns from, if any."""
        raise NotImplementedError

    def record(self, event: Event) -> None:
        """Hear of what the visitor did."""


class OwnOrder(Orderer):
    def order(self, search: Search, timestamp: int, opened: int | None) -> Ints:
        return np.arange(len(search.hotels))


class TrueOrder(Orderer):
    """It knows every hotel's appeal, but not a visitor's private taste, which no log could teach."""

    def __init__(self, opened_first: bool = False) -> None:
        self._opened_first = opened_first

    def order(self, search: Search, timestamp: int, opened: int | None) -> Ints:
        best = np.argsort(-search.appeal)
        if self._opened_first and opened is not None:
            return np.append(opened, best[best != opened])
        return best


class ServedOrder(Orderer):
    """One arm of a running service. It is always sent the site's own order."""

    def __init__(self, url: str, arm: str = "current") -> None:
        self._client, self._arm = Client(url), arm
        self._request_id = ""  # of the list on screen

    def order(self, search: Search, timestamp: int, opened: int | None) -> Ints:
        request = {"impressions": search.hotels, "prices": search.prices, "model": self._arm}
        context = {"context": search.context} if search.context else {}
        answer = self._client.post("/rank", search.visit(timestamp) | request | context)
        if answer["degraded"]:
            raise AhaError("The service ranked without the session, which skews the count. Check its store.")
        self._request_id = answer["request_id"]
        return np.array([search.hotels.index(item["item_id"]) for item in answer["items"]])

    def record(self, event: Event) -> None:
        clicked_in = {"request_id": self._request_id} if "impressions" in event else {}
        self._client.post("/events", event | clicked_in)
