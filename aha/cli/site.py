"""`aha site`"""

from pathlib import Path
from typing import Annotated

import typer

import aha

Files = Annotated[
    list[Path],
    typer.Argument(metavar="FILE...", help="Your logs and hotel file, or folders.", show_default=False),
]
Out = Annotated[Path, typer.Option(help="The site file to write. It must not exist.")]


def site(files: Files, out: Out = Path("site.toml")) -> None:
    """Look at your own tables, and write a first site file for them."""
    print(aha.draft_site(files, out))
