"""The types of a request's fields: as tolerant as is unambiguous, so that a log row is an event.

The usual form of each is checked by pydantic's compiled core alone, and a fault is one error with
one message, not one for each form that the field might have had.
"""

import time
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, GetPydanticSchema, PlainValidator, WithJsonSchema
from pydantic_core import CoreSchema, PydanticCustomError
from pydantic_core import core_schema as core

from app.limits import MAX_FILTERS, MAX_HOURS_AHEAD, MAX_ID_LENGTH, MAX_STEP, MAX_TEXT_LENGTH
from ranker.events import ACTIONS, MAX_HOTELS, MAX_PRICE, Action
from ranker.ids import plain_id
from ranker.timestamps import to_milliseconds


def _one_of(*forms: CoreSchema, otherwise: str) -> GetPydanticSchema:
    union = core.union_schema(
        list(forms),
        mode="left_to_right",
        custom_error_type="value_error.form",
        custom_error_message=otherwise,
    )
    return GetPydanticSchema(lambda _type, _handler: union)


def _then(*steps: CoreSchema) -> CoreSchema:
    return core.chain_schema(list(steps))


def _string(shortest: int, longest: int) -> CoreSchema:
    return core.str_schema(strict=True, min_length=shortest, max_length=longest)


_ABSENT = core.no_info_after_validator_function(lambda _: None, core.literal_schema([None, ""]))
# A data frame writes 7 as 7.0. From 2**53 on, it has lost digits and the id is someone else's.
_WHOLE_FLOAT = _then(core.float_schema(strict=True, gt=-(2**53), lt=2**53), core.int_schema())
_DIGITS = core.str_schema(coerce_numbers_to_str=True, max_length=MAX_ID_LENGTH)
_INTEGER_AS_TEXT = _then(core.int_schema(strict=True), _DIGITS), _then(_WHOLE_FLOAT, _DIGITS)


def _text(longest: int, *, required: bool = False) -> tuple[GetPydanticSchema, WithJsonSchema]:
    shortest, absent = (1, []) if required else (0, [core.none_schema()])
    otherwise = f"Should be an integer, or a string of {shortest} to {longest} characters"
    kinds = ["string", "integer"] if required else ["string", "integer", "null"]
    return (
        _one_of(_string(shortest, longest), *absent, *_INTEGER_AS_TEXT, otherwise=otherwise),
        WithJsonSchema({"type": kinds, "minLength": shortest, "maxLength": longest}),
    )


def _number(kind: Literal["integer", "number"], largest: int) -> tuple[GetPydanticSchema, WithJsonSchema]:
    bounded = core.int_schema(ge=0, le=largest) if kind == "integer" else core.float_schema(ge=0, le=largest)
    # Lax numbers would read true as 1, so a value must first prove to be a number or a string.
    forms = (_then(form, bounded) for form in (core.float_schema(strict=True), _string(1, MAX_ID_LENGTH)))
    return (
        _one_of(*forms, _ABSENT, otherwise=f"Should be null, or a finite {kind} from 0 to {largest:,}"),
        WithJsonSchema({"type": [kind, "string", "null"], "minimum": 0, "maximum": largest}),
    )


def _split(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split("|", MAX_HOTELS)] if value else []
    return [] if value is None else value


def _list(item: Any, longest: int) -> tuple[Any, ...]:
    array = Annotated[list[item], Field(max_length=longest)]
    return (
        Field(max_length=longest, fail_fast=True),
        BeforeValidator(_split, json_schema_input_type=array | str | None),
    )


def _read_action(value: Any) -> Action:
    action = ACTIONS.get(value.strip().casefold()) if isinstance(value, str) else None
    if action is None:
        raise PydanticCustomError("enum", "Should be one of: {names}", {"names": ", ".join(ACTIONS)})
    return action


def _read_timestamp(value: Any) -> int | None:
    if value is None or value == "":
        return None
    if type(value) not in (int, float, str):
        raise ValueError("write it as Unix seconds, Unix milliseconds or ISO 8601")
    milliseconds = to_milliseconds(value)
    if milliseconds > (time.time() + MAX_HOURS_AHEAD * 3600) * 1000:
        raise ValueError(f"it lies more than {MAX_HOURS_AHEAD} hours ahead; check its unit and your clock")
    return milliseconds


def _present(text: str) -> str:
    if plain_id(text) is None:
        raise ValueError("this is how an absent value is written; send the visitor's own id")
    return text


Id = Annotated[str, *_text(MAX_ID_LENGTH, required=True)]
VisitorId = Annotated[Id, AfterValidator(_present)]  # or else strangers would share "null"
OptionalId = Annotated[str | None, *_text(MAX_ID_LENGTH)]
Text = Annotated[str | None, *_text(MAX_TEXT_LENGTH)]
Step = Annotated[int | None, *_number("integer", MAX_STEP)]
Price = Annotated[float | None, *_number("number", MAX_PRICE)]
Milliseconds = Annotated[
    int | None, PlainValidator(_read_timestamp, json_schema_input_type=float | str | None)
]
ActionName = Annotated[
    Action, PlainValidator(_read_action), WithJsonSchema({"type": "string", "enum": list(ACTIONS)})
]
Impressions = Annotated[list[Id], *_list(Id, MAX_HOTELS)]
Prices = Annotated[list[Price], *_list(Price, MAX_HOTELS)]
Filters = Annotated[list[Text], *_list(Text, MAX_FILTERS)]
