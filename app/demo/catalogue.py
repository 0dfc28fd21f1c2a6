"""The simulated cities and hotels that the demo shows."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from ranker.errors import AhaError


class Hotel(BaseModel):
    id: str
    name: str
    kind: str
    stars: int = Field(ge=0, le=5)
    rating: float  # out of 10
    verdict: str
    price: int
    distance: float  # kilometres from the centre
    amenities: list[str]


class City(BaseModel):
    name: str
    hotels: list[Hotel] = Field(min_length=1)  # in the site's own order


class Catalogue(BaseModel):
    format: Literal[1]
    session_prefix: str  # marks a session as simulated, should it ever be trained on
    cities: list[City] = Field(min_length=1)


def read_catalogue(path: Path) -> Catalogue:
    try:
        return Catalogue.model_validate_json(path.read_bytes())
    except (OSError, ValidationError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it holds something else"
        raise AhaError(
            f"Cannot read {path} as the demo's catalogue: {cause}. "
            "`aha demo --no-serve --folder NEW_FOLDER` writes one."
        ) from None
