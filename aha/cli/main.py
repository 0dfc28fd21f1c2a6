"""The `aha` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import functools
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from aha.cli.compare import compare
from aha.cli.demo import demo
from aha.cli.evaluate import evaluate
from aha.cli.models import models_cli
from aha.cli.predict import predict
from aha.cli.replay import replay
from aha.cli.retrain import retrain
from aha.cli.score import score
from aha.cli.serve import ServeCommand, serve
from aha.cli.simulate import simulate
from aha.cli.train import train
from ranker.disk import NO_ROOM, DiskFullError, writing_to
from ranker.errors import AhaError

TRAIN_EXTRA = {"matplotlib", "onnx", "pandas", "pyarrow", "scipy", "torch"}


def _writing(command: Callable[..., None], option: str | None) -> Callable[..., None]:
    """A full disk is then reported with the folder that this option names, or else the temporary one."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        with writing_to(options[option] if option else Path(tempfile.gettempdir())):
            command(**options)

    return run


cli = typer.Typer(
    help="Rank hotels in the order a visitor is likeliest to click.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, secrets among them
)
cli.command()(_writing(demo, "folder"))
cli.command()(_writing(simulate, "out"))
cli.command()(_writing(train, "models"))
cli.command()(_writing(evaluate, None))
cli.command()(predict)
cli.command()(score)
cli.command(cls=ServeCommand)(serve)
cli.command()(replay)
cli.command()(_writing(retrain, "models"))
cli.command()(compare)
cli.add_typer(models_cli, name="models")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("aha", version("aha-ranker"))
        raise typer.Exit


@cli.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def _run() -> None:
    try:
        cli(prog_name="aha")
    except OSError as error:
        if error.errno in NO_ROOM:
            raise DiskFullError(error.filename or "this command's output") from error
        raise
    finally:
        _flush_output()


def _flush_output() -> None:
    try:
        print(end="", flush=True)
    except OSError as error:
        if error.errno in NO_ROOM:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would try again as it exits
            raise DiskFullError("standard output") from error


def main() -> None:
    try:
        _run()
    except (AhaError, OSError) as error:
        sys.exit(f"Error: {error}")
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in TRAIN_EXTRA:
            raise
        sys.exit(f"Error: this command needs {error.name}. In the checkout, run: pip install '.[train]'")
