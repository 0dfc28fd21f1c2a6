"""The keys in Redis, and the commands that run our scripts on them. docs/stores.md describes the keys."""

import hashlib
from importlib.resources import files

from app.stores import values
from app.stores.redis_clients import Command
from app.stores.values import ID
from ranker import events

HOUR_MS = 3_600_000
PAGE = 100  # writes or links in one step, so that no step holds Redis for long
RENEWAL_HOURS = values.LINK_RENEWAL_MS // HOUR_MS
LINKS = b":link1"


def _literal(data: bytes) -> str:
    return "'" + "".join(f"\\{byte}" for byte in data) + "'"


_CONSTANTS = {
    "HEADER": len(values.FORMAT_1),
    "FORMAT_1": _literal(values.FORMAT_1),
    "FORMAT_2": _literal(values.FORMAT_2),
    "OWNER_HEAD": _literal(values.OWNER_HEAD),
    "OWNER_ACTION": int(events.Action.POI),
    "MAX_OWNERS": values.MAX_OWNERS,
    "NOBODY": _literal(bytes(ID.size)),
    "LINKS": _literal(LINKS),
    "EVENT": events.EVENT.itemsize,
    "CLICK": events.CLICK.itemsize,
    "DATED_CLICK": values.DATED_CLICK.size,
    "IDENTITY_AT": values.OFFSETS["identity"],
    "POSITION_AT": values.OFFSETS["position"],
    "ACTION_AT": values.OFFSETS["action"],
    "CLICKOUT": int(events.Action.CLICKOUT),
    "LAST_OF_FORMAT_1": int(values.LAST_ACTION[values.FORMAT_1]),
    "LAST_OF_FORMAT_2": int(values.LAST_ACTION[values.FORMAT_2]),
    "MAX_EVENTS": events.MAX_EVENTS,
    "FULL": values.FULL,
    "MAX_CLICKS": events.MAX_CLICKS,
    "HOUR": HOUR_MS,
    "CLOCK_SLACK": values.CLOCK_SLACK_MS,
    "USER_SECONDS": events.USER_LIFETIME_MS // 1000,
    "LINK_HOURS": values.LINK_LIFETIME_MS // HOUR_MS,
    "RENEWAL_HOURS": RENEWAL_HOURS,
    "MAX_RENEWED_LINKS": values.MAX_RENEWED_LINKS,
    # As text, because Lua is slow to format a number for a command.
    "SESSION_LIFETIME": f"'{events.SESSION_LIFETIME_MS}'",
    "LINK_LIFETIME": f"'{values.LINK_LIFETIME_MS}'",
    "ERASURE_MEMORY": f"'{values.ERASURE_MEMORY_MS}'",
    "PAGE": f"'{PAGE}'",
}


def _script(name: str) -> bytes:
    constants = "".join(f"local {constant} = {value} " for constant, value in _CONSTANTS.items())
    folder = files("app.stores")
    return constants.encode() + (folder / "owners.lua").read_bytes() + (folder / name).read_bytes()


SCRIPT, SEARCH_SCRIPT = _script("scripts.lua"), _script("search.lua")
SHA = hashlib.sha1(SCRIPT, usedforsecurity=False).hexdigest().encode()


def session_key(session: int) -> bytes:
    return b"aha:{s%016x}" % (session & 0xFFFF_FFFF_FFFF_FFFF)


def user_key(user: int) -> bytes:
    return b"aha:{u%016x}" % (user & 0xFFFF_FFFF_FFFF_FFFF)


def erasure_key(user: int) -> bytes:
    return b"aha:erased:{u%016x}" % (user & 0xFFFF_FFFF_FFFF_FFFF)


def step(name: bytes, key: bytes, *arguments: bytes | int) -> Command:
    """A step of `scripts.lua` on one session or user."""
    return ("EVALSHA", SHA, 2, key, key + LINKS, name, values.now_ms(), *arguments)


def stale_hour() -> int:
    """Links of this hour or an earlier one are due for renewal."""
    return values.now_ms() // HOUR_MS - RENEWAL_HOURS


def ids(packed: list[bytes]) -> list[int]:
    return [ID.unpack(one)[0] for one in packed]
