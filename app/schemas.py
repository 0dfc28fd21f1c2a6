"""What requests and answers hold. Field names are the log's columns; others are ignored."""

from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationInfo,
    field_validator,
)

from app.bodies import lines_as_array
from app.fields import (
    ActionName,
    EventId,
    Filters,
    Id,
    Impressions,
    Milliseconds,
    OptionalId,
    Platform,
    Prices,
    Reference,
    SessionId,
    Step,
    Text,
    UserId,
)
from app.limits import MAX_BATCH, MAX_EXPLAINED_HOTELS
from ranker.events import MAX_HOTELS
from ranker.timestamps import no_later_than_now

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

    @field_validator("prices")
    @classmethod
    def _match(cls, prices: list[float | None], info: ValidationInfo) -> list[float | None]:
        return prices and _one_price_each(prices, info)


class RankRequest(Visit):
    """A list of hotels to put in order."""

    impressions: Impressions = Field(description="Hotel ids, in the site's own order.")
    prices: Prices = Field(description="One for each impression, in the training log's currency, or null.")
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
        description=f"Add the reasons for each score. Slow, and for up to {MAX_EXPLAINED_HOTELS} hotels.",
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
parse_rank_request = TypeAdapter(RankRequest).validator.validate_json


def parse_events(body: bytes) -> list[Event]:
    """One event or an array. Choosing before validating keeps an error from being reported for both."""
    body = lines_as_array(body)
    events: list[Event] = _validate_batch(body) if body.lstrip()[:1] == b"[" else [_validate_event(body)]
    return events


class Accepted(BaseModel):
    accepted: int = Field(description="How many events the request held. The store has them all.")


class Item(BaseModel):
    model_config = ConfigDict(extra="forbid")

    item_id: str
    score: float = Field(
        description="A bundle's estimate that this hotel is the one clicked. "
        "The rule gives 1 to the hotel touched last; otherwise it is 0."
    )


class ModelScores(BaseModel):
    network: float
    lightgbm: float
    xgboost: float


class Reason(BaseModel):
    """A feature that moved a hotel. A bundle's contributions are exact TreeSHAP values, in log-odds."""

    name: str
    meaning: str
    value: float | None = Field(description="Null if it is missing.")
    contribution: float = Field(description="The mean of the two forests', weighted as in the blend.")
    lightgbm: float | None = Field(description="Null for the rule.")
    xgboost: float | None = Field(description="Null for the rule.")


class ExplainedItem(Item):
    """`base`, the contributions and `others` add up to the forests' weighted margin, or the rule's score."""

    scores: ModelScores | None = Field(description="Each model's estimate. Null if no bundle ranked.")
    base: float
    features: list[Reason] = Field(description="Those that moved it most, largest first.")
    others: float = Field(description="The sum of the other features' contributions.")


class Ranking(BaseModel):
    request_id: str
    model: str = Field(description="The version of the bundle that ranked, or `rule` or `given`.")
    degraded: bool = Field(description="The session could not be read, so the list alone was used.")
    items: list[Item | ExplainedItem] = Field(
        description="The impressions, best first, ties in the order given; then `seen`, `pinned` and `limit` "
        "are applied."
    )


class Model(BaseModel):
    """A loaded bundle. The other fields are those of its manifest."""

    model_config = ConfigDict(extra="allow")

    version: str = Field(description="`rule` while there is no bundle.")
    device: Literal["cpu", "cuda"]
    simulated: bool = Field(description="Trained on simulated data, so not for real visitors.")


class LiveModel(Model):
    """The live bundle. The other fields are those of its manifest."""

    candidate: Model | None = Field(description="The staged bundle, once it is loaded.")


class Status(BaseModel):
    status: Literal["ok"] = "ok"


class Problem(BaseModel):
    detail: str


class Fault(BaseModel):
    loc: list[str | int] = Field(description="The path to the field.")
    msg: str
    type: str


class Invalid(BaseModel):
    detail: list[Fault]


Json = dict[str, Any]
