"""A request that its sender must mend."""

from typing import NamedTuple, Self

from pydantic import ValidationError

from ranker.errors import AhaError


class Fault(NamedTuple):
    loc: tuple[str | int, ...]  # the path to the field
    msg: str
    type: str

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.loc))}: {self.msg}" if self.loc else self.msg


class InvalidRequestError(AhaError):
    """Names the fields at fault. Their values stay out: they may be NaN, huge, or personal."""

    def __init__(self, *faults: Fault) -> None:
        super().__init__(*faults)
        self.faults = faults

    def __str__(self) -> str:
        return "; ".join(map(str, self.faults))

    @classmethod
    def of(cls, error: ValidationError) -> Self:
        found = error.errors(include_url=False, include_context=False, include_input=False)
        return cls(*(Fault(fault["loc"], fault["msg"], fault["type"]) for fault in found))
