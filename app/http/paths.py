"""An id in a request's path."""

from urllib.parse import unquote_to_bytes

from fastapi import Request
from pydantic import TypeAdapter, ValidationError
from starlette.convertors import PathConvertor, register_url_convertor

from app.http.refusals import RefusalError, invalid
from ranker.requests.errors import InvalidRequestError


class _AnyText(PathConvertor):
    regex = "(?s:.+)"  # an id may hold slashes and line breaks


register_url_convertor("text", _AnyText())


def id_in_path(request: Request, kind: TypeAdapter[str]) -> str:
    """The server replaces bytes that are not UTF-8, which would name another id."""
    try:
        return kind.validate_python(unquote_to_bytes(request.scope["raw_path"]).split(b"/", 2)[2].decode())
    except UnicodeDecodeError:
        raise RefusalError(
            422, [{"loc": ["path", "id"], "msg": "Should be UTF-8", "type": "unicode"}]
        ) from None
    except ValidationError as error:
        raise invalid(InvalidRequestError.of(error), "path", "id") from None
