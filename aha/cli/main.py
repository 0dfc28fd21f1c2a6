"""The `aha` command. Each command parses its arguments, calls the API and prints."""

import os
import sys
from typing import Annotated

import typer

from aha.cli.compare import compare
from aha.cli.consume import ConsumeCommand, consume
from aha.cli.demo import demo
from aha.cli.evaluate import evaluate
from aha.cli.hotels import hotels_cli
from aha.cli.models import models_cli
from aha.cli.predict import predict
from aha.cli.replay import replay
from aha.cli.retrain import retrain
from aha.cli.score import score
from aha.cli.serve import ServeCommand, serve
from aha.cli.simulate import simulate
from aha.cli.site import site
from aha.cli.train import train
from aha.errors import fixable
from ranker.disk import NO_ROOM, DiskFullError
from ranker.errors import AhaError

cli = typer.Typer(
    help="Rank hotels in the order a visitor is likeliest to click.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, secrets among them
)
cli.command()(demo)
cli.command()(simulate)
cli.command()(site)
cli.command()(train)
cli.command()(evaluate)
cli.command()(predict)
cli.command()(score)
cli.command(cls=ServeCommand)(serve)
cli.command(cls=ConsumeCommand)(consume)
cli.command()(replay)
cli.command()(retrain)
cli.command()(compare)
cli.add_typer(models_cli, name="models")
cli.add_typer(hotels_cli, name="hotels")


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


def _flush_output() -> None:
    try:
        print(end="", flush=True)
    except OSError as error:
        if error.errno in NO_ROOM:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would try again as it exits
            raise DiskFullError("standard output") from error


def main() -> None:
    try:
        with fixable():
            try:
                cli(prog_name="aha")
            finally:
                _flush_output()
    except AhaError as error:
        sys.exit(f"Error: {error}")
