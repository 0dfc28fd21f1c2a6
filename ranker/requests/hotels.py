"""The bodies of `/hotels`. Each hotel is a row of the hotel file, and is read by the same rule."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from ranker.catalogue.entries import NEW, PROPERTIES, Entry
from ranker.ids import NONE, hash_hotel, plain_name
from ranker.list_text import split_list
from ranker.requests.errors import Fault, InvalidRequestError
from ranker.requests.fields import Context, Id, Text
from ranker.requests.limits import MAX_HOTEL_BATCH, MAX_PROPERTIES
from ranker.requests.models import Json
from ranker.row import read_id
from ranker.schema import ACCEPTED, EXPECTED, MAX_COLUMNS, Schema
from ranker.site import Site, letters_of
from ranker.values import forms_of, read_value

ITEM_ID = "item_id"
OF_A_LOG = ("session_id", "search_id", "action_type")


def _hotel_id(text: str) -> str:
    if (item_id := read_id(text, ITEM_ID)) is None or hash_hotel.__wrapped__(item_id) == NONE:
        raise ValueError("this is how an absent value is written; send the hotel's own id")
    return item_id


HOTEL_ID: TypeAdapter[str] = TypeAdapter(Annotated[Id, AfterValidator(_hotel_id)])
_ROW, _COLUMNS, _TEXT = TypeAdapter(Json), TypeAdapter(Context), TypeAdapter[str | None](Text)
_ROWS = TypeAdapter[list[Json]](Annotated[list[Json], Field(max_length=MAX_HOTEL_BATCH, fail_fast=True)])

_read_property = lru_cache(1 << 14, typed=True)(_TEXT.validate_python)
_plain = lru_cache(1 << 12)(plain_name)


def _fault(message: str, *place: str | int) -> InvalidRequestError:
    return InvalidRequestError(Fault(place, message, "value_error"))


@contextmanager
def _at(*place: str | int) -> Iterator[None]:
    """Faults within are placed under this field."""
    try:
        try:
            yield
        except ValidationError as error:
            raise InvalidRequestError.of(error) from None
        except ValueError as error:
            raise _fault(f"Value error, {error}") from None
    except InvalidRequestError as error:
        raise InvalidRequestError(*(one._replace(loc=(*place, *one.loc)) for one in error.faults)) from None


class HotelReader:
    """For one request. `schema` is the live bundle's, whose kinds of columns the values must have."""

    def __init__(self, site: Site, schema: Schema) -> None:
        ours = (ITEM_ID, PROPERTIES, *OF_A_LOG)
        self._ours = {letters_of(name): name for name in ours}
        self._ours |= {letters_of(theirs): name for name in ours for theirs in site.names_of(name)}
        self._kinds = {column.name: column.kind for column in schema.of("hotel")}
        self._learnt_as = lru_cache(1 << 10)(site.hotel_column)
        self._letters = lru_cache(1 << 10)(letters_of)

    def one(self, item_id: str, body: bytes) -> Entry:
        with _at():
            named, row = self._read(_ROW.validate_json(body))
            if named not in (None, item_id):
                raise _fault("Should be the id in the path, or left out", ITEM_ID)
            self._check_values([row])
        return _entry(item_id, row)

    def several(self, body: bytes) -> list[Entry]:
        """A hotel that has several rows gets the properties of them all, and each column's last value."""
        with _at():
            sent = _ROWS.validate_json(body)
        rows, hotels = [], dict[str, Json]()
        for index, given in enumerate(sent):
            with _at(index):
                item_id, row = self._read(given)
                if item_id is None:
                    raise InvalidRequestError(Fault((ITEM_ID,), "Field required", "missing"))
                rows.append(row)
                hotels[item_id] = _together(hotels[item_id], row) if item_id in hotels else row
        self._check_values(rows, numbered=True)
        return [_entry(item_id, row) for item_id, row in hotels.items()]

    def _read(self, given: Json) -> tuple[str | None, Json]:
        """The hotel's id, and the row as it is stored."""
        item_id, properties, columns, seen = None, [], {}, set()
        name = ""
        try:
            for name, value in given.items():
                ours = self._ours.get(self._letters(name))
                column = self._learnt_as(name)
                if (ours or _plain(column)) in seen:
                    raise ValueError("it is sent twice, in different spellings")
                seen.add(ours or _plain(column))
                if ours is None:
                    columns[column] = value
                elif ours == ITEM_ID:
                    item_id = HOTEL_ID.validate_python(value)
                elif ours == PROPERTIES:
                    properties = _properties(value)
                else:
                    raise ValueError("this belongs to an event, and not to a hotel; send events to /events")
        except ValueError:
            with _at(name):
                raise
        for name, checked in _COLUMNS.validate_python(columns).items():
            if isinstance(checked, str):  # as a very large integer has become
                columns[name] = checked
        return item_id, {PROPERTIES: properties, **columns}

    def _check_values(self, rows: list[Json], *, numbered: bool = False) -> None:
        places = [(index, name) for index, row in enumerate(rows) for name in row if name != PROPERTIES]
        values: Any = []
        try:
            for index, name in places:
                values.append(read_value(rows[index][name]))
            for (index, name), form in zip(places, forms_of(values).tolist(), strict=True):  # noqa: B007
                if (kind := self._kinds.get(_plain(name))) and not 1 << form & ACCEPTED[kind]:
                    raise ValueError(f"it should be {EXPECTED[kind]}, or null")
        except ValueError:
            with _at(*([index] if numbered else []), name):
                raise


def _properties(value: object) -> list[str]:
    listed = split_list(value, MAX_PROPERTIES) if value is None or isinstance(value, str) else value
    try:
        if isinstance(listed, list) and len(listed) <= MAX_PROPERTIES:
            return list(dict.fromkeys(filter(None, map(_read_property, listed))))
    except TypeError:  # an array or an object among them, which no cache can hold
        pass
    raise ValueError(f"write an array of up to {MAX_PROPERTIES:,} names, or a string with | between them")


def _together(earlier: Json, later: Json) -> Json:
    properties = list(dict.fromkeys(earlier[PROPERTIES] + later[PROPERTIES]))
    columns: dict[str, tuple[str, object]] = {}
    for name, value in (*earlier.items(), *later.items()):
        if name != PROPERTIES and not math.isnan(read_value(value)):
            columns[_plain(name)] = name, value
    if len(properties) > MAX_PROPERTIES or len(columns) > MAX_COLUMNS:
        raise ValueError(f"a hotel's rows hold over {MAX_PROPERTIES:,} properties or {MAX_COLUMNS} columns")
    return {PROPERTIES: properties, **dict(columns.values())}


def _entry(item_id: str, row: Json) -> Entry:
    return Entry(hash_hotel.__wrapped__(item_id), NEW, orjson.dumps(row))
