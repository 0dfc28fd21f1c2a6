"""The site file: what a site calls things. docs/data.md describes it."""

import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from ranker.errors import AhaError
from ranker.events import ACTIONS, Action, Deed, site_code
from ranker.ids import plain_name
from ranker.schema import MAX_ACTIONS, Schema, Scope

OWN_KINDS = {"hotel": Action.SITE_HOTEL, "other": Action.SITE_OTHER}
OUTCOMES = ("clicked", "booked", "value")
COORDINATES = ("lat", "lon")  # of the hotel file, where they are learnt like any other column
# What [columns] may rename. training/logs/layouts.py says which kind of file has which.
OUR_COLUMNS = (
    *("search_id", "session_id", "user_id", "event_id", "item_id", "timestamp", "step", "position"),
    *("action_type", "reference", "impressions", "price", "prices", "platform", "city", "device"),
    *("current_filters", "properties", *OUTCOMES, *COORDINATES),
)
_FORMS = {
    "columns": "write a column's name in quotes, or a list of them",
    "learn": 'write a list of names, as in ["nights", "room_*"]',
    "actions": "write an action in quotes. A name that holds a dot needs quotes too",
}
_NEVER_IN_ONE_FILE = ({"item_id", "reference"}, {"item_id", "impressions"}, {"price", "prices"})


def letters_of(name: str) -> str:
    """`Session ID` and `sessionId` are one column. A name such as `#` or `%` stays as it is."""
    return re.sub(r"[\W_]", "", name.casefold()) or name.strip()


def matches(pattern: str, name: str) -> bool:
    """Only `*` is special."""
    return fnmatchcase(plain_name(name), re.sub(r"[\[?]", r"[\g<0>]", plain_name(pattern)))


class Learn(BaseModel):
    """The columns of a log to learn from: names, or patterns with `*`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    context: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()  # numbers that are ids, in a log, a journal or the hotel file

    @property
    def by_scope(self) -> dict[Scope, tuple[str, ...]]:
        return {"fields": self.fields, "context": self.context}

    @property
    def names(self) -> dict[str, Scope]:
        """The entries that are no patterns. A name goes before a pattern."""
        return {name: scope for scope, names in self.by_scope.items() for name in names if "*" not in name}

    def scope_by_pattern(self, name: str) -> Scope | None:
        """A column that both match is a field, since any column can be one."""
        for scope, patterns in self.by_scope.items():
            if any("*" in pattern and matches(pattern, name) for pattern in patterns):
                return scope
        return None


class Site(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    columns: dict[str, str | tuple[str, ...]] = {}  # ours = theirs, which may differ from file to file
    learn: Learn = Learn()
    actions: dict[str, str] = {}  # theirs = one of ours, or one of OWN_KINDS
    _known: dict[str, Scope] = {}

    def knowing(self, schema: Schema) -> "Site":
        """With the columns and actions that a model learnt, which need no site file to be read for it."""
        actions = {
            action.name: "hotel" if action.about_hotel else "other"
            for action in schema.actions
            if action.name not in self.deeds
        }
        site = Site.model_construct(columns=self.columns, learn=self.learn, actions=actions | self.actions)
        site._known = {column.name: column.scope for column in schema.columns if column.scope != "hotel"}
        return site

    @property
    def known(self) -> dict[str, Scope]:
        """Columns to read from a log that has them. Unlike those under [learn], they may be absent."""
        return {name: scope for name, scope in self._known.items() if letters_of(name) not in self.taken}

    def names_of(self, ours: str) -> tuple[str, ...]:
        theirs = self.columns.get(ours, ())
        return (theirs,) if isinstance(theirs, str) else theirs

    def hotel_column(self, name: str) -> str:
        """The name under which a hotel's column is learnt."""
        return self._coordinates.get(letters_of(name), name) if self._coordinates else name

    @cached_property
    def _coordinates(self) -> dict[str, str]:
        return {letters_of(theirs): ours for ours in COORDINATES for theirs in self.names_of(ours)}

    @cached_property
    def taken(self) -> dict[str, str]:
        """The columns that [learn] cannot have, by their letters, each with the one of ours that it is."""
        taken = {letters_of(ours): ours for ours in (*OUTCOMES, "position")}
        of_logs = (ours for ours in self.columns if ours not in COORDINATES)
        return taken | {letters_of(theirs): ours for ours in of_logs for theirs in self.names_of(ours)}

    @cached_property
    def deeds(self) -> dict[str, Deed]:
        """What each action's name means, ours included, as `plain_name` spells it."""
        deeds = {name: Deed(action, name) for name, action in ACTIONS.items()}
        for theirs, ours in self.actions.items():
            name, meaning = plain_name(theirs), plain_name(ours)
            deeds[name] = (
                Deed(OWN_KINDS[meaning], name) if meaning in OWN_KINDS else Deed(ACTIONS[meaning], meaning)
            )
        return deeds

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        meanings: dict[str, str] = {}
        for ours in self.columns:
            if ours not in OUR_COLUMNS:
                near = get_close_matches(ours, OUR_COLUMNS, 1)
                guess = f" Did you mean {near[0]}?" if near else ""
                raise ValueError(
                    f'[columns] has no key {ours}.{guess} Write ours = "yours", where ours is one of '
                    f"{', '.join(OUR_COLUMNS)}. Other columns go under [learn]"
                )
            for theirs in self.names_of(ours):
                both = {ours, meanings.setdefault(plain_name(theirs), ours)}
                if len(both) > 1 and both not in _NEVER_IN_ONE_FILE:
                    raise ValueError(
                        f'[columns] gives "{theirs}" to {" and ".join(sorted(both))}. Remove one'
                    )
        return self

    @model_validator(mode="after")
    def _check_learn(self) -> Self:
        for name, scope in self.learn.names.items():
            ours = self.taken.get(letters_of(name))
            if ours in OUTCOMES:
                raise ValueError(f'[learn] {scope} names "{name}", which is an outcome. Remove it')
            if ours == "position":
                raise ValueError(
                    f'[learn] {scope} names "{name}", the position, which only orders the rows. Remove it'
                )
            if ours:
                raise ValueError(f'[learn] {scope} names "{name}", which is read as {ours}. Remove it')
            if scope == "context" and plain_name(name) in map(plain_name, self.learn.fields):
                raise ValueError(f'[learn] names "{name}" as context and as a field. Remove one')
        return self

    @model_validator(mode="after")
    def _check_actions(self) -> Self:
        codes: dict[int, str] = {}
        for theirs, ours in self.actions.items():
            name, meaning = plain_name(theirs), plain_name(ours)
            if meaning not in ACTIONS and meaning not in OWN_KINDS:
                choices = ", ".join(f'"{choice}"' for choice in (*OWN_KINDS, *ACTIONS))
                raise ValueError(f'[actions] {theirs} = "{ours}" is no action. Choose one of {choices}')
            if name in ACTIONS and name != meaning:
                raise ValueError(f"[actions] {theirs} is built in, and keeps its meaning. Remove the line")
            if meaning in OWN_KINDS and (twin := codes.setdefault(site_code(name), name)) != name:
                raise ValueError(f"[actions] {theirs} and {twin} would be stored alike. Rename one of them")
        if len(codes) > MAX_ACTIONS:
            raise ValueError(
                f'[actions] has more than {MAX_ACTIONS} that are "hotel" or "other". Map some to ours'
            )
        return self


NO_SITE = Site()


def _cause(error: ValidationError) -> str:
    fault = error.errors()[0]
    if not (place := fault["loc"][:2]):
        return fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        advice = (
            f"there is no such key. Choose one of {', '.join((Learn if place[1:] else Site).model_fields)}"
        )
    else:
        advice = _FORMS[str(place[0])] if place[1:] else f"write it as a section, under [{place[0]}]"
    return f"{'.'.join(map(str, place))}: {advice}"


def parse_site(parts: Mapping[str, Any], source: object) -> Site:
    try:
        return Site.model_validate(parts)
    except ValidationError as error:
        raise AhaError(f"{source}: {_cause(error)}.") from None


def read_site(path: Path | None) -> Site:
    if path is None:
        return NO_SITE
    try:
        return parse_site(tomllib.loads(path.read_text(encoding="utf-8-sig")), path)
    except OSError as error:
        raise AhaError(f"The site file {path} cannot be read ({error.strerror}). Check its path.") from None
    except ValueError as error:
        raise AhaError(
            f"{path} is not TOML in UTF-8 ({error}). `aha site` writes one to start from."
        ) from None
