"""The stored values: a header, then fixed-size records. `scripts.lua` writes the same inside Redis."""

import struct

from app.stores.base import UnreadableStateError
from ranker import timestamps
from ranker.events import CLICK, EVENT, MAX_CLICKS, MAX_EVENTS, SESSION_LIFETIME_MS, USER_LIFETIME_MS, Action

MAGIC = b"\xa4"  # tells a newer format, which is left alone, from damage, which the next write replaces
# The formats differ only in their actions. A value gets the oldest that holds it, so that replicas of 0.1.0
# can share it. They would take an unknown action for damage, but they leave a newer format alone.
FORMAT_1, FORMAT_2 = MAGIC + b"\x01", MAGIC + b"\x02"
LAST_ACTION = {FORMAT_1: Action.POI, FORMAT_2: Action.SITE_OTHER}

FULL = MAX_EVENTS * EVENT.itemsize  # the bytes of a session that has all the records it may
ID = struct.Struct("<q")
DATED_CLICK = struct.Struct(f"<{CLICK.itemsize}sI")  # a click, and the Unix second at which it expires
OFFSETS = {name: field[1] for name, field in (CLICK.fields or {}).items()}

# A link says that a user wrote to a session. Erasure follows it, so it outlasts the events and clicks.
LINK_LIFETIME_MS = USER_LIFETIME_MS + 48 * 3_600_000
LINK_RENEWAL_MS = 7 * 24 * 3_600_000  # the age at which a link that is still in use is renewed
# A stored event that lies further ahead than this was stamped by a clock that disagrees with the writer's.
CLOCK_SLACK_MS = 1_000
# A live session renews its links, unless it has more users than this: then it starts afresh as they expire.
MAX_RENEWED_LINKS = MAX_EVENTS

# How long a store knows that a user was erased, for the sake of links that come late. See `late_links.py`.
ERASURE_MEMORY_MS = SESSION_LIFETIME_MS

# In Redis a session's value begins with records that name its users, as `owners.lua` explains. They are
# dated long before any event, so every version's features pass over them.
OWNER_HEAD = struct.pack("<qiq", -USER_LIFETIME_MS, 0, 0)  # timestamp, step, identity; then comes the user
MAX_OWNERS = MAX_EVENTS // 2

_ACTIONS = {header: bytes(range(1, last + 1)) for header, last in LAST_ACTION.items()}
_ACTION_AT = OFFSETS["action"]


def now_ms() -> int:
    """The clock of every lifetime. Events' own timestamps play no part, because old logs get replayed."""
    return timestamps.now_ms()


def is_newer(value: object) -> bool:
    return isinstance(value, bytes) and value[:1] == MAGIC and value[:2] > FORMAT_2


def newer_format() -> UnreadableStateError:
    return UnreadableStateError("The stored state is in a newer format: upgrade aha, or erase that state.")


def session_value(events: bytes) -> bytes:
    has_later_actions = events[_ACTION_AT :: EVENT.itemsize].translate(None, _ACTIONS[FORMAT_1])
    return (FORMAT_2 if has_later_actions else FORMAT_1) + events


def records(value: object, size: int = EVENT.itemsize, limit: int = MAX_EVENTS) -> bytes:
    """The records of a stored value, which is None when there is none."""
    if value is None:
        return b""
    if isinstance(value, bytes) and (actions := _ACTIONS.get(value[:2])):
        body = value[2:]
        # Compiled code indexes by action without checking bounds.
        known_actions = not body[_ACTION_AT::size].translate(None, actions)
        if known_actions and len(body) % size == 0 and len(body) <= size * limit:
            return body
    if is_newer(value):
        raise newer_format()
    raise UnreadableStateError("The stored state is damaged. The next write to it starts it afresh.")


def events(value: object, overflow: bytes = b"") -> bytes:
    """The EVENT records of a session in Redis: those that overflowed from its value, then those in it."""
    stored, start = records(value), 0
    while stored.startswith(OWNER_HEAD, start):
        start += EVENT.itemsize
    if overflow and len(stored) == FULL and len(overflow) % EVENT.itemsize == 0:
        return (records(FORMAT_2 + overflow) + stored[start:])[-FULL:]
    return stored[start:]


def has_overflowed(value: object) -> bool:
    return isinstance(value, bytes) and len(value) == 2 + FULL and value.startswith(OWNER_HEAD, 2)


def live_clicks(value: object) -> bytes:
    """The CLICK records of a stored history, without those that have expired."""
    dated, now = records(value, DATED_CLICK.size, MAX_CLICKS), now_ms() // 1000
    return b"".join([click for click, expires in DATED_CLICK.iter_unpack(dated) if expires > now])
