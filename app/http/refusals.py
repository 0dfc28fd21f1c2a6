"""Answers other than success, and the status that each of the service's errors gets."""

from collections.abc import Sequence

from app.errors import RetryLaterError
from ranker.requests.errors import InvalidRequestError

Headers = Sequence[tuple[bytes, bytes]]


class RefusalError(Exception):
    """The detail goes to the caller, and the cause to the log alone."""

    def __init__(self, status: int, detail: object, headers: Headers = (), cause: str | None = None) -> None:
        self.status, self.detail, self.headers, self.cause = status, detail, headers, cause


def invalid(error: InvalidRequestError, *place: str) -> RefusalError:
    return RefusalError(422, [fault._asdict() | {"loc": [*place, *fault.loc]} for fault in error.faults])


def refusal_for(error: RefusalError | InvalidRequestError | RetryLaterError) -> RefusalError:
    if isinstance(error, RefusalError):
        return error
    if isinstance(error, InvalidRequestError):
        return invalid(error, "body")
    return RefusalError(503, str(error), [(b"retry-after", b"1")], error.cause)
