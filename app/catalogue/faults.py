"""Faults of work that is tried again and again."""

from logging import ERROR

from app.logs import log
from app.metrics import CATALOGUE_FAULTS, Metrics


class Faults:
    """Each one is counted, but only the first of a kind in a row is logged."""

    def __init__(self, kind: str, metrics: Metrics) -> None:
        self._kind, self._metrics, self._cause = kind, metrics, ""

    def note(self, error: Exception) -> None:
        self._metrics.count(CATALOGUE_FAULTS, self._kind)
        if (cause := str(error) or repr(error)) != self._cause:
            self._cause = cause
            log(ERROR, "catalogue fault", kind=self._kind, cause=cause)

    def end(self) -> None:
        self._cause = ""
