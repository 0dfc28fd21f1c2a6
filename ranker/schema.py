"""What a bundle knows of a site's own data: its columns and its actions, beyond those that are built in."""

from functools import lru_cache
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict

from ranker.ids import hash_name, plain_name
from ranker.values import Form

MAX_COLUMNS = 128  # of each scope
MAX_NAME_LENGTH = 64
MAX_ACTIONS = 64  # of a site's own

# What a column describes: a search, one hotel in one list, or a hotel wherever it is listed.
Scope = Literal["context", "fields", "hotel"]
Kind = Literal["number", "boolean", "date", "category"]
SCOPES: tuple[Scope, ...] = get_args(Scope)
KINDS: tuple[Kind, ...] = get_args(Kind)


def _bits(*forms: Form) -> int:
    return sum(1 << form for form in {Form.MISSING, *forms})


# Ones and zeros may be a count that was never higher in training, so a boolean takes any number.
ACCEPTED: dict[Kind, int] = {
    "number": _bits(Form.NUMBER),
    "boolean": _bits(Form.NUMBER, Form.TRUTH),
    "date": _bits(Form.DATE),
    "category": _bits(*Form),
}
EXPECTED: dict[Kind, str] = {
    "number": "a number",
    "boolean": "true or false",
    "date": "a date such as 2027-03-01",
    "category": "a name or a number",
}


def label_of(scope: Scope, name: str) -> str:
    """How features and messages name a column, such as `fields.km`. Letter case plays no part."""
    return f"{scope}.{plain_name(name)}"


@lru_cache(maxsize=1 << 12)
def column_id(scope: Scope, name: str) -> int:
    return hash_name(label_of(scope, name))


class Column(BaseModel):
    model_config = ConfigDict(frozen=True)

    scope: Scope
    name: str
    kind: Kind

    @property
    def label(self) -> str:
        return label_of(self.scope, self.name)

    @property
    def id(self) -> int:
        return column_id(self.scope, self.name)


class SchemaAction(BaseModel):
    model_config = ConfigDict(frozen=True)

    code: int  # see `events.code_of`
    name: str
    about_hotel: bool


class Schema(BaseModel):
    """Empty for a log in trivago's format, whose city, platform, device and ten actions are built in."""

    model_config = ConfigDict(frozen=True)

    columns: tuple[Column, ...] = ()
    actions: tuple[SchemaAction, ...] = ()
    left_out: dict[str, str] = {}  # the reason, by the column's label

    def of(self, scope: Scope) -> list[Column]:
        return [column for column in self.columns if column.scope == scope]

    def coordinates(self) -> list[int]:
        """The places of a hotel's latitude and longitude among the columns, if it has both."""
        places = {
            column.name: place
            for place, column in enumerate(self.columns)
            if column.scope != "context" and column.kind == "number"
        }
        for latitude, longitude in (("lat", "lon"), ("lat", "lng"), ("latitude", "longitude")):
            if latitude in places and longitude in places:
                return [places[latitude], places[longitude]]
        return []


NO_SCHEMA = Schema()
