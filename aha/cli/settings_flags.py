"""Commands whose flags are the service's settings."""

import inspect
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

if TYPE_CHECKING:
    from app.settings import Settings

Kind = TypeVar("Kind", bound="Settings")


def command_for(run: Callable[[Kind], None], kind: type[Kind], names: Iterable[str], text: str | None) -> Any:
    """Settings are slow to import, so a stand-in makes this only once its command has been chosen."""
    from app.settings import read_settings_as

    def with_flags(**flags: Any) -> None:
        run(read_settings_as(kind, flags))

    with_flags.__annotations__ = {name: _option(kind, name) for name in names}
    with_flags.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
            for name, option in with_flags.__annotations__.items()
        ]
    )
    real = typer.Typer(add_completion=False)
    real.command(help=text)(with_flags)
    return typer.main.get_command(real)


def _option(kind: type["Settings"], name: str) -> Any:
    """Values stay text, so that the settings check a flag exactly as they check a variable."""
    from app.settings import default_text, flag, variable

    field = kind.model_fields[name]
    text = f"{field.description} Variable: {variable(name)}."
    shown = default_text(name, kind) or False
    if field.annotation is bool:
        return Annotated[bool | None, typer.Option(help=text, show_default=shown)]
    metavar = "N" if field.annotation in (int, int | None) else "TEXT"
    return Annotated[str | None, typer.Option(flag(name), help=text, show_default=shown, metavar=metavar)]
