"""The columns of each kind of file, under our names or a site's."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ranker.errors import AhaError
from ranker.ids import plain_name
from ranker.list_text import SEPARATOR
from ranker.schema import MAX_COLUMNS, MAX_NAME_LENGTH, SCOPES, Scope, label_of
from ranker.site import NO_SITE, OUTCOMES, Site, letters_of, matches

# The columns that hold lists, and what stands between their values in text.
SEPARATORS = dict.fromkeys(["impressions", "prices", "current_filters", "properties"], SEPARATOR)
SEPARATORS["item_recommendations"] = " "
AMOUNTS = ("prices", "price", "value")
MEASURES = (*AMOUNTS, "timestamp")  # their last digits matter little, unlike an id's
NUMBERS = (*MEASURES, "step", "position", "clicked", "booked")  # the others of ours are ids and names
TRUTHS = ("clicked", "booked")
TO_SITE_FILE = (
    "If the columns have other names, give a site file that maps them (--site, or site= in Python). "
    "`aha site FILE...` writes one."
)

_UNNAMED = re.compile(r"\s*|Unnamed: \d+")


class MissingColumnsError(AhaError):
    """The file is not of the kind that was asked for."""


def is_learnt(column: str) -> bool:
    """Whether it is a site's own. Those go by their labels, such as `fields.km`."""
    return "." in column


def is_unnamed(name: str) -> bool:
    return bool(_UNNAMED.fullmatch(name))


def in_scope(columns: Collection[str], scope: Scope) -> list[str]:
    return [column for column in columns if column.startswith(f"{scope}.")]


@dataclass(frozen=True)
class Layout:
    kind: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    rare: tuple[str, ...] = ()  # optional too, and not missed when absent
    sparse: tuple[str, ...] = ()  # required, but often empty, so JSON may leave the key out
    foreign: tuple[str, ...] = ()  # a file that has one of these is of another kind
    strict: bool = False  # no row may be dropped
    lenient: bool = False  # nobody named its further columns, so one that cannot be read is only left out
    misnomers: Mapping[str, str] = field(default_factory=dict)  # optional columns' other names, with spaces
    synonyms: Mapping[str, str] = field(default_factory=dict)  # another of ours, read in a column's place
    learns: tuple[Scope, ...] = ()
    alternatives: tuple["Layout", ...] = ()  # other shapes of this kind of file, told by their first column
    site: Site = NO_SITE

    @property
    def columns(self) -> tuple[str, ...]:
        return self.required + self.optional + self.rare

    def under(self, site: Site) -> "Layout":
        return replace(self, site=site, alternatives=tuple(other.under(site) for other in self.alternatives))

    def shape_of(self, header: Sequence[str]) -> "Layout":
        """The first of itself and its alternatives that a header fits, or else the nearest."""
        others = [shape for shape in self.alternatives if shape.required[0] in shape.ours(header).values()]
        return max((self, *others), key=lambda shape: shape.fit(header))

    def fit(self, header: Sequence[str]) -> tuple[bool, int]:
        """Whether a header has the required columns, and if not, how many of them."""
        found = set(self.ours(header).values()) & set(self.required)
        return (True, 0) if len(found) == len(self.required) else (False, len(found))

    def separator(self, column: str) -> str | None:
        """What stands between a list's values, if the column holds lists."""
        beside_impressions = "impressions" in self.required and column.startswith("fields.")
        return SEPARATOR if beside_impressions else SEPARATORS.get(column)

    def ours(self, header: Sequence[str]) -> dict[int, str]:
        """Our columns by their place in a header, whatever their case and punctuation there."""
        spellings = list(map(letters_of, header))
        found: dict[int, str] = {}

        def claim(column: str, places: list[int]) -> None:
            if column not in found.values():
                found.update({i: column for i in places if i not in found})

        columns = (*self.columns, *self.foreign)
        names = [(column, self.synonyms[column]) for column in self.synonyms]
        names += [(column, column) for column in columns]
        for column, ours in names:
            for theirs in self.site.names_of(ours):
                claim(column, places_of(theirs, header))
        for column, ours in names:
            if self.site.columns.get(ours) != ():  # which says that the site has no such column
                wanted = letters_of(ours)
                claim(column, [i for i, letters in enumerate(spellings) if letters == wanted])
        return dict(sorted(found.items()))

    def recognise(self, header: Sequence[str]) -> dict[int, str]:
        """Our columns, and those of the site's own that are learnt, by their place in a header."""
        ours = self.ours(header)
        return dict(sorted((self._learnt(header, ours) | ours).items()))

    def _learnt(self, header: Sequence[str], ours: Collection[int]) -> dict[int, str]:
        others = {i: name for i, name in enumerate(header) if i not in ours and not is_unnamed(name)}
        if self.learns == ("hotel",):
            return {i: label_of("hotel", self.site.hotel_column(name)) for i, name in others.items()}
        if not self.learns:
            return {}
        learn, taken = self.site.learn, self.site.taken

        def named(scopes: Mapping[str, Scope]) -> dict[int, str]:
            places = ((i, name) for name in scopes for i in places_of(name, header) if i in others)
            return {i: label_of(scopes[name], name) for i, name in places}

        by_pattern = {
            i: label_of(scope, name)
            for i, name in others.items()
            if (scope := learn.scope_by_pattern(name)) and letters_of(name) not in taken
        }
        return named(self.site.known) | by_pattern | named(learn.names)

    def locate(self, header: Sequence[str], where: str) -> dict[str, int]:
        """The place of each column to read, in a header that must hold the required ones, once each."""
        found = self.recognise(header)
        self.require(found.values(), header, where)
        self.refuse_near_misses(header, where)
        places = {column: i for i, column in found.items()}
        for i, column in found.items():
            if places[column] != i:
                name = header[i] if is_learnt(column) else column
                raise AhaError(f"{where}: two columns are named {name}. Rename or remove one.")
        return places

    def absent(self, header: Sequence[str]) -> list[str]:
        shape = self.shape_of(header)
        found = shape.ours(header).values()
        return [column for column in shape.optional if column not in found]

    def ignored(self, header: Sequence[str]) -> list[str]:
        found = self.shape_of(header).recognise(header)
        return [name for i, name in enumerate(header) if i not in found and name.strip()]

    def refuse_near_misses(self, header: Sequence[str], where: str) -> None:
        """Ignoring `price` where `prices` is absent would train without prices."""
        meant = {
            letters_of(name).removesuffix("s"): column
            for column in self.absent(header)
            if self.site.columns.get(column) != ()
            for name in (column, *self.misnomers.get(column, "").split())
        }
        stems = {name: letters_of(name).removesuffix("s") for name in self.ignored(header)}
        if fixes := [f"{name!r} to {meant[stem]}" for name, stem in stems.items() if stem in meant]:
            raise AhaError(
                f"{where}: some columns are nearly, but not quite, named as a {self.kind}'s are. Rename "
                f"{', '.join(fixes)}. If one holds something else, remove it or name it otherwise. "
                f"{TO_SITE_FILE}"
            )

    def require(self, found: Collection[str], header: Sequence[str], where: str) -> None:
        if missing := [column for column in self.required if column not in found]:
            names = [name for column in missing for name in (*self.site.names_of(column), column)]
            raise MissingColumnsError(
                f"{where}: no column is named {' or '.join(names)}. "
                f"A {self.kind} needs {', '.join(self.required)}; this has {', '.join(header)[:200]!r}."
                + "".join(
                    f" A {other.kind} needs {', '.join(other.required)}." for other in self.alternatives
                )
                + ("" if self.strict else f" {TO_SITE_FILE}")
            )
        if signs := [column for column in self.foreign if column in found]:
            raise MissingColumnsError(
                f"{where}: this has a column for {signs[0]}, so it is no {self.kind}. Check the path."
            )


def places_of(name: str, header: Sequence[str]) -> list[int]:
    """Where a header has a name of the site file's: as it is written, or else with other punctuation."""
    for spell in (plain_name, letters_of):
        wanted = spell(name)
        if wanted and (places := [i for i, other in enumerate(header) if spell(other) == wanted]):
            return places
    return []


def named_by(entry: str, names: Sequence[str]) -> list[str]:
    """Those that an entry of [learn] means, as a name or as a pattern."""
    if "*" in entry:
        return [name for name in names if matches(entry, name)]
    return [names[i] for i in places_of(entry, names)]


def require_within_limits(labels: Collection[str], where: object) -> None:
    for scope in SCOPES:
        names = [label.partition(".")[2] for label in in_scope(labels, scope)]
        fix = "Export only those" if scope == "hotel" else f"Under [learn] {scope}, name only those"
        if len(names) > MAX_COLUMNS:
            raise AhaError(
                f"{where}: {len(names):,} columns would be learnt as `{scope}`, and the limit is "
                f"{MAX_COLUMNS}. {fix} that may matter."
            )
        if long := [name for name in names if len(name) > MAX_NAME_LENGTH]:
            raise AhaError(
                f"{where}: the name {long[0][:80]!r} has over {MAX_NAME_LENGTH} characters. Shorten it."
            )


_CONTEXT = ("platform", "city", "device", "current_filters")
_MISNOMERS = {
    "user_id": "user uid user_uuid visitor visitor_id customer_id",
    "event_id": "event_uuid",
    "timestamp": "time ts datetime event_time event_timestamp timestamp_ms unix_time created_at",
    "step": "step_number",
    "city": "city_name",
    "device": "device_type",
    "current_filters": "filters active_filters",
    "prices": "price_list impression_prices",
    "session_id": "session session_uuid",
    "position": "pos rank",
    "clicked": "click is_click is_clicked was_clicked",
    "booked": "booking is_booking is_booked was_booked",
}

SEARCHES = Layout(
    "table of hotels shown",
    ("search_id", "item_id"),
    ("session_id", "user_id", "timestamp", "position", "price", "platform", "city", "device"),
    rare=("current_filters", *OUTCOMES),
    misnomers=_MISNOMERS,
    learns=("context", "fields"),
)
EVENTS = Layout(
    "table of events",
    ("search_id", "action_type", "reference"),
    ("session_id", "timestamp"),
    rare=("user_id", "event_id", "step", "value", *_CONTEXT),
    sparse=("reference",),
    misnomers=_MISNOMERS,
    synonyms={"reference": "item_id"},
)
LOG = Layout(
    "log",
    ("session_id", "action_type", "reference", "impressions"),
    ("user_id", "event_id", "timestamp", "step", *_CONTEXT, "prices"),
    rare=("search_id", "value"),
    sparse=("reference", "impressions"),
    misnomers=_MISNOMERS,
    learns=("context", "fields"),
    alternatives=(EVENTS, SEARCHES),
)
HOTELS = Layout(
    "hotel file",
    ("item_id",),
    ("properties",),
    foreign=("session_id", "search_id"),
    lenient=True,
    learns=("hotel",),
)
# What may be passed over in a folder of logs. A part of a log with a misnamed id must not be.
HOTELS_AMONG_LOGS = replace(HOTELS, foreign=(*HOTELS.foreign, "action_type", "position", *TRUTHS))
SUBMISSION = Layout(
    "submission", ("session_id", "item_recommendations"), ("user_id", "timestamp", "step"), strict=True
)
TRUTH = Layout(
    "truth file", ("session_id", "reference"), ("user_id", "timestamp", "step", "action_type"), strict=True
)
