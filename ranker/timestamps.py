"""Timestamps as people and warehouses write them, to Unix milliseconds."""

import re
import time
from datetime import UTC, datetime
from typing import Literal
from zoneinfo import ZoneInfo

Clock = Literal["last-event", "request"]  # where time differences are measured from

# As seconds this would be the year 5138, and as milliseconds it is 1973. So it is with each finer unit.
MILLISECONDS_FROM = 10**11
MICROSECONDS_FROM = 10**14
NANOSECONDS_FROM = 10**17
LATEST_MS = 253_402_300_799_999  # the end of the year 9999
FORMS = "Unix time with all its digits, or ISO 8601 with its dashes, such as 2027-01-02T10:00:00Z"

# Numbers that are not Unix time: one that a spreadsheet rounded, its count of days, and 20181101013740.
_NOT_UNIX_TIME = re.compile(
    r"\d([.,]\d{1,5})?[eE]\+\d+|4\d{4}\.\d{4,}|20\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6}|\d{9})?(\.\d+)?"
)
# After the time: an offset, a zone's name, or both. Abbreviations such as CST stand for several zones.
_ZONED = re.compile(
    r"(?P<time>.*?\d:\d\d(?:[.,]\d+)?) ?(?:UTC|GMT)?(?P<offset>[zZ]|[+-][\d:]+)??"
    r" ?\[?(?P<zone>UTC|GMT|[A-Za-z]+(?:/[\w+-]+){1,2})?\]?"
)
_LONGEST = 100  # characters


_correction_ms = 0


def now_ms() -> int:
    return time.time_ns() // 1_000_000 + _correction_ms


def set_now(milliseconds: int) -> None:
    """Have this process's `now_ms` follow another clock than its machine's."""
    global _correction_ms
    _correction_ms = milliseconds - time.time_ns() // 1_000_000


def to_milliseconds(value: float | str) -> int:
    """Read Unix time, in any unit from seconds to nanoseconds, or ISO 8601. A time without a zone is UTC."""
    text = str(value).strip()
    if len(text) == 10 and text.isdecimal():  # the usual case, of which a log has millions
        return int(text) * 1000
    if len(text) > _LONGEST or _NOT_UNIX_TIME.fullmatch(text):
        raise ValueError(f"write it as {FORMS}")
    try:
        milliseconds = _scaled(float(text))
    except ValueError:
        milliseconds = _read_date(text).timestamp() * 1000
    if not 0 <= milliseconds <= LATEST_MS:
        raise ValueError(f"it must lie between 1970 and 9999, as {FORMS}")
    return round(milliseconds)


def _scaled(number: float) -> float:
    if number < MILLISECONDS_FROM:
        return number * 1000
    if number < MICROSECONDS_FROM:
        return number
    return number / (1000 if number < NANOSECONDS_FROM else 1_000_000)


def _read_date(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        moment = _read_zoned(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _read_zoned(text: str) -> datetime:
    if not (parts := _ZONED.fullmatch(text)):
        raise ValueError(f"write it as {FORMS}")
    zone = parts["zone"] or ""
    try:
        moment = datetime.fromisoformat((parts["time"] + (parts["offset"] or "")).upper())
        if "/" in zone and not moment.tzinfo:
            moment = moment.replace(tzinfo=ZoneInfo(zone))
    except (ValueError, LookupError, OSError):
        raise ValueError(f"write it as {FORMS}") from None
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise ValueError(f"the clocks change at that time in {zone}; write it in UTC or with its offset")
    return moment


def no_later_than_now(timestamp: int | None) -> int | None:
    """Nothing happens after we hear of it, whatever its sender's clock says."""
    return timestamp and min(timestamp, now_ms())
