"""The guesses as a commented site file."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ranker.errors import AhaError
from ranker.events import ACTIONS
from ranker.site import COORDINATES
from training.dataset.site_file.guesses import (
    Guess,
    guess_actions,
    guess_categories,
    guess_columns,
    guess_learn,
)
from training.dataset.site_file.roles import Roles, roles_of
from training.logs.layouts import HOTELS, SEARCHES
from training.logs.survey import survey

_LEARN = {
    "context": "The same for a whole search. Send these to /rank as `context`.",
    "fields": "Of one hotel in one list. Send these to /rank as `fields`.",
}
_WORTH_NAMING = {  # optional, but a model is much the worse without them
    "user_id": "what links a visitor's sessions",
    "timestamp": "when it happened",
    "position": "the place at which a hotel was shown",
    "price": "the price shown",
    "prices": "the prices shown",
    "value": "what a booking is worth to you",
    "lat": "a hotel's latitude",
    "lon": "a hotel's longitude",
}


class Draft(NamedTuple):
    text: str
    to_do: list[str]  # what could not be guessed
    hotel_files: list[Path]
    log_files: list[Path]


def draft_site_file(paths: Sequence[Path]) -> Draft:
    if not (tables := list(map(roles_of, survey(paths)))):
        raise AhaError(
            f"There is no row in {', '.join(map(str, paths))}. Name your logs and your hotel file."
        )
    actions = guess_actions(tables)
    to_do = list(_to_do(tables, actions))
    lines = [
        "# What this site calls things. Check it: `aha site` guessed it from these files' first rows.",
        *(_comment(f"  {roles.table.paths[0]}{_more(roles)}: a {roles.layout.kind}") for roles in tables),
        *(_comment(f"TO DO: {task}") for task in to_do),
        *_columns(tables),
        *_learn(tables),
        *_actions(actions),
    ]
    hotel_files = [path for roles in tables if roles.layout is HOTELS for path in roles.table.paths]
    log_files = [path for roles in tables if roles.layout is not HOTELS for path in roles.table.paths]
    return Draft("\n".join(lines) + "\n", to_do, hotel_files, log_files)


def _more(roles: Roles) -> str:
    return f" and {len(roles.table.paths) - 1:,} more" if len(roles.table.paths) > 1 else ""


def _to_do(tables: Sequence[Roles], actions: dict[str, Guess]) -> Iterator[str]:
    for roles in tables:
        if roles.missing:
            path = _shown(roles.table.paths[0])
            yield f"under [columns], name the {' and the '.join(roles.missing)} of {path}."
    logs = [roles for roles in tables if roles.layout is not HOTELS]
    if any(roles.columns.keys() & {"clicked", "booked"} for roles in logs if roles.layout is SEARCHES):
        return
    told = (
        roles.table.text(roles.columns["action_type"]) for roles in logs if "action_type" in roles.columns
    )
    meanings = {guess.value for guess in actions.values()}
    meanings |= {name.casefold() for names in told for name in names.unique().to_pylist()}
    if logs and "clickout item" not in meanings:
        yield 'say what a click is: `clicked` under [columns], or "clickout item" under [actions].'


def _columns(tables: Sequence[Roles]) -> Iterator[str]:
    yield '\n[columns]  # ours = "yours", in any of the files'
    for ours, theirs in guess_columns(tables).items():
        names = _quoted(theirs[0]) if len(theirs) == 1 else f"[{', '.join(map(_quoted, theirs))}]"
        yield f"{ours} = {names}" + "  # what a booking is worth to you" * (ours == "value")
    for ours in dict.fromkeys(ours for roles in tables for ours in roles.missing):
        yield f'# {ours} = ""'
    found = {ours for roles in tables for ours in roles.columns}
    expected = {ours for roles in tables for ours in roles.layout.columns}
    expected.update(COORDINATES if any(roles.layout is HOTELS for roles in tables) else ())
    for ours, meaning in _WORTH_NAMING.items():
        if ours in expected - found:
            yield f'# {ours} = ""  # not found: {meaning}'


def _learn(tables: Sequence[Roles]) -> Iterator[str]:
    yield "\n[learn]  # only what is known before a list is shown; a hotel file's columns need no naming"
    guesses = guess_learn(tables)
    for scope, meaning in _LEARN.items():
        yield f"{scope} = [  # {meaning}"
        for name, guess in guesses.items():
            if guess.value == scope:
                yield f"    {_unless(guess.doubt, f'{_quoted(name)},')}"
        yield "]"
    categories = ", ".join(map(_quoted, guess_categories(tables, guesses)))
    yield f"categories = [{categories}]  # numbers that are ids"


def _actions(guesses: dict[str, Guess]) -> Iterator[str]:
    if guesses:
        yield '\n[actions]  # "yours" = one of ours, or "hotel" or "other" for a kind of its own. Ours are:'
        ours = list(map(_quoted, ACTIONS))
        yield from (f"#   {', '.join(ours[i : i + 4])}" for i in range(0, len(ours), 4))
        for name, guess in guesses.items():
            yield _unless(guess.doubt, f"{_quoted(name)} = {_quoted(guess.value)}")


def _unless(doubt: str, line: str) -> str:
    return _comment(f"{line}  # left out: {doubt}") if doubt else line


def _quoted(text: str) -> str:
    return _shown(json.dumps(text, ensure_ascii=False))


def _comment(text: str) -> str:
    return f"# {_shown(text)}"


def _shown(text: object) -> str:
    """With whatever could end a line, steer a terminal or upset a TOML reader written as an escape."""
    return re.sub(
        r"[^ -~]", lambda one: one[0] if one[0].isprintable() else f"\\U{ord(one[0]):08x}", str(text)
    )
