"""`aha demo`"""

import json
import os
import signal
import socket
from pathlib import Path
from typing import Annotated

import typer

import aha
from ranker.disk import replace_text, writing_to
from ranker.errors import AhaError

SESSIONS = 3_000
QUICK = ("refit=false", "network.epochs=2", "lightgbm.rounds=200", "xgboost.rounds=200")
CATALOGUE, DATA, MODELS, STATE = "catalogue.json", "data", "models", "state"


def demo(
    folder: Annotated[Path, typer.Option(help="Where its data, bundles and state go.")] = Path(".aha/demo"),
    port: Annotated[
        int, typer.Option(min=0, max=65535, envvar="AHA_PORT", help="The port on 127.0.0.1. 0 takes any.")
    ] = 8000,
    serve: Annotated[bool, typer.Option(help="With --no-serve, only prepare the folder.")] = True,
) -> None:
    """Simulate a site, train on it once, serve it, and show a list reordering."""
    for name in [name for name in os.environ if name.upper().startswith("AHA_")]:
        del os.environ[name]  # they name the user's own store, journal and models
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that training stops as at Ctrl+C
    if serve:
        with _listen(port) as listener:  # first, so that nobody waits for training only to be refused
            _prepare(folder)
            _serve(folder, listener)
    else:
        _prepare(folder)
        _say(f"The bundle is in {folder / MODELS}, and the page's catalogue is {folder / CATALOGUE}.")


def _say(text: str) -> None:
    print(text, flush=True)


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise AhaError(
            f"Cannot listen on port {port}: {cause}. Choose another with --port; 0 takes a free one."
        ) from None


def _prepare(folder: Path) -> None:
    """The catalogue comes first and marks the folder as ours. `models/current` comes last."""
    from app.demo.catalogue import read_catalogue
    from ranker.bundle.registry import current_version

    if (folder / CATALOGUE).exists():
        read_catalogue(folder / CATALOGUE)
    elif folder.is_file() or any((folder / name).exists() for name in (DATA, MODELS, STATE)):
        raise AhaError(f"{folder} holds files that are not the demo's. Name a new folder with --folder.")
    _say("Everything in this demo is simulated: the hotels, the visitors and their clicks.")
    if current_version(folder / MODELS) is None:
        _say(f"Training on {SESSIONS:,} simulated visits. This takes about a minute, the first time only.")
        with writing_to(folder):
            _write_catalogue(folder)
        _train(folder)


def _write_catalogue(folder: Path) -> None:
    from training.simulator.storefront import storefront

    folder.mkdir(parents=True, exist_ok=True)
    replace_text(folder / CATALOGUE, json.dumps(storefront(SESSIONS)))


def _train(folder: Path) -> None:
    simulated = aha.simulate(folder / DATA, SESSIONS)
    aha.train(simulated.log, simulated.items, folder / MODELS, changes=QUICK)


def _serve(folder: Path, listener: socket.socket) -> None:
    from app.demo.catalogue import read_catalogue
    from app.demo.tour import tour
    from app.logs import configure_logs
    from app.process.supervisor import Supervisor
    from app.settings import read_settings

    def show(url: str) -> None:
        _say(f"\n{tour(url, read_catalogue(folder / CATALOGUE))}\n")
        _say(f"Try it yourself at {url}/demo\nPress Ctrl+C to stop.")

    settings = read_settings(
        models=folder / MODELS,
        data_dir=folder / STATE,
        demo=folder / CATALOGUE,
        log_level="error",
        read_timeout_ms=2_000,  # on a busy laptop, a late answer shows more than a degraded one
    )
    configure_logs(settings.log_level)
    try:
        Supervisor(settings, listener, show).run()
    except AhaError as error:
        raise AhaError(f"{error} To start the demo afresh, delete {folder / MODELS}.") from None
