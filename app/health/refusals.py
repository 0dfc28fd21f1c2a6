"""Why events were refused, as one of a few fixed labels."""

from app.metrics import REFUSED_EVENTS
from ranker.requests.errors import InvalidRequestError


def cause_of(error: InvalidRequestError) -> str:
    """The first field at fault, or "body" for JSON that is broken or has the wrong shape."""
    fields = (part for fault in error.faults for part in fault.loc if (part,) in REFUSED_EVENTS.at)
    return str(next(fields, "body"))
