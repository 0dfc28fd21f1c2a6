"""The types of a request's fields. Text is read by `ranker.row`, as in a file, so that a log row is an event.

Arrays of ids and of numbers are checked by pydantic's compiled core alone, and a fault is one error with
one message, not one for each form that the field might have had.
"""

from collections.abc import Callable
from datetime import date
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetPydanticSchema,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
)
from pydantic_core import CoreSchema, PydanticCustomError
from pydantic_core import core_schema as core

from ranker.events import ACTIONS, MAX_HOTELS, MAX_PRICE, Deed
from ranker.ids import plain_id, plain_name
from ranker.list_text import split_list
from ranker.requests.limits import MAX_FILTERS, MAX_HOURS_AHEAD, MAX_ID_LENGTH, MAX_TEXT_LENGTH
from ranker.row import MAX_STEP, read_id, read_name, read_price, read_step, read_text
from ranker.schema import MAX_COLUMNS, MAX_NAME_LENGTH
from ranker.site import NO_SITE
from ranker.timestamps import FORMS, now_ms, to_milliseconds
from ranker.values import MAX_NUMBER


def _one_of(*forms: CoreSchema, otherwise: str, or_null: bool = False) -> GetPydanticSchema:
    union = core.union_schema(
        list(forms),
        mode="left_to_right",
        custom_error_type="value_error.form",
        custom_error_message=otherwise,
    )
    schema = core.nullable_schema(union) if or_null else union  # quicker than null as one more form
    return GetPydanticSchema(lambda _type, _handler: schema)


def _then(*steps: CoreSchema) -> CoreSchema:
    return core.chain_schema(list(steps))


def _string(longest: int, *, blank: bool = True) -> CoreSchema:
    return core.str_schema(strict=True, max_length=longest, pattern=None if blank else r"[^\s\x1c-\x1f]")


# A data frame writes 7 as 7.0. From 2**53 on, it has lost digits and the id is someone else's.
_WHOLE_FLOAT = _then(core.float_schema(strict=True, gt=-(2**53), lt=2**53), core.int_schema())
_DIGITS = core.str_schema(coerce_numbers_to_str=True, max_length=MAX_ID_LENGTH)
_INTEGER_AS_TEXT = _then(core.int_schema(strict=True), _DIGITS), _then(_WHOLE_FLOAT, _DIGITS)


def _text(longest: int, *, required: bool = False) -> tuple[GetPydanticSchema, WithJsonSchema]:
    shortest = 1 if required else 0
    otherwise = f"Should be an integer, or a string of {shortest} to {longest} characters"
    kinds = ["string", "integer"] if required else ["string", "integer", "null"]
    return (
        _one_of(
            _string(longest, blank=not required), *_INTEGER_AS_TEXT, otherwise=otherwise, or_null=not required
        ),
        WithJsonSchema({"type": kinds, "minLength": shortest, "maxLength": longest}),
    )


def _number(
    kind: Literal["integer", "number"], largest: int, read: Callable[[str], float | None], advice: str = ""
) -> tuple[GetPydanticSchema, WithJsonSchema]:
    bounded = core.int_schema(ge=0, le=largest) if kind == "integer" else core.float_schema(ge=0, le=largest)
    number = _then(core.float_schema(strict=True), bounded)  # a lax number would read true as 1
    text = core.no_info_after_validator_function(read, _string(MAX_ID_LENGTH))
    otherwise = f"Should be null, or a finite {kind} from 0 to {largest:,}{advice}"
    return (
        _one_of(number, text, otherwise=otherwise, or_null=True),
        WithJsonSchema({"type": [kind, "string", "null"], "minimum": 0, "maximum": largest}),
    )


def _split(value: Any) -> Any:
    return split_list(value, MAX_HOTELS) if value is None or isinstance(value, str) else value


def _list(item: Any, longest: int) -> tuple[Any, ...]:
    array = Annotated[list[item], Field(max_length=longest)]
    return (
        Field(max_length=longest, fail_fast=True),
        BeforeValidator(_split, json_schema_input_type=array | str | None),
    )


def _read_action(value: Any, info: ValidationInfo) -> Deed:
    """The validation's context is the `Site`."""
    deeds = (info.context or NO_SITE).deeds
    deed: Deed | None = (deeds.get(value) or deeds.get(plain_name(value))) if isinstance(value, str) else None
    if deed is None:
        advice = "Should be one of: {names}. Name any other under [actions] in the site file"
        raise PydanticCustomError("enum", advice, {"names": ", ".join(deeds)})
    return deed


def _read_timestamp(value: Any) -> int | None:
    if value is None or (isinstance(value, str) and read_text(value) is None):
        return None
    if type(value) not in (int, float, str):
        raise ValueError(f"write it as {FORMS}")
    milliseconds = to_milliseconds(value)
    if milliseconds > now_ms() + MAX_HOURS_AHEAD * 3_600_000:
        raise ValueError(f"it lies more than {MAX_HOURS_AHEAD} hours ahead; check its unit and your clock")
    return milliseconds


def _as_name(column: str = "") -> AfterValidator:
    """Names repeat, and hold nothing of a visitor's, so they may be remembered."""
    return AfterValidator(lru_cache(maxsize=1 << 12)(lambda text: read_name(text, column)))


def _present(read: Callable[[str], str | None]) -> AfterValidator:
    def check(text: str) -> str:
        if read(text) is None:
            raise ValueError("this is how an absent value is written; send the visitor's own id")
        return text

    return AfterValidator(check)


def _as_id(column: str) -> AfterValidator:
    return AfterValidator(lambda text: read_id(text, column))


Id = Annotated[str, *_text(MAX_ID_LENGTH, required=True)]
VisitorId = Annotated[Id, _present(plain_id)]  # to be erased: whatever any release may have stored
SessionId = Annotated[Id, _present(lambda text: read_id(text, "session_id"))]
OptionalId = Annotated[str | None, *_text(MAX_ID_LENGTH)]
UserId = Annotated[OptionalId, _as_id("user_id")]
EventId = Annotated[OptionalId, _as_id("event_id")]
_AnyText = Annotated[str | None, *_text(MAX_TEXT_LENGTH)]
Text = Annotated[_AnyText, _as_name()]
Platform = Annotated[_AnyText, _as_name("platform")]
Reference = Annotated[_AnyText, _as_id("reference")]
Step = Annotated[int | None, *_number("integer", MAX_STEP, read_step)]
Price = Annotated[float | None, *_number("number", MAX_PRICE, read_price, " (1250, not 1,250)")]
Milliseconds = Annotated[
    int | None, PlainValidator(_read_timestamp, json_schema_input_type=float | str | None)
]
ActionName = Annotated[
    Deed, PlainValidator(_read_action), WithJsonSchema({"type": "string", "enum": list(ACTIONS)})
]
Impressions = Annotated[list[Id], *_list(Id, MAX_HOTELS)]
Prices = Annotated[list[Price], *_list(Price, MAX_HOTELS)]
Filters = Annotated[list[Text], *_list(Text, MAX_FILTERS)]

# A site's own columns. Values keep their form, since `ranker.values` reads them, here and from the journal.
ColumnName = Annotated[
    str,
    _one_of(
        _string(MAX_NAME_LENGTH, blank=False),
        otherwise=f"Should be a name of 1 to {MAX_NAME_LENGTH} characters",
    ),
    WithJsonSchema({"type": "string", "minLength": 1, "maxLength": MAX_NAME_LENGTH}),
]
_NUMBER = core.float_schema(strict=True, ge=-MAX_NUMBER, le=MAX_NUMBER)
_USUAL_FORMS = (_NUMBER, _string(MAX_TEXT_LENGTH), core.bool_schema(strict=True))
_VALUE_FORMS = (
    *_USUAL_FORMS,
    core.none_schema(),
    _then(core.int_schema(strict=True), _DIGITS),  # an id, which must keep its digits
    core.float_schema(strict=True),
    core.is_instance_schema(date),
)
_A_VALUE = f"a number, true, false, null, or a string of up to {MAX_TEXT_LENGTH} characters"
_VALUE_SCHEMA = {"type": ["number", "boolean", "string", "null"], "maxLength": MAX_TEXT_LENGTH}
OneValue = Annotated[
    object, _one_of(*_VALUE_FORMS, otherwise=f"Should be {_A_VALUE}"), WithJsonSchema(_VALUE_SCHEMA)
]
_OneForEachHotel = Annotated[
    list[object] | None,
    _one_of(
        *(core.list_schema(form, fail_fast=True) for form in _USUAL_FORMS),  # a column of one form is quicker
        core.list_schema(core.union_schema(list(_VALUE_FORMS), mode="left_to_right"), fail_fast=True),
        core.none_schema(),
        otherwise=f"Should be an array that holds, for each impression, {_A_VALUE}",
    ),
    WithJsonSchema({"type": ["array", "null"], "items": _VALUE_SCHEMA, "maxItems": MAX_HOTELS}),
]
Context = Annotated[dict[ColumnName, OneValue], Field(max_length=MAX_COLUMNS, fail_fast=True)]
Fields = Annotated[dict[ColumnName, _OneForEachHotel], Field(max_length=MAX_COLUMNS, fail_fast=True)]
