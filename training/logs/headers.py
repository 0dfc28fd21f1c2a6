"""Once all of a log's files are known, check that they fit the site file and each other."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

from ranker.errors import AhaError
from ranker.schema import label_of
from ranker.site import OUTCOMES, Site, matches
from training.logs.layouts import (
    EVENTS,
    LOG,
    SEARCHES,
    TO_SITE_FILE,
    TRUTHS,
    in_scope,
    places_of,
    require_within_limits,
)


def are_only_shown(headers: Iterable[Sequence[str]], site: Site) -> bool:
    """Whether all are tables of hotels shown, and none says what came of them."""
    shapes = ((LOG.under(site).shape_of(header), header) for header in headers)
    return all(
        shape.kind == SEARCHES.kind and not set(shape.ours(header).values()) & set(TRUTHS)
        for shape, header in shapes
    )


def check_headers(headers: Mapping[Path, Sequence[str]], site: Site, *, targets: bool = False) -> None:
    """Searches that are `targets` are there to be ranked, and need no outcomes."""
    if not headers:
        return
    shapes = {path: LOG.under(site).shape_of(header) for path, header in headers.items()}
    found = {path: set(shapes[path].recognise(header).values()) for path, header in headers.items()}
    columns = set().union(*found.values())
    names = list(dict.fromkeys(name for header in headers.values() for name in header))
    require_within_limits(columns, "The log")

    expected = {column for shape in shapes.values() for column in shape.columns}
    for ours in sorted(expected & site.columns.keys() - columns):
        # A log of targets, or of a quiet day in JSON, has no outcomes. A slip of the pen has a near name.
        theirs = site.names_of(ours)
        if theirs and (ours not in OUTCOMES or _guess(theirs[0], names)):
            raise AhaError(
                f'The site file has [columns] {ours} = "{theirs[0]}", but the log has no such column.'
                f"{_guess(theirs[0], names)} Correct the line or remove it."
            )

    for scope, entries in site.learn.by_scope.items():
        learnt = [
            label.partition(".")[2] for label in (*in_scope(columns, "context"), *in_scope(columns, "fields"))
        ]
        for entry in entries:
            if label_of(scope, entry) not in columns and not any(matches(entry, name) for name in learnt):
                cause = (
                    "is one of ours, or is only in an events table"
                    if places_of(entry, names) and "*" not in entry
                    else "matches no column of the log that may be learnt"
                )
                raise AhaError(
                    f'The site file has "{entry}" under [learn] {scope}, which {cause}.'
                    f"{'' if places_of(entry, names) else _guess(entry, names)} Correct it or remove it."
                )

    tables = {path: found[path] for path, shape in shapes.items() if shape.kind == SEARCHES.kind}
    has_events = any(shape.kind == EVENTS.kind for shape in shapes.values())
    for path, table in tables.items():
        if not has_events and not targets and not table & set(TRUTHS):
            raise AhaError(
                f"{path} has a row for each hotel shown, but nothing says which were clicked. It needs a "
                "column for clicked or booked, or beside it a table of events with search_id, action_type "
                f"and item_id. {TO_SITE_FILE}"
            )
        if "position" not in table and any("position" in other for other in tables.values()):
            raise AhaError(
                f"{path} has no position, as the other tables of hotels shown have. If it is a table of "
                f"events, it needs action_type. {TO_SITE_FILE}"
            )


def _guess(name: str, names: Sequence[str]) -> str:
    return "".join(f' Did you mean "{near}"?' for near in get_close_matches(name, names, 1, cutoff=0.8))
