"""What the answers hold. The requests are in `ranker.requests`."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Accepted(BaseModel):
    accepted: int = Field(description="How many events the request held. The store has them all.")


class Item(BaseModel):
    model_config = ConfigDict(extra="forbid")

    item_id: str
    score: float = Field(
        description="By the bundle's goal, the chance that this hotel is the one clicked or booked, or the "
        "value expected from it. "
        "The rule gives 1 to the hotel touched last; otherwise it is 0."
    )


class ModelScores(BaseModel):
    network: float
    lightgbm: float
    xgboost: float


class Reason(BaseModel):
    """A cause that sets a hotel apart from the rest of `impressions`."""

    cause: str = Field(description="Such as `price`, or one of your own, such as `fields.km`.")
    text: str = Field(description="A fact about the hotel, in plain words for the visitor. It is not HTML.")
    effect: float = Field(description="In log-odds, against the mean of the others. It helps if positive.")


class Contribution(BaseModel):
    """A feature that moved a hotel. A bundle's contributions are exact TreeSHAP values, in log-odds."""

    name: str
    meaning: str
    value: float | None = Field(description="Null if it is missing.")
    contribution: float = Field(description="The mean of the two forests', weighted as in the blend.")
    lightgbm: float | None = Field(description="Null for the rule.")
    xgboost: float | None = Field(description="Null for the rule.")


class Payoff(BaseModel):
    """What a click on the hotel is worth, in bookings or in value: `typical` times all the `factors`."""

    per_click: float
    typical: float
    factors: dict[str, float] = Field(description="By feature.")


class ExplainedItem(Item):
    """`base`, the contributions and `others` add up to the forests' weighted margin, or the rule's score."""

    reasons: list[Reason] = Field(description="Up to three for it and three against it, largest first.")
    scores: ModelScores | None = Field(description="Each model's estimate. Null if no bundle ranked.")
    base: float
    features: list[Contribution] = Field(description="Those that moved it most, largest first.")
    others: float = Field(description="The sum of the other features' contributions.")
    payoff: Payoff | None = Field(None, description="Only where the goal is bookings or value.")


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
