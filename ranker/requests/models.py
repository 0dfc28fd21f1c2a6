"""What requests hold. Field names are the log's columns; others are ignored."""

import codecs
import re
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from ranker.events import MAX_HOTELS, Action
from ranker.requests.errors import InvalidRequestError
from ranker.requests.fields import (
    ActionName,
    Context,
    EventId,
    Fields,
    Filters,
    Id,
    Impressions,
    Milliseconds,
    OptionalId,
    Platform,
    Price,
    Prices,
    Reference,
    SessionId,
    Step,
    Text,
    UserId,
)
from ranker.requests.limits import MAX_BATCH, MAX_EXPLAINED_HOTELS
from ranker.site import NO_SITE, Site
from ranker.timestamps import no_later_than_now

# No JSON holds this, since a string cannot hold a line break.
_END_OF_LINE = re.compile(rb"\}(?=[ \t\r]*+\n\s*+\{)")

Json = dict[str, Any]
Arm = Literal["current", "candidate", "rule", "given"]


def _no_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("write a whole number from 1")
    return value


FromOne = Annotated[int, Field(ge=1), BeforeValidator(_no_truth_value)]
Pins = Annotated[dict[Id, FromOne], Field(max_length=MAX_HOTELS)]
_EMPTY_IS_ABSENT = BeforeValidator(lambda value: None if value == "" else value)


class Visit(BaseModel):
    """Who is looking, when, and at what."""

    session_id: SessionId
    user_id: UserId = Field(None, description="Links the sessions of one visitor.")
    timestamp: Milliseconds = Field(None, description="Unix seconds, milliseconds or ISO 8601. Default: now.")
    platform: Platform = Field(None, description="The site's country, such as DE.")
    city: Text = None
    device: Text = Field(None, description="mobile, desktop or tablet.")
    current_filters: Filters = Field(default_factory=list)


def _one_price_each(prices: list[float | None], info: ValidationInfo) -> list[float | None]:
    impressions = info.data.get("impressions", prices)  # absent when it has an error of its own
    if len(prices) != len(impressions):
        raise ValueError(
            f"{len(prices)} prices for {len(impressions)} impressions; write null for an unknown one"
        )
    return prices


class Event(Visit):
    """One thing that a visitor did."""

    action_type: ActionName
    reference: Reference = Field(None, description="The hotel's id, or the sort order, filter or place.")
    event_id: EventId = Field(None, description="Makes a retry harmless: an id counts once in its session.")
    step: Step = Field(None, description="Orders events that have the same timestamp.")
    impressions: Impressions = Field(
        default_factory=list, description="The list in which a clickout was made."
    )
    prices: Prices = Field(default_factory=list, description="One for each impression, or none.")
    request_id: OptionalId = Field(None, description="Of the ranking in which a clickout was made.")
    value: Price = Field(None, description="What a booking is worth to the site, such as its commission.")

    @field_validator("value", mode="before")
    @classmethod
    def _only_of_a_booking(cls, value: Any, info: ValidationInfo) -> Any:
        """On any other event it is a field that we do not know, and may hold anything."""
        deed = info.data.get("action_type")
        return value if deed and deed.action is Action.BOOKING else None

    @field_validator("prices")
    @classmethod
    def _match(cls, prices: list[float | None], info: ValidationInfo) -> list[float | None]:
        return prices and _one_price_each(prices, info)


class RankRequest(Visit):
    """A list of hotels to put in order."""

    impressions: Impressions = Field(description="Hotel ids, in the site's own order.")
    prices: Prices = Field(description="One for each impression, in the training log's currency, or null.")
    context: Context | None = Field(None, description="Your own facts about this search, by name.")
    fields: Fields | None = Field(
        None, description="Your own facts about these hotels: for each name, one value for each impression."
    )
    seen: Impressions | None = Field(
        None, description="Hotels already shown, in that order. They stay first; the next page follows them."
    )
    pinned: Annotated[Pins | None, _EMPTY_IS_ABSENT] = Field(
        None, description="The place of each of these hotels in the answer, from 1. `seen` comes first."
    )
    limit: Annotated[FromOne | None, _EMPTY_IS_ABSENT] = Field(
        None, description="Return only so many hotels, those in `seen` included."
    )
    explain: bool | None = Field(
        False,
        description=f"Add the reasons for each score, for up to {MAX_EXPLAINED_HOTELS} hotels.",
    )
    model: Arm | None = Field(
        "current",
        description="The live bundle, the staged one (or the live one, if none is loaded), "
        "the last-touched rule, or the order given.",
    )

    _match = field_validator("prices")(_one_price_each)
    _not_ahead = field_validator("timestamp")(no_later_than_now)  # as the session's events are not

    @field_validator("explain")
    @classmethod
    def _few_enough(cls, explain: bool | None, info: ValidationInfo) -> bool | None:
        if explain and len(info.data.get("impressions", ())[: info.data.get("limit")]) > MAX_EXPLAINED_HOTELS:
            raise ValueError(f"at most {MAX_EXPLAINED_HOTELS} hotels can be explained; set `limit`")
        return explain


Batch = Annotated[list[Event], Field(max_length=MAX_BATCH, fail_fast=True)]

_validate_batch = TypeAdapter(Batch).validator.validate_json
_validate_event = TypeAdapter(Event).validator.validate_json
_validate_rank_request = TypeAdapter(RankRequest).validator.validate_json


def parse_rank_request(body: bytes) -> RankRequest:
    try:
        request: RankRequest = _validate_rank_request(body)
    except ValidationError as error:
        raise InvalidRequestError.of(error) from None
    return request


def parse_events(body: bytes, site: Site = NO_SITE) -> list[Event]:
    """One event or an array. Choosing before validating keeps an error from being reported for both."""
    body = lines_as_array(body)
    try:
        if body.lstrip()[:1] == b"[":
            return list(_validate_batch(body, context=site))
        return [_validate_event(body, context=site)]
    except ValidationError as error:
        raise InvalidRequestError.of(error) from None


def lines_as_array(body: bytes) -> bytes:
    """JSON Lines as an array of the same objects, each on its own line still. Other JSON stays as it is."""
    joined, count = _END_OF_LINE.subn(b"},", body.removeprefix(codecs.BOM_UTF8))
    return b"[%b]" % joined if count and not joined.lstrip().startswith(b"[") else joined
