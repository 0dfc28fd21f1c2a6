"""`aha demo`"""

from pathlib import Path
from typing import Annotated

import typer

SESSIONS = 1_500
QUICK = ("refit=false", "network.epochs=3", "lightgbm.rounds=300", "xgboost.rounds=300")


def demo(
    folder: Annotated[Path, typer.Option(help="Where its data, bundles and state go.")] = Path(".aha/demo"),
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="The port to listen on.")] = 8000,
) -> None:
    """Simulate a site, train on it once, serve it, and show a list reordering."""
    from app.settings import read_settings
    from app.supervisor import serve
    from ranker.registry import current_version

    if current_version(folder / "models") is None:
        _train(folder)
    settings = read_settings(models=folder / "models", data_dir=folder / "state", host=host, port=port)
    serve(settings.model_copy(update={"redis_url": None, "api_keys": ()}), print)


def _train(folder: Path) -> None:
    from aha.train import train
    from training.simulator import HOTELS_FILE, LOG_FILE, simulate

    simulate(folder / "data", SESSIONS, 0)
    train([folder / "data" / LOG_FILE], folder / "data" / HOTELS_FILE, folder / "models", changes=list(QUICK))
