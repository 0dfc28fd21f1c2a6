"""One list before and after an event, for the terminal."""

import json
import secrets
from contextlib import closing
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

from app.demo.catalogue import Catalogue, Hotel
from ranker.errors import AhaError

SHOWN = 8
LOOKED_AT = 6  # its place in the first ranking, from 0
PATIENCE = 30  # seconds

Ranked = list[tuple[Hotel, float]]


def tour(url: str, catalogue: Catalogue) -> str:
    """Rank a list, record one event, and rank it again, as a new visitor."""
    city = catalogue.cities[0]
    visit = {"session_id": catalogue.session_prefix + secrets.token_hex(8), "city": city.name}

    hotels = {hotel.id: hotel for hotel in city.hotels[:SHOWN]}
    search = {"impressions": list(hotels), "prices": [hotel.price for hotel in hotels.values()]}

    def rank() -> Ranked:
        items = _post(url, "/rank", visit | search)["items"]
        return [(hotels[item["item_id"]], item["score"]) for item in items]

    before = rank()
    chosen = before[LOOKED_AT][0]
    _post(url, "/events", visit | {"action_type": "interaction item image", "reference": chosen.id})
    after = rank()
    return "\n\n".join(
        [
            f"A visitor searches {city.name}, and POST /rank orders the hotels:",
            _table(before, before, chosen),
            f"They open the photos of {chosen.name} (POST /events), and go back. POST /rank now says:",
            _table(after, before, chosen),
        ]
    )


def _table(ranked: Ranked, before: Ranked, chosen: Hotel) -> str:
    places = {hotel.id: place for place, (hotel, _) in enumerate(before, 1)}
    lines = [f"     {'hotel':<18}{'price':>6}{'chance of a click':>20}"]
    for place, (hotel, score) in enumerate(ranked, 1):
        was = places[hotel.id]
        note = f"  <- up from {was}" if hotel == chosen and place < was else ""
        bar = "#" * round(20 * score)
        lines.append(f"  {place}  {hotel.name:<18}{hotel.price:>6}{score:>8.1%} {bar}{note}".rstrip())
    return "\n".join(lines)


def _post(url: str, path: str, body: dict[str, Any]) -> Any:
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)) as connection:
        connection.request("POST", path, json.dumps(body), {"content-type": "application/json"})
        answer = connection.getresponse()
        content = json.load(answer)
    if answer.status != 200:
        raise AhaError(f"POST {path} answered {answer.status}: {content['detail']}")
    return content
