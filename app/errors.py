"""Why a request was not served."""

from collections.abc import Sequence

from pydantic import ValidationError

Headers = Sequence[tuple[bytes, bytes]]


class RefusalError(Exception):
    """An answer other than success. The detail goes to the caller, and the cause to the log alone."""

    def __init__(self, status: int, detail: object, headers: Headers = (), cause: str | None = None) -> None:
        self.status, self.detail, self.headers, self.cause = status, detail, headers, cause


class RetryLaterError(RefusalError):
    def __init__(self, detail: str, cause: str) -> None:
        super().__init__(503, detail, [(b"retry-after", b"1")], cause)


class OverloadedError(RetryLaterError):
    def __init__(self) -> None:
        super().__init__("The service is overloaded. Send the request again.", "overloaded")


def invalid(error: ValidationError, *place: str) -> RefusalError:
    """Name the fields at fault. Their values stay out: they may be NaN, huge, or personal."""
    faults = error.errors(include_url=False, include_context=False, include_input=False)
    return RefusalError(422, [{**fault, "loc": [*place, *fault["loc"]]} for fault in faults])
