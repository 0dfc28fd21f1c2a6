"""The columns of each kind of file."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ranker.errors import AhaError
from ranker.list_text import SEPARATOR

# The columns that hold lists, and what stands between their values in text.
SEPARATORS = dict.fromkeys(["impressions", "prices", "current_filters", "properties"], SEPARATOR)
SEPARATORS["item_recommendations"] = " "
MEASURES = ("prices", "timestamp")  # their last digits matter little, unlike an id's


class MissingColumnsError(AhaError):
    """The file is not of the kind that was asked for."""


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


@dataclass(frozen=True)
class Layout:
    kind: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    sparse: tuple[str, ...] = ()  # required, but often empty, so JSON may leave the key out
    strict: bool = False  # no row may be dropped
    misnomers: Mapping[str, str] = field(default_factory=dict)  # optional columns' other names, with spaces

    @property
    def columns(self) -> tuple[str, ...]:
        return self.required + self.optional

    def recognise(self, header: Sequence[str]) -> dict[int, str]:
        """Our columns by their place in a header, whatever their case and punctuation there."""
        known = {_letters(column): column for column in self.columns}
        return {i: known[letters] for i, letters in enumerate(map(_letters, header)) if letters in known}

    def locate(self, header: Sequence[str], where: str) -> dict[str, int]:
        """The place of each of our columns in a header that must hold the required ones, once each."""
        found = self.recognise(header)
        self.require(found.values(), header, where)
        self.refuse_near_misses(header, where)
        places = {column: i for i, column in found.items()}
        for i, column in found.items():
            if places[column] != i:
                raise AhaError(f"{where}: two columns are named {column}. Rename or remove one.")
        return places

    def absent(self, header: Sequence[str]) -> list[str]:
        found = self.recognise(header).values()
        return [column for column in self.optional if column not in found]

    def ignored(self, header: Sequence[str]) -> list[str]:
        found = self.recognise(header)
        return [name for i, name in enumerate(header) if i not in found and name.strip()]

    def refuse_near_misses(self, header: Sequence[str], where: str) -> None:
        """Ignoring `price` where `prices` is absent would train without prices."""
        meant = {
            _letters(name).removesuffix("s"): column
            for column in self.absent(header)
            for name in (column, *self.misnomers.get(column, "").split())
        }
        stems = {name: _letters(name).removesuffix("s") for name in self.ignored(header)}
        if fixes := [f"{name!r} to {meant[stem]}" for name, stem in stems.items() if stem in meant]:
            raise AhaError(
                f"{where}: some columns are nearly, but not quite, named as a {self.kind}'s are. Rename "
                f"{', '.join(fixes)}. If one holds something else, remove it or name it otherwise."
            )

    def require(self, found: Collection[str], header: Sequence[str], where: str) -> None:
        if missing := [column for column in self.required if column not in found]:
            raise MissingColumnsError(
                f"{where}: no column is named {' or '.join(missing)}. "
                f"A {self.kind} needs {', '.join(self.required)}; this has {', '.join(header)[:200]!r}."
            )


LOG = Layout(
    "log",
    ("session_id", "action_type", "reference", "impressions"),
    ("user_id", "event_id", "timestamp", "step", "platform", "city", "device", "current_filters", "prices"),
    sparse=("reference", "impressions"),
    misnomers={
        "user_id": "user uid user_uuid visitor visitor_id customer_id",
        "event_id": "event_uuid",
        "timestamp": "time ts datetime event_time event_timestamp timestamp_ms unix_time created_at",
        "step": "step_number",
        "city": "city_name",
        "device": "device_type",
        "current_filters": "filters active_filters",
        "prices": "price_list impression_prices",
    },
)
HOTELS = Layout("hotel file", ("item_id", "properties"))
SUBMISSION = Layout(
    "submission", ("session_id", "item_recommendations"), ("user_id", "timestamp", "step"), strict=True
)
TRUTH = Layout(
    "truth file", ("session_id", "reference"), ("user_id", "timestamp", "step", "action_type"), strict=True
)
