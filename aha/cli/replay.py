"""`aha replay`"""

import json
from typing import Annotated

import typer

import aha
from aha.cli.options import Json, Logs, Site


def replay(
    logs: Logs,
    url: Annotated[str, typer.Option(help="The running service.")] = "http://127.0.0.1:8000",
    key: Annotated[str | None, typer.Option(envvar="AHA_API_KEY", help="One of its API keys.")] = None,
    site: Site = None,
    as_json: Json = False,
) -> None:
    """Play a log against a running service, and give its MRR and latency."""
    played = aha.replay(logs, url, key=key, site=site)
    print(json.dumps(played.to_dict(), indent=2) if as_json else played)
