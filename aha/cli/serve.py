"""`aha serve`"""

from typing import Any

from typer.core import TyperCommand

from aha.cli.settings_flags import command_for


def serve() -> None:
    """Run the service: record events and rank lists over HTTP."""


class ServeCommand(TyperCommand):
    def make_context(self, *args: Any, **kwargs: Any) -> Any:
        from app.settings import Settings

        def run(settings: Settings) -> None:
            from app.process import supervisor

            supervisor.serve(settings)

        return command_for(run, Settings, Settings.model_fields, self.help).make_context(*args, **kwargs)
