"""The `aha` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import sys
from typing import Annotated

import typer

from aha.compare import compare
from aha.demo import demo
from aha.evaluate import evaluate
from aha.models import models_cli
from aha.predict import predict
from aha.replay import replay
from aha.retrain import retrain
from aha.score import score
from aha.serve import ServeCommand, serve
from aha.simulate import simulate
from aha.train import train
from ranker.errors import AhaError

TRAIN_EXTRA = {"matplotlib", "onnx", "pandas", "pyarrow", "torch"}

cli = typer.Typer(
    help="Rank hotels in the order a visitor is likeliest to click.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, secrets among them
)
cli.command()(demo)
cli.command()(simulate)
cli.command()(train)
cli.command()(evaluate)
cli.command()(predict)
cli.command()(score)
cli.command(cls=ServeCommand)(serve)
cli.command()(replay)
cli.command()(retrain)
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


def main() -> None:
    try:
        cli(prog_name="aha")
    except (AhaError, OSError) as error:
        sys.exit(f"Error: {error}")
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in TRAIN_EXTRA:
            raise
        sys.exit(f"Error: this command needs {error.name}. In the checkout, run: pip install '.[train]'")
