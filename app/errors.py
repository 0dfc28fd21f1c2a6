"""Why a sound request was not served. `ranker.requests.errors` is for one that is at fault itself."""


class RetryLaterError(Exception):
    """The message is for the caller, and the cause for the log alone."""

    def __init__(self, message: str, cause: str) -> None:
        super().__init__(message)
        self.cause = cause


class OverloadedError(RetryLaterError):
    def __init__(self) -> None:
        super().__init__("The service is overloaded. Send the request again.", "overloaded")


class UnconfirmedError(RetryLaterError):
    """The store or the journal may lack some of a change. Making it again is harmless."""
