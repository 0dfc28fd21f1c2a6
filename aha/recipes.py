"""Keyword arguments as changes to the training settings."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ranker.errors import AhaError
from ranker.site import Site
from training.settings import Recipe


def changes_of(site: Site, changes: Sequence[str], settings: Mapping[str, Any]) -> tuple[str, ...]:
    """All of them as `--set` takes them, which is how a bundle records them. A later one wins."""
    if isinstance(changes, str):
        raise AhaError(f"`changes` is a list of name=value. Write changes=[{changes!r}].")
    keywords = tuple(_flattened(settings))
    try:
        Recipe(changes=keywords)
    except AhaError as error:
        raise AhaError(str(error).removeprefix("--set ")) from None
    from_site = {"categories": site.learn.categories} if site.learn.categories else {}
    return *_flattened(from_site), *changes, *keywords


def _flattened(settings: Mapping[str, Any], section: str = "") -> Iterator[str]:
    for keyword, value in settings.items():
        name = section + str(keyword).replace("__", ".")
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{name}.")
        elif isinstance(value, list | tuple):
            yield f"{name}={','.join(map(_quoted, value))}"
        elif value is not None:
            yield f"{name}={str(value).lower() if isinstance(value, bool) else value}"


def _quoted(value: object) -> str:
    """As in a line of CSV."""
    text = str(value)
    return '"' + text.replace('"', '""') + '"' if {",", '"'} & set(text) else text
