"""Guess each part of a site file."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from ranker.arrays import Bools, Doubles, Ints
from ranker.events import ACTIONS, site_code
from ranker.ids import plain_name
from ranker.list_text import BRACKETS, SEPARATOR
from ranker.schema import MAX_ACTIONS, MAX_COLUMNS, MAX_NAME_LENGTH
from ranker.site import OUR_COLUMNS, OUTCOMES, OWN_KINDS, letters_of
from ranker.values import Form, forms_of
from training.dataset.leaks import gives_away
from training.dataset.site_file import names
from training.dataset.site_file.roles import Roles
from training.logs.layouts import HOTELS, LOG, SEARCHES


class Guess(NamedTuple):
    value: str
    doubt: str = ""  # why it is only written as a comment


def guess_columns(tables: Sequence[Roles]) -> dict[str, list[str]]:
    """The names of ours in any of the tables, unless they are ours throughout."""
    columns: dict[str, list[str]] = {ours: [] for ours in OUR_COLUMNS}
    meanings: dict[str, str] = {}
    for roles in sorted(tables, key=lambda roles: roles.layout is HOTELS):  # whose `id` must come last
        for ours, theirs in roles.columns.items():
            meaning = "item_id" if ours == "reference" else ours
            is_new = letters_of(theirs) not in map(letters_of, columns[ours])
            if meanings.setdefault(letters_of(theirs), meaning) == meaning and is_new:
                columns[ours].append(theirs)
    return {
        ours: theirs for ours, theirs in columns.items() if set(map(letters_of, theirs)) - {letters_of(ours)}
    }


def guess_learn(tables: Sequence[Roles]) -> dict[str, Guess]:
    """The scope of each further column that stands beside a list."""
    taken = {
        letters_of(theirs)
        for roles in tables
        if roles.layout is not HOTELS
        for theirs in roles.columns.values()
    }
    taken.update(map(letters_of, itertools.chain(*guess_columns(tables).values())))
    guesses: dict[str, Guess] = {}
    counts = Counter[str]()
    for roles in tables:
        if roles.layout.learns != LOG.learns or roles.missing:
            continue
        for name in roles.others:
            if letters_of(name) not in taken and plain_name(name) not in map(plain_name, guesses):
                scope, doubt = _scope_of(roles, name), _doubt_about(roles, name)
                counts[scope] += not doubt
                guesses[name] = Guess(
                    scope, doubt or f"over {MAX_COLUMNS} columns" * (counts[scope] > MAX_COLUMNS)
                )
    return guesses


def _scope_of(roles: Roles, name: str) -> str:
    table = roles.table
    if roles.layout is SEARCHES:
        searches = table.text(roles.columns["search_id"]).dictionary_encode().indices.to_numpy()
        return "fields" if _varies_within(searches, table.values(name)) else "context"
    text = table.text(name)
    marks = [pc.match_substring(text, SEPARATOR), *(pc.starts_with(text, bracket) for bracket in BRACKETS)]
    is_array = table.fault(name) and np.isnan(table.values(name)).all()
    return "fields" if is_array or any(mark.true_count for mark in marks) else "context"


def _varies_within(searches: Ints, values: Doubles) -> bool:
    """A value that only some of a search's rows have may well be those hotels' own."""
    order = np.argsort(searches, kind="stable")
    bits = np.where(np.isnan(values), np.inf, values)[order]
    return bool(((np.diff(searches[order]) == 0) & (bits[1:] != bits[:-1])).any())


def _doubt_about(roles: Roles, name: str) -> str:
    values = roles.table.values(name)
    clicked = roles.happened("clicked") | roles.happened("booked")
    if names.suggests_outcome(name) or letters_of(name) in OUTCOMES:
        return "its name suggests an outcome"
    if gives_away(values, clicked) or gives_away(values[clicked], roles.happened("booked")[clicked]):
        return "its values give the outcome away"
    if names.suggests_ordering(name):
        return "it seems to say how the list was ordered"
    if "*" in name or len(plain_name(name)) > MAX_NAME_LENGTH:
        return f"rename it first, without * and in up to {MAX_NAME_LENGTH} characters"
    return roles.table.fault(name) or ""


def guess_categories(tables: Sequence[Roles], learn: dict[str, Guess]) -> list[str]:
    return list(
        dict.fromkeys(
            name
            for roles in tables
            for name in roles.others
            if (roles.layout is HOTELS or (name in learn and not learn[name].doubt))
            and names.suggests_id(name)
            and (forms_of(roles.table.values(name)) == Form.NUMBER).any()
        )
    )


def guess_actions(tables: Sequence[Roles]) -> dict[str, Guess]:
    """The commonest first."""
    rows, with_hotel = Counter[str](), Counter[str]()
    for roles in tables:
        if "action_type" in roles.columns:
            actions = roles.table.text(roles.columns["action_type"])
            for counter, some in (
                (rows, actions),
                (with_hotel, actions.filter(_names_a_hotel(roles, tables))),
            ):
                for counted in some.value_counts().to_pylist():
                    counter[counted["values"]] += counted["counts"]
    guesses: dict[str, Guess] = {}
    seen, codes = {"", *ACTIONS}, set[int]()
    for name, count in rows.most_common(4 * MAX_ACTIONS):
        if plain_name(name) in seen:
            continue
        seen.add(plain_name(name))
        kind = "hotel" if 2 * with_hotel[name] > count else "other"
        ours = next((ours for ours, meaning in names.ACTIONS.items() if meaning.rank(name) is not None), kind)
        if ours not in OWN_KINDS:
            guesses[name] = Guess(ours)
        elif len(codes) == MAX_ACTIONS or site_code(plain_name(name)) in codes:
            guesses[name] = Guess(ours, "there is no room for it as a kind of its own; map it to one of ours")
        else:
            guesses[name] = Guess(ours)
            codes.add(site_code(plain_name(name)))
    return guesses


def _names_a_hotel(roles: Roles, tables: Sequence[Roles]) -> Bools:
    """A `reference` may hold names too, and is a hotel if some list shows it."""
    table = roles.table
    if "item_id" in roles.columns:
        return ~np.isnan(table.values(roles.columns["item_id"]))
    if "reference" not in roles.columns:
        return np.zeros(len(table), bool)
    references = table.text(roles.columns["reference"])
    shown = [other.table.text(other.columns["item_id"]) for other in tables if "item_id" in other.columns]
    if "impressions" in roles.columns:
        shown.append(
            pc.split_pattern_regex(table.text(roles.columns["impressions"]), r"""[|,\s\[\]{}"']+""").flatten()
        )
    listed = np.zeros(len(table), bool)
    for hotels in shown:
        listed |= np.asarray(pc.is_in(references, hotels.unique()))
    listed[np.asarray(pc.equal(references, ""))] = False
    return listed
