"""Every training setting, and the two presets that choose their values."""

import csv
import difflib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt, ValidationError

from ranker.arrays import Ints
from ranker.bundle.blend import Loss
from ranker.bundle.payoff import Goal
from ranker.errors import AhaError
from ranker.features import FEATURES, Clock, Feature, features_of, site
from ranker.schema import NO_SCHEMA, Schema

GROUPS = (*dict.fromkeys(feature.group for feature in FEATURES.values()), site.COLUMNS, site.ACTIONS)
SMALLEST, LARGEST = 500, 2_000_000  # the clicks between which the default sizes itself


def _split_at_commas(value: object) -> object:
    """A part that holds a comma is in double quotes, as in CSV."""
    if not isinstance(value, str):
        return value
    rows = csv.reader(value.splitlines(keepends=True), skipinitialspace=True)
    return [part.strip() for row in rows for part in row if part.strip()]


CommaSeparated = BeforeValidator(_split_at_commas)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ForestSettings(Section):
    rounds: int = Field(ge=1, description="The most trees.")
    leaves: int = Field(ge=2, le=4096, description="The most leaves in a tree.")
    rate: float = Field(gt=0, le=1, description="The learning rate.")
    leaf_weight: float = Field(ge=0, description="The least hessian in a leaf: about that many clicks.")
    l2: float = Field(ge=0, description="The L2 penalty on leaf values.")
    feature_share: float = Field(
        gt=0, le=1, description="The share of features that a LightGBM tree, or an XGBoost split, may use."
    )
    row_share: float = Field(ge=0.1, le=1, description="The share of rows that a tree sees.")
    bins: int = Field(ge=4, le=1024, description="The most bins per feature.")


class LightGBMSettings(ForestSettings):
    random_cuts: bool = Field(description="Try one random cut of each feature, to differ more from XGBoost.")


class NetworkSettings(Section):
    embedding: int = Field(ge=2, multiple_of=2, description="Its size; each GRU direction has half.")
    embedding_scale: float = Field(gt=0, description="The standard deviation that embeddings start with.")
    embed_levels: bool = Field(description="Embed numbers with few values too, such as the position.")
    one_hot: int = Field(ge=0, description="A category of up to so many codes also enters as flags.")
    gru_layers: int = Field(ge=1, le=4, description="The Bi-GRU's layers.")
    dense: Annotated[list[PositiveInt], CommaSeparated] = Field(description="The dense layers' sizes.")
    batch_norm: bool = Field(description="Follow each with batch norm and ReLU, or else with SiLU.")
    summary: bool = Field(description="Give the second dense layer the list's mean of the first.")
    epochs: int = Field(ge=1, description="Passes over the log.")
    batch: int = Field(ge=2, description="About how many rows a step takes, in whole lists.")
    rate: float = Field(gt=0, le=1, description="Adam's learning rate.")
    weight_decay: float = Field(ge=0, description="Adam's decoupled weight decay, but for the embeddings.")
    anneal: bool = Field(description="Raise the rate quickly, then lower it steadily to zero.")
    dropout: float = Field(ge=0, lt=1, description="Dropout on each dense layer's input.")
    id_dropout: float = Field(ge=0, le=1, description="How often an id is shown as unseen.")
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="Where it trains.")


class Settings(Section):
    seed: int = Field(0, ge=0, lt=2**31, description="The same seed, log and threads give the same models.")
    threads: int = Field(0, ge=0, description="0 takes one for a small log, and else all there are.")
    clock: Clock = Field(description="Where time differences are measured from.")
    features: Literal["all", "paper"] = Field(description="Which features to use.")
    without: Annotated[list[Literal[GROUPS]], CommaSeparated] = Field(  # type: ignore[valid-type]
        [], description="Feature groups to leave out."
    )
    categories: Annotated[list[str], CommaSeparated] = Field(
        [], description="Columns whose numbers are ids. The site file's `categories` sets this."
    )
    goal: Literal["auto", Goal] = Field(
        description="`clicks`, `bookings` or `value`; `auto` takes bookings if the log has 100, else clicks."
    )
    given_order: bool = Field(
        True,
        description="False for a site with no ranking of its own: the order of a list then plays no part.",
    )
    loss: Loss = Field(description="Learn which hotel of a list is clicked, or whether each one is.")
    moments: Literal["both", "either", "click"] = Field(
        description="Learn from both lists that led to a click, one of them at random, or the last alone."
    )
    look_weight: float = Field(
        ge=0, description="What a hotel opened on the way to a plain log's click counts, beside that click."
    )
    validation: Literal["latest", "random"] = Field(
        description="The clickouts of the latest sessions, or the last clickout of random ones."
    )
    validation_sessions: int = Field(50_000, ge=1, description="How many; at most a fifth of all.")
    early_stopping: int = Field(ge=0, description="Rounds without gain that stop a forest; 0 turns it off.")
    refit: bool = Field(description="After validating, train again on every click with the rounds found.")
    monotone: bool = Field(description="Hold the forests to each feature's known direction.")
    forest_rows: int = Field(ge=0, description="Sample unclicked hotels down to this many rows; 0 keeps all.")
    rare: int = Field(20, ge=1, description="An id listed fewer times than this shares the rare code.")
    position_bias: float = Field(
        0.7,
        ge=0,
        description="A hotel shown at place r is taken to be seen with chance r to the minus this.",
    )
    plain_bias: bool = Field(description="Allow for that bias when learning from plain logs too.")
    weight_clip: float = Field(5, ge=1, description="The most that one over that chance may weigh a click.")
    newcomers: float = Field(
        ge=0, le=1, description="Hide hotels' statistics in training until this share of a list looks new."
    )
    hotel_codes: int = Field(ge=1, description="The most hotels with a code and an embedding of their own.")
    lightgbm: LightGBMSettings
    xgboost: ForestSettings
    network: NetworkSettings

    def chosen_features(self, schema: Schema = NO_SCHEMA) -> list[Feature]:
        return [
            feature
            for feature in features_of(schema).values()
            if (feature.paper or self.features == "all")
            and feature.group not in self.without
            and (self.given_order or not feature.ordered)
        ]

    def chosen_columns(self, schema: Schema) -> Ints:
        return np.array([feature.column for feature in self.chosen_features(schema)], np.int64)


def _paper(_clicks: int) -> dict[str, Any]:
    forest = {"rounds": 50_000, "feature_share": 1.0, "row_share": 1.0, "bins": 255}
    return {
        "clock": "request",
        "features": "paper",
        "goal": "clicks",
        "loss": "binary",
        "moments": "click",
        "look_weight": 0.0,
        "plain_bias": False,
        "newcomers": 0,
        "validation": "random",
        "early_stopping": 500,
        "refit": False,
        "monotone": False,
        "forest_rows": 0,
        "hotel_codes": 1_000_000,
        # What the paper leaves unsaid is each library's default.
        "lightgbm": {
            **forest,
            "rate": 0.01,
            "leaves": 302,
            "leaf_weight": 0.001,
            "l2": 0.0,
            "random_cuts": False,
        },
        "xgboost": {**forest, "rate": 0.02, "leaves": 350, "leaf_weight": 1.0, "l2": 1.0},
        "network": {
            "embedding": 128,
            "embedding_scale": 1.0,
            "embed_levels": True,
            "one_hot": 0,
            "gru_layers": 2,
            "dense": [256, 128],
            "batch_norm": True,
            "summary": False,
            "epochs": 1,
            "batch": 1024,
            "rate": 0.001,
            "weight_decay": 0.0,
            "anneal": False,
            "dropout": 0.0,
            "id_dropout": 0.0,
        },
    }


def _default(clicks: int) -> dict[str, Any]:
    size = min(max(math.log(clicks / SMALLEST) / math.log(LARGEST / SMALLEST), 0), 1)

    def between(small: float, large: float) -> float:
        """Slide geometrically from the value for the smallest log to that for the largest."""
        return float(f"{small * (large / small) ** size:.3g}")

    small = clicks < 50_000
    forest = {
        "rounds": round(between(1500, 500)),
        "leaves": min(64, round(between(8, 128))),
        "rate": between(0.04, 0.12),
        "leaf_weight": between(1.5, 50),
        "l2": between(10, 100),
        "feature_share": 0.25,
        "row_share": 0.7 if small else 1.0,
        "bins": round(between(32, 127)),
    }
    random_cuts = {
        "leaves": min(64, 2 * forest["leaves"]),
        "rate": between(0.08, 0.15),
        "l2": between(80, 150),
    }
    shallow = {"leaves": 4, "l2": 100.0}  # with its best cuts, XGBoost soon learns a tiny log by heart
    width, epochs = 16 * round(between(2.5, 6)), max(1, round(between(22, 0.7)))
    return {
        "clock": "last-event",
        "features": "all",
        "goal": "auto",
        "loss": "softmax",
        "moments": "both" if clicks < 500_000 else "either",
        "look_weight": 0.5 if small else 0.0,
        "plain_bias": True,
        "newcomers": 0.2,
        "validation": "latest",
        "early_stopping": round(between(80, 30)),
        "refit": small,
        "monotone": clicks < 200_000,
        "forest_rows": 5_000_000,
        "hotel_codes": 100_000,
        "lightgbm": {**forest, **(random_cuts if small else {}), "random_cuts": small},
        "xgboost": {**forest, **(shallow if clicks < 2_000 else {}), "feature_share": 0.15},
        "network": {
            "embedding": 8 * round(between(1, 2)),
            "embedding_scale": 0.02,
            "embed_levels": not small,
            "one_hot": 12,
            "gru_layers": 1,
            "dense": [width, width],
            "batch_norm": False,
            "summary": True,
            "epochs": epochs,
            "batch": round(between(1024, 4096)),
            "rate": 0.0035,
            "weight_decay": between(0.1, 0.01),
            "anneal": True,
            "dropout": between(0.25, 0.05) if clicks < 200_000 else 0.0,
            "id_dropout": 0.9 if epochs > 1 else between(1, 0.05),  # a second pass learns ids by heart
        },
    }


PRESETS = {"default": _default, "paper": _paper}


def declared(section: type[Section] = Settings, prefix: str = "") -> Iterator[tuple[str, str]]:
    """The name that `--set` knows each setting by, and its help."""
    for name, field in section.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            yield from declared(field.annotation, f"{name}.")
        else:
            yield prefix + name, field.description or ""


@dataclass(frozen=True)
class Recipe:
    """A preset and `name=value` changes to it. They become settings once the log's size is known."""

    preset: str = "default"
    changes: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise AhaError(f"There is no preset {self.preset!r}. Choose {' or '.join(PRESETS)}.")
        self.settings(SMALLEST)  # a typing error should not wait for a large log to be read

    def settings(self, clicks: int) -> Settings:
        values = PRESETS[self.preset](clicks)
        names = dict(declared())
        for change in self.changes:
            name, equals, value = (part.strip() for part in change.partition("="))
            if not equals:
                raise AhaError(f"--set {change}: write it as name=value, such as lightgbm.rounds=2000.")
            if name not in names:
                similar = ", ".join(difflib.get_close_matches(name, names) or names)
                raise AhaError(f"--set {change}: there is no such setting. Did you mean one of: {similar}?")
            section, _, field = name.rpartition(".")
            (values[section] if section else values)[field] = value
        try:
            settings = Settings.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            name = ".".join(part for part in problem["loc"] if isinstance(part, str))
            raise AhaError(f"--set {name}={problem['input']}: {problem['msg']}.") from None
        if not settings.chosen_features():
            raise AhaError("--set without: that leaves no feature. Keep at least one group.")
        return settings
