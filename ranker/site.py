"""The site file: what a site calls things. docs/your-data.md describes it."""

import tomllib
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from ranker.errors import AhaError
from ranker.events import ACTIONS, Action, Deed, site_code
from ranker.ids import plain_name
from ranker.schema import MAX_ACTIONS

OWN_KINDS = {"hotel": Action.SITE_HOTEL, "other": Action.SITE_OTHER}


class Learn(BaseModel):
    """The columns of a log to learn from: names, or patterns with `*`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    context: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()  # numbers that are ids, in a log, a journal or the hotel file


class Site(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    columns: dict[str, str] = {}  # ours = theirs
    learn: Learn = Learn()
    actions: dict[str, str] = {}  # theirs = one of ours, or one of OWN_KINDS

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


def read_site(path: Path | None) -> Site:
    if path is None:
        return NO_SITE
    try:
        return Site.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise AhaError(f"The site file {path} cannot be read ({error.strerror}). Check its path.") from None
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        cause = f"{place}: {fault['msg']}" if place else fault["msg"].removeprefix("Value error, ")
        raise AhaError(f"{path}: {cause}.") from None
    except ValueError as error:
        raise AhaError(
            f"{path} is not TOML in UTF-8 ({error}). `aha site` writes one to start from."
        ) from None
