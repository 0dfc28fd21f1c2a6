"""`aha serve`"""

import inspect
from typing import Annotated, Any

import typer
from typer.core import TyperCommand


def serve() -> None:
    """Run the service: record events and rank lists over HTTP."""


class ServeCommand(TyperCommand):
    """Stands in for the real command, whose flags come from the settings: those are slow to import."""

    def make_context(self, *args: Any, **kwargs: Any) -> Any:
        from app.settings import Settings, read_settings

        def with_flags(**flags: Any) -> None:
            from app.process import supervisor

            supervisor.serve(read_settings(**flags))

        with_flags.__annotations__ = {name: _option(name) for name in Settings.model_fields}
        with_flags.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
                for name, option in with_flags.__annotations__.items()
            ]
        )
        real = typer.Typer(add_completion=False)
        real.command("serve", help=self.help)(with_flags)
        return typer.main.get_command(real).make_context(*args, **kwargs)


def _option(name: str) -> Any:
    """Values stay text, so that the settings check a flag exactly as they check a variable."""
    from app.settings import Settings, default_text, flag, variable

    field = Settings.model_fields[name]
    text = f"{field.description} Variable: {variable(name)}."
    shown = default_text(name) or False
    if field.annotation is bool:
        return Annotated[bool | None, typer.Option(help=text, show_default=shown)]
    metavar = "N" if field.annotation is int else "TEXT"
    return Annotated[str | None, typer.Option(flag(name), help=text, show_default=shown, metavar=metavar)]
