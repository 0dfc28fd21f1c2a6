"""What the API's functions take."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal, Protocol, TypeAlias


class Frame(Protocol):
    """A DataFrame of pandas or Polars, or an Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


AnyPath: TypeAlias = str | PathLike[str]
Data: TypeAlias = AnyPath | Frame
Logs: TypeAlias = Data | Sequence[Data]
Preset: TypeAlias = Literal["default", "paper"]
Device: TypeAlias = Literal["auto", "cpu", "cuda"]
