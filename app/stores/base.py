"""What the service asks of a store. Sessions and users are named by `ranker.ids.hash_id`."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from app.stores.hotels import HotelStore


class StoreUnavailableError(Exception):
    """The store did not answer in time, or refused. The message holds no secret."""


class NeedsOperatorError(StoreUnavailableError):
    """Sending the request again is not enough, so the caller is told why. The message holds no path."""


class UnreadableStateError(Exception):
    """What is stored is damaged, or in a newer format."""


class Write(NamedTuple):
    """Events of one session by one user, in order of arrival. Without events, it only links the two."""

    session: int
    user: int  # or NONE
    events: bytes  # EVENT records, each with an identity, so that writing twice is harmless


class State(NamedTuple):
    events: bytes  # the session's latest MAX_EVENTS EVENT records, oldest first
    clicks: bytes  # the user's latest MAX_CLICKS CLICK records, oldest first


class Store(Protocol):
    hotels: HotelStore

    async def append(self, writes: Sequence[Write]) -> None:
        """Return only once every event is stored, and every clickout is in its user's history."""

    async def read(self, session: int, user: int) -> State:
        """An unknown session or user is empty. The two are linked afterwards, if they were not yet."""

    async def erase_session(self, session: int) -> None:
        """Erase a session and its part in its users' histories."""

    async def erase_user(self, user: int) -> None:
        """Erase a user's history and sessions."""

    async def close(self) -> None: ...
