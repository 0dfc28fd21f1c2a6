"""What kind of file a table is, and which of its columns are ours under other names."""

from dataclasses import dataclass

import numpy as np

from ranker.arrays import Bools, Doubles
from ranker.site import COORDINATES, letters_of
from ranker.timestamps import MILLISECONDS_FROM, to_milliseconds
from ranker.values import Form, forms_of
from training.dataset.site_file.names import COLUMNS, Meaning, candidates
from training.logs.columns import is_positive
from training.logs.layouts import EVENTS, HOTELS, LOG, SEARCHES, TRUTHS, Layout
from training.logs.survey import Table


@dataclass(frozen=True)
class Roles:
    table: Table
    layout: Layout
    columns: dict[str, str]  # ours = theirs

    @property
    def missing(self) -> list[str]:
        found = {
            *self.columns,
            *(ours for ours, other in self.layout.synonyms.items() if other in self.columns),
        }
        return [column for column in self.layout.required if column not in found]

    @property
    def others(self) -> list[str]:
        return [name for name in self.table.names if name not in self.columns.values()]

    def happened(self, outcome: str) -> Bools:
        if outcome not in self.columns:
            return np.zeros(len(self.table), bool)
        return is_positive(self.table.values(self.columns[outcome]))


def roles_of(table: Table) -> Roles:
    found = _guess(table, list(COLUMNS))
    if (
        "action_type" in found
        and ("impressions" in found or "search_id" not in found)
        and "session_id" in found
    ):
        layout = LOG
    elif "search_id" in found:
        layout = EVENTS if "action_type" in found else SEARCHES
    else:
        layout = SEARCHES if found.keys() & {"session_id", "position", "clicked"} else HOTELS
    wanted = [*layout.columns, *(["item_id"] if "reference" in layout.columns else [])]
    wanted += COORDINATES if layout is HOTELS else ()
    columns = _guess(table, [ours for ours in COLUMNS if ours in wanted])
    if layout is LOG and "item_id" in columns:
        columns.setdefault("reference", columns.pop("item_id"))
    if layout is HOTELS and "item_id" not in columns:
        for name in candidates(Meaning("id"), table.names)[:1]:
            columns["item_id"] = name
    roles = Roles(table, layout, columns)
    if "value" not in columns and (booked := roles.happened("booked")).any():
        amounts = (name for name in roles.others if _is_amount_of(table.values(name), booked))
        if amount := next(amounts, None):
            columns["value"] = amount
    return roles


def _guess(table: Table, wanted: list[str]) -> dict[str, str]:
    # Our own name settles it, but for `value`: a commission says better what a booking is worth.
    ours_by_letters = {letters_of(ours): ours for ours in wanted if ours != "value"}
    columns = {
        ours_by_letters[letters_of(name)]: name for name in table.names if letters_of(name) in ours_by_letters
    }
    for ours in wanted:
        free = [name for name in table.names if name not in columns.values()]
        fitting = (name for name in candidates(COLUMNS[ours], free) if _may_be(ours, table, name))
        if ours not in columns and (name := next(fitting, None)):
            columns[ours] = name
    return columns


def _may_be(ours: str, table: Table, name: str) -> bool:
    """Whether its values bear out its name."""
    if ours == "timestamp":
        texts = [text for text in table.text(name)[:100].to_pylist() if text]
        try:
            return bool(texts) and min(map(to_milliseconds, texts)) > MILLISECONDS_FROM
        except ValueError:  # training will say how to write it
            return True
    if ours in TRUTHS:  # and not how often the hotel was clicked or booked before
        return bool(is_positive(table.values(name)).mean() < 0.5)
    if ours in ("position", "step", "price", "value", *COORDINATES):
        return bool(np.mean(forms_of(table.values(name)) == Form.TEXT) < 0.05)
    return True


def _is_amount_of(values: Doubles, booked: Bools) -> bool:
    given = is_positive(values)
    is_amount = (forms_of(values[given]) == Form.NUMBER).all() and (values[given] % 1 > 0).any()
    return bool(is_amount and given[booked].mean() > 0.5 and not given[~booked].any())
