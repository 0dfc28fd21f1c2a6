"""What the API's functions take."""

import os
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from ranker.errors import AhaError

if TYPE_CHECKING:
    from ranker.site import Site


class Frame(Protocol):
    """A DataFrame of pandas or Polars, or an Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


AnyPath: TypeAlias = str | PathLike[str]
Data: TypeAlias = AnyPath | Frame
Logs: TypeAlias = Data | Sequence[Data]
SiteFile: TypeAlias = AnyPath | Mapping[str, Any]  # its path, or what it would hold
Preset: TypeAlias = Literal["default", "paper"]
Device: TypeAlias = Literal["auto", "cpu", "cuda"]


def path_of(given: AnyPath, argument: str) -> Path:
    """No shell has expanded a `~` in it."""
    if not isinstance(given, str | PathLike):
        raise AhaError(f"`{argument}` is of type {type(given).__name__}. Give a path.")
    return Path(os.path.expanduser(given))  # noqa: PTH111, as pathlib's fails on a name such as ~draft


def site_of(given: SiteFile | None) -> "Site":
    from ranker.site import parse_site, read_site

    if isinstance(given, Mapping):
        return parse_site(given, "`site`")
    return read_site(None if given is None else path_of(given, "site"))
