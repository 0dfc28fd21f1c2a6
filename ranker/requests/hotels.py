"""The bodies of `/hotels`. Each hotel is a row of the hotel file, and is read by the same rule."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, NamedTuple, TypeVar

import numpy as np
import orjson
from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from ranker.catalogue.entries import NEW, PROPERTIES, Entry
from ranker.ids import NONE, hash_hotel, plain_name
from ranker.list_text import split_list
from ranker.requests.errors import Fault, InvalidRequestError
from ranker.requests.fields import Context, Id, OneValue, Text
from ranker.requests.limits import MAX_HOTEL_BATCH, MAX_PROPERTIES
from ranker.requests.models import Json, lines_as_array
from ranker.row import read_id
from ranker.schema import ACCEPTED, EXPECTED, MAX_COLUMNS, Kind, Schema
from ranker.site import Site, letters_of
from ranker.values import MAX_NUMBER, Form, forms_of, read_value

ITEM_ID = "item_id"
OF_A_LOG = ("session_id", "search_id", "action_type")

Parsed = TypeVar("Parsed")


def _hotel_id(text: str) -> str:
    if (item_id := read_id(text, ITEM_ID)) is None or hash_hotel.__wrapped__(item_id) == NONE:
        raise ValueError("this is how an absent value is written; send the hotel's own id")
    return item_id


HOTEL_ID: TypeAdapter[str] = TypeAdapter(Annotated[Id, AfterValidator(_hotel_id)])
_ROW, _COLUMNS = TypeAdapter(Json), TypeAdapter(Context)
_TEXT, _VALUE = TypeAdapter[str | None](Text), TypeAdapter[object](OneValue)
_ROWS = TypeAdapter[list[Json]](Annotated[list[Json], Field(max_length=MAX_HOTEL_BATCH, fail_fast=True)])

_plain, _letters = lru_cache(1 << 12)(plain_name), lru_cache(1 << 12)(letters_of)


def _fault(message: str, *place: str | int) -> InvalidRequestError:
    return InvalidRequestError(Fault(place, message, "value_error"))


def _placed(error: ValueError | InvalidRequestError, *place: str | int) -> InvalidRequestError:
    """The same faults, under this field."""
    if isinstance(error, ValidationError):
        error = InvalidRequestError.of(error)
    elif not isinstance(error, InvalidRequestError):
        error = _fault(f"Value error, {error}")
    return InvalidRequestError(*(fault._replace(loc=(*place, *fault.loc)) for fault in error.faults))


def _parsed(kind: TypeAdapter[Parsed], body: bytes) -> Parsed:
    try:
        return kind.validate_json(lines_as_array(body))
    except ValidationError as error:
        raise _placed(error) from None


class _PropertyNames(dict[object, str | None]):
    """Each is read once. Only text is remembered, because as keys 1, 1.0 and true are the same."""

    def __missing__(self, sent: object) -> str | None:
        name = _TEXT.validate_python(sent)
        if isinstance(sent, str):
            self[sent] = name
        return name

    def read(self, value: object) -> list[str]:
        listed = split_list(value, MAX_PROPERTIES) if value is None or isinstance(value, str) else value
        with suppress(TypeError):  # an array or an object among them, which is no key
            if isinstance(listed, list) and len(listed) <= MAX_PROPERTIES:
                return list(dict.fromkeys(filter(None, map(self.__getitem__, listed))))
        raise ValueError(f"write an array of up to {MAX_PROPERTIES:,} names, or a string with | between them")


class _Header(NamedTuple):
    """What a row's fields are, by the names that its sender gave them. Most rows of a body share one."""

    item_id: str | None
    properties: str | None
    columns: list[tuple[str, str, Kind]]  # each as it is sent, as it is stored, and its kind


class HotelReader:
    """For one request. `schema` is the live bundle's, whose kinds of columns the values must have."""

    def __init__(self, site: Site, schema: Schema) -> None:
        ours = (ITEM_ID, PROPERTIES, *OF_A_LOG)
        self._ours = {letters_of(name): name for name in ours}
        self._ours |= {letters_of(theirs): name for name in ours for theirs in site.names_of(name)}
        self._kinds = {column.name: column.kind for column in schema.of("hotel")}
        self._spellings = {_letters(name): name for name in self._kinds}
        self._site = site
        self._headers: dict[tuple[str, ...], _Header] = {}
        self._property_names = _PropertyNames()

    def one(self, item_id: str, body: bytes) -> Entry:
        named, row = self._read(_parsed(_ROW, body))
        if named not in (None, item_id):
            raise _fault("Should be the id in the path, or left out", ITEM_ID)
        return _entry(item_id, row)

    def several(self, body: bytes) -> Iterator[Entry]:
        """An entry for each row, read only when it is asked for. Of a hotel's entries, the last one holds.

        That one has the properties of all the hotel's rows, and each column's last value.
        """
        hotels: dict[str, Json] = {}
        for index, given in enumerate(_parsed(_ROWS, body)):
            try:
                item_id, row = self._read(given)
                if item_id is None:
                    raise InvalidRequestError(Fault((ITEM_ID,), "Field required", "missing"))
                hotels[item_id] = _together(hotels[item_id], row) if item_id in hotels else row
            except (ValueError, InvalidRequestError) as error:
                raise _placed(error, index) from None
            yield _entry(item_id, hotels[item_id])

    def _read(self, given: Json) -> tuple[str | None, Json]:
        """The hotel's id, and the row as it is stored."""
        if (header := self._headers.get(names := tuple(given))) is None:
            header = self._headers[names] = self._read_header(names)
        row: Json = {PROPERTIES: []}
        item_id, name = None, ""
        try:
            if header.item_id:
                item_id = HOTEL_ID.validate_python(given[name := header.item_id])
            if header.properties:
                row[PROPERTIES] = self._property_names.read(given[name := header.properties])
            for name, column, kind in header.columns:
                row[column] = _value(given[name], kind)
        except ValueError as error:
            raise _placed(error, name) from None
        return item_id, row

    def _read_header(self, names: tuple[str, ...]) -> _Header:
        ours: dict[str, str] = {}
        columns: dict[str, tuple[str, str, Kind]] = {}  # by their plain names
        for name in names:
            meaning, column = self._ours.get(_letters(name)), self._site.hotel_column(name)
            if meaning in OF_A_LOG:
                raise _fault("Belongs to an event, and not to a hotel. Send events to /events", name)
            if meaning in ours or _plain(column) in columns:
                raise _fault("Is sent twice, in different spellings", name)
            if meaning:
                ours[meaning] = name
            else:
                columns[_plain(column)] = name, column, self._kind_of(column)
        try:
            _COLUMNS.validate_python({name: None for name, _, _ in columns.values()})
        except ValidationError as error:
            raise _placed(error) from None
        return _Header(ours.get(ITEM_ID), ours.get(PROPERTIES), list(columns.values()))

    def _kind_of(self, column: str) -> Kind:
        if kind := self._kinds.get(_plain(column)):
            return kind
        if spelling := self._spellings.get(_letters(column)):  # the hotel would lose the column that is read
            raise _fault(f"The live bundle learnt this column as {spelling}. Spell it so", column)
        return "category"  # which takes any value


def _value(sent: object, kind: Kind) -> object:
    """As it is stored."""
    stored: object
    if (type(sent) is float or type(sent) is int) and -MAX_NUMBER <= sent <= MAX_NUMBER:
        stored, form = sent, int(Form.NUMBER)  # the usual value, which needs no reading
    else:
        checked = _VALUE.validate_python(sent)
        stored = checked if isinstance(checked, str) else sent  # a very large integer has become text
        form = int(forms_of(np.array(read_value(stored))))
    if not 1 << form & ACCEPTED[kind]:
        raise ValueError(f"it should be {EXPECTED[kind]}, or null")
    return stored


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
