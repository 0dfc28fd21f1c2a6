"""Timestamps as people write them, to Unix milliseconds."""

import time
from datetime import UTC, datetime
from typing import Literal

Clock = Literal["last-event", "request"]  # where time differences are measured from

# As seconds this would be the year 5138, and as milliseconds it is 1973.
MILLISECONDS_FROM = 10**11
LATEST_MS = 253_402_300_799_999  # the end of the year 9999


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def to_milliseconds(value: float | str) -> int:
    """Read Unix seconds, Unix milliseconds or ISO 8601. A time without a zone is UTC."""
    try:
        number = float(value)
        milliseconds = number if number >= MILLISECONDS_FROM else number * 1000
    except OverflowError:
        milliseconds = float("inf")
    except ValueError:
        try:
            moment = datetime.fromisoformat(str(value).strip().upper())
        except ValueError:
            raise ValueError("write it as Unix seconds, Unix milliseconds or ISO 8601") from None
        milliseconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000
    if not 0 <= milliseconds <= LATEST_MS:
        raise ValueError("it must lie between 1970 and 9999, as Unix seconds, Unix milliseconds or ISO 8601")
    return round(milliseconds)
